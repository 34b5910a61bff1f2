"""Finds a watermark that is repeated all over a page, and keeps one tile of it apart from the text."""

from collections import defaultdict
from collections.abc import Sequence

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import height, turned
from knowledge_pipeline.parsing.pdf.words import SLANTED, Run

FEWEST_TILES = 4
SPREAD = 0.4  # of the page's height, from the first tile to the last
TRIED_TILES = 20
TYPE_SHARE = 4  # times the tiles; a watermark may have several lines, and tiles that are cut short


def with_one_tile(runs: Sequence[Run], page: Rect) -> Sequence[Run]:
    alike = defaultdict(list)
    for run in runs:
        if len(characters := run.characters) > 1 or run.turn == SLANTED:
            alike[len(characters), characters[0][0], characters[-1][0], run.face, run.turn].append(run)
    for group in [group for group in alike.values() if len(group) >= FEWEST_TILES]:
        first, depths = group[0], [run.baseline for run in group]
        if max(depths) - min(depths) < SPREAD * height(turned(page, first.turn)):
            continue
        text = _text(first)
        tiles = [run for run in group if _text(run) == text]
        if len(tiles) >= FEWEST_TILES and sum(map(str.isalnum, text)) > 1 and _are_watermarks(tiles, runs):
            # The edge of the page cuts some tiles short.
            runs = [run for run in runs if not (_is_set_like(run, first) and _text(run) in text)]
            runs.append(first._replace(turn=first.turn or SLANTED))
    return runs


def _text(run: Run) -> str:
    return "".join(character[0] for character in run.characters).strip()


def _is_set_like(run: Run, tile: Run) -> bool:
    return (run.face, run.turn) == (tile.face, tile.turn) and (run.turn == SLANTED or abs(run.size - tile.size) < 0.1)


def _are_watermarks(tiles: Sequence[Run], runs: Sequence[Run]) -> bool:
    """Tell tiles from the words that a table repeats, which are dark, upright and in cells of their own."""
    first = tiles[0]
    if first.turn == SLANTED:
        return True
    style = [run for run in runs if _is_set_like(run, first)]
    if len(style) > TYPE_SHARE * len(tiles):  # the page's own text is set in this type
        return False
    others = [run for run in runs if not _is_set_like(run, first)]
    is_sideways = first.turn != 0 and 2 * sum(run.turn == first.turn for run in others) < len(others)
    is_spread = len({round(tile.characters[0][1]) for tile in tiles}) > 1
    if is_sideways or (first.face.faint and is_spread and not _is_in_step(tiles, others)):
        return True
    return sum(any(_collide(tile, run) for run in others) for tile in tiles[:TRIED_TILES]) > 1


def _is_in_step(tiles: Sequence[Run], others: Sequence[Run]) -> bool:
    baselines = {round(run.baseline) for run in others}
    return 2 * sum(round(tile.baseline) in baselines for tile in tiles) > len(tiles)


def _collide(a: Run, b: Run) -> bool:
    if a.turn != b.turn or abs(a.baseline - b.baseline) > 0.5 * a.size:
        return False
    left, right = a.characters[0][1] + a.size / 2, a.characters[-1][2] - a.size / 2
    return any(left < x0 < right and text.isalnum() for text, x0, _ in b.characters) and _text(a) != _text(b)
