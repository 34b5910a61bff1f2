"""The straight lines of a page, and the lattices that they form where they cross."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_x, centre_y, height, shared_area, turned, union, width
from knowledge_pipeline.parsing.pdf.words import Fill, Ink

# In points, since they allow for the drawing program and not for the type.
SAME_LINE = 2.0
TOUCH = 3.0
SHORTEST_RULE = 6.0
TALLEST_HEADER = 60.0
MOST_RULES = 1_000  # in one direction; more are a map or a hatching


class Rule(NamedTuple):
    """A line across the page at y = `at`, or down it at x = `at`."""

    at: float
    start: float
    stop: float

    def covers(self, place: float) -> bool:
        return self.start - TOUCH <= place <= self.stop + TOUCH

    @property
    def length(self) -> float:
        return self.stop - self.start


@dataclass(frozen=True, slots=True)
class Ruling:
    across: Sequence[Rule] = ()
    down: Sequence[Rule] = ()
    fills: Sequence[Fill] = ()
    shapes: Sequence[Rect] = ()

    @classmethod
    def of(cls, ink: Ink, turn: int) -> Self:
        strokes = [turned(stroke, turn) for stroke in ink.strokes]
        across = _joined(Rule(centre_y(s), s[0], s[2]) for s in strokes if height(s) <= max(width(s), 1))
        down = _joined(Rule(centre_x(s), s[1], s[3]) for s in strokes if width(s) <= max(height(s), 1))
        if max(len(across), len(down)) > MOST_RULES:
            return cls()
        fills = [Fill(turned(fill.rect, turn), fill.colour) for fill in ink.fills if not _is_white(fill.colour)]
        return cls(across, down, fills, [turned(shape.rect, turn) for shape in ink.shapes])

    @property
    def rect(self) -> Rect:
        across = ((rule.start, rule.at, rule.stop, rule.at) for rule in self.across)
        return union([*across, *((rule.at, rule.start, rule.at, rule.stop) for rule in self.down)])

    def lattices(self) -> Iterator["Ruling"]:
        """Yield each set of rules that cross one another."""
        groups: list[tuple[set[Rule], list[Rule]]] = []
        for rule in self.down:
            crossed = {other for other in self.across if rule.covers(other.at) and other.covers(rule.at)}
            joined = [group for group in groups if not crossed.isdisjoint(group[0])]
            groups = [group for group in groups if crossed.isdisjoint(group[0])]
            if crossed:
                down = [rule, *(other for group in joined for other in group[1])]
                groups.append((crossed.union(*(group[0] for group in joined)), down))
        return (Ruling(sorted(across), sorted(down)) for across, down in groups if len(across) > 1)

    def with_shaded_header(self, lattice: "Ruling") -> "Ruling":
        """Add the shaded row that stands on top of a lattice and has no rules of its own."""
        x0, y0, x1, _ = lattice.rect
        row = [fill.rect for fill in self.fills if abs(fill.rect[3] - y0) < TOUCH and x0 < centre_x(fill.rect) < x1]
        if not row:
            return lattice
        left, top, right, _ = union(row)
        if abs(left - x0) + abs(right - x1) > 2 * TOUCH or not SHORTEST_RULE < y0 - top < TALLEST_HEADER:
            return lattice
        down = [rule._replace(start=top) if rule.covers(y0) else rule for rule in lattice.down]
        return Ruling(_joined([Rule(top, x0, x1), Rule(y0, x0, x1), *lattice.across]), down)

    def within(self, rect: Rect) -> "Ruling":
        """Return the rules in a table's rectangle. The edges of its shaded rows count as rules."""
        x0, y0, x1, y1 = rect
        across = _joined([*self.across, *self._shading_edges(rect)])
        return Ruling(_clipped(across, y0, y1, x0, x1), _clipped(self.down, x0, x1, y0, y1))

    def _shading_edges(self, rect: Rect) -> Iterator[Rule]:
        """Yield the edges at which a colour ends. Word shades a cell line by line, so not every box's edge is one."""
        by_colour = defaultdict(list)
        for fill in self.fills:
            if shared_area(fill.rect, rect):
                by_colour[str(fill.colour)].append(fill.rect)
        for shades in (shades for shades in by_colour.values() if len(shades) <= MOST_RULES):
            for x0, top, x1, bottom in shades:
                for edge, beyond in ((top, top - 0.3), (bottom, bottom + 0.3)):
                    if not any(o[1] < beyond < o[3] and o[0] < (x0 + x1) / 2 < o[2] for o in shades):
                        yield Rule(edge, x0, x1)


def _is_white(colour: object) -> bool:
    return colour in (None, 1, (1,), (1, 1, 1), (0, 0, 0, 0))


def _clipped(rules: Iterable[Rule], low: float, high: float, start: float, stop: float) -> list[Rule]:
    inside = (Rule(rule.at, max(rule.start, start), min(rule.stop, stop)) for rule in rules if low < rule.at < high)
    return [rule for rule in inside if rule.length > SHORTEST_RULE]


def _joined(pieces: Iterable[Rule]) -> list[Rule]:
    """Join the pieces and dashes in which rules are drawn into whole rules."""
    lines: list[list[Rule]] = []
    for piece in sorted(pieces):
        if lines and piece.at - lines[-1][0].at <= SAME_LINE:
            lines[-1].append(piece)
        else:
            lines.append([piece])
    rules: list[Rule] = []
    for line in lines:
        at = line[len(line) // 2].at
        for _, start, stop in sorted(line, key=lambda piece: piece.start):
            if rules and rules[-1].at == at and start <= rules[-1].stop + TOUCH:
                rules[-1] = Rule(at, rules[-1].start, max(stop, rules[-1].stop))
            else:
                rules.append(Rule(at, start, stop))
    return [rule for rule in rules if rule.length > SHORTEST_RULE]
