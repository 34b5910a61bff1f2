"""Reads an Office file as a ZIP of related XML parts, within the limits."""

import posixpath
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from lxml import etree

from knowledge_pipeline.document import PARTIAL, Block, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.errors import CellCount, check_limit, check_unpacked
from knowledge_pipeline.parsing.office.ooxml.elements import Element, children, name_of
from knowledge_pipeline.parsing.property_dates import property_date
from knowledge_pipeline.parsing.request import ParseRequest

# Entities stay unexpanded and nothing is fetched. `huge_tree` leaves nesting to our own limit.
XML_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "huge_tree": True,
    "remove_comments": True,
    "remove_pis": True,
}
PIECE_BYTES = 256 * 1024
# What reading a missing, cut or garbled part raises.
DAMAGE_ERRORS = (
    LookupError,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
    zipfile.BadZipFile,
    zlib.error,
    etree.XMLSyntaxError,
)

HIDDEN = "hidden_content"
# These are the keys of `Package.omissions`, each with the code and wording of its note.
OMISSIONS = {
    "hidden text": (HIDDEN, "hidden text is left out (passages: {}); include_hidden=true reads it"),
    "hidden sheet": (HIDDEN, "hidden sheets are left out (sheets: {}); include_hidden=true reads them"),
    "hidden cell": (HIDDEN, "hidden columns and rows are left out (cells: {}); include_hidden=true reads them"),
    "hidden slide": (HIDDEN, "hidden slides are left out (slides: {}); include_hidden=true reads them"),
    "hidden shape": (HIDDEN, "hidden shapes are left out (shapes: {}); include_hidden=true reads them"),
    "formula": (PARTIAL, "formulas with no saved result are blank (cells: {}); open the workbook and save it"),
}


@dataclass(frozen=True, slots=True)
class Relationship:
    """A link from one part to another. `kind` is the last word of its type, such as `worksheet`."""

    kind: str
    part: str


class Package:
    """An open Office file. It also counts the cells that were read, and what was left out."""

    def __init__(self, archive: zipfile.ZipFile, request: ParseRequest) -> None:
        self.limits, self.include_hidden, self.embedded = request.limits, request.include_hidden, request.embedded
        self.cells = CellCount(request.limits)
        self.attachments: list[Block] = []  # of the page that is being read
        self.omissions: Counter[str] = Counter()
        self._archive = archive
        # Part names ignore case, and some writers use backslashes.
        self._members = {_part_name(member.filename): member for member in archive.infolist()}
        self._relationships: dict[str, dict[str, Relationship]] = {}
        self._addresses: dict[str, dict[str, str]] = {}
        self._damage: list[Note] = []
        self._characters = 0
        check_unpacked(self.limits, sum(member.file_size for member in archive.infolist()))
        self.main = next(self.related("", "officeDocument"), "")

    def relationships(self, part: str) -> dict[str, Relationship]:
        """Return a part's relationships by id. For external ones, see `address`."""
        if part not in self._relationships:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            items = list(children(self.xml(listing) if listing in self._members else None))
            self._addresses[part] = {
                item.get("Id", ""): item.get("Target", "") for item in items if item.get("TargetMode") == "External"
            }
            self._relationships[part] = {
                item.get("Id", ""): Relationship(
                    item.get("Type", "").rpartition("/")[2],
                    _part_name(posixpath.join(folder, item.get("Target", "").replace("\\", "/"))),
                )
                for item in items
                if item.get("TargetMode") != "External"
            }
        return self._relationships[part]

    def address(self, part: str, relationship_id: str | None) -> str:
        """Return where a link leads, or "". Nothing is ever fetched from there."""
        with suppress(*DAMAGE_ERRORS):
            self.relationships(part)
        return self._addresses.get(part, {}).get(relationship_id or "", "")

    def target(self, part: str, relationship_id: str | None) -> str:
        return self.relationships(part)[relationship_id or ""].part

    def related(self, part: str, kind: str) -> Iterator[str]:
        links = self.relationships(part).values()
        return (link.part for link in links if link.kind == kind and link.part in self._members)

    def related_xml(self, part: str, kind: str) -> Element | None:
        return next(map(self.xml, self.related(part, kind)), None)

    def pieces(self, part: str) -> Iterator[bytes]:
        with self._archive.open(self._members[part]) as stream:
            while piece := stream.read(PIECE_BYTES):
                yield piece

    def read(self, part: str) -> bytes:
        self._charge(part)
        return b"".join(self.pieces(part))

    def xml(self, part: str) -> Element:
        return etree.fromstring(self.read(part), etree.XMLParser(**XML_OPTIONS))

    def stream(self, part: str, container: str, visit: Callable[[Element], object]) -> Element:
        """Visit and then forget each child of `container`, so that a long part is never whole in memory.

        Returns what is left of the part.
        """
        self._charge(part)
        parser = etree.XMLPullParser(events=("start",), tag="{*}" + container, **XML_OPTIONS)
        parent: Any = None
        for piece in self.pieces(part):
            parser.feed(piece)
            opened = [element for _, element in parser.read_events()]
            parent = next(iter(opened), None) if parent is None else parent
            # The last child may be only half parsed.
            _drain(list(children(parent))[:-1], visit)
        root: Element = parser.close()
        _drain(list(children(parent)), visit)
        return root

    def root_name(self, part: str) -> str:
        with self._archive.open(self._members[part]) as stream:
            _, root = next(etree.iterparse(stream, events=("start",), **XML_OPTIONS))
        return name_of(root)

    def count_text(self, characters: int) -> None:
        """Count text against the unpacked size, since a string that is saved once may fill any number of cells."""
        self._characters += characters
        check_unpacked(self.limits, self._characters)

    def leaves_out(self, omission: str, is_hidden: bool) -> bool:
        """Tell whether to skip something that may be hidden, and count it under `omission` if so."""
        skips = is_hidden and not self.include_hidden
        self.omissions[omission] += skips
        return skips

    def page(self, number: int, blocks: Iterable[Block]) -> Page:
        """End a page, with its attachments after its own blocks."""
        page = Page(number, (*blocks, *self.attachments))
        self.attachments, self.embedded.page = [], number + 1
        return page

    def check_depth(self, depth: int) -> None:
        check_limit(self.limits, "max_depth", depth, "levels of nesting")

    @contextmanager
    def optional(self, subject: str) -> Iterator[None]:
        """Read a part that is not essential. If it is damaged, add a `partial` note and go on."""
        try:
            yield
        except DAMAGE_ERRORS as error:
            if is_too_deep(error):
                raise
            self._damage.append(Note(PARTIAL, f"{subject} is missing or corrupt, and was left out"))

    def with_properties(self, parsed: ParsedDocument) -> ParsedDocument:
        """Add the file's notes, and the title, subject and date from its properties."""
        title = subject = saved = ""
        with suppress(*DAMAGE_ERRORS):  # the properties are no part of the text
            if (properties := self.related_xml("", "core-properties")) is not None:
                names = ("title", "subject", "modified")  # `created` is often the day of a template or a first edition
                title, subject, saved = (properties.findtext(f"{{*}}{name}") or "" for name in names)
        return replace(parsed, notes=self.notes(), title=title, subject=subject, date=property_date(saved))

    def notes(self) -> tuple[Note, ...]:
        counted = (
            Note(code, wording.format(self.omissions[key]))
            for key, (code, wording) in OMISSIONS.items()
            if self.omissions[key]
        )
        return (*dict.fromkeys(self._damage), *counted)

    def _charge(self, part: str) -> None:
        """Count a part's size against the limit each time that it is read."""
        self.embedded.charge(self._members[part].file_size)


def is_too_deep(error: Exception) -> bool:
    return isinstance(error, RecursionError) or getattr(error, "code", None) == etree.ErrorTypes.ERR_RESOURCE_LIMIT


def _part_name(path: str) -> str:
    return posixpath.normpath(unquote(path).replace("\\", "/")).lstrip("/").lower()


def _drain(items: list[Element], visit: Callable[[Element], object]) -> None:
    for item in items:
        visit(item)
        item.clear()
        if (parent := item.getparent()) is not None:
            parent.remove(item)
