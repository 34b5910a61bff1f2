"""Reads the files and pictures inside a document, and keeps notes on those that could not be read."""

import hashlib
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from knowledge_pipeline.document import PARTIAL, Block, BlockKind, Note, ParsedDocument, Rect
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.archives import is_archive, open_archive
from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.parsing.errors import check_limit, check_unpacked, some_of
from knowledge_pipeline.parsing.links import Anchor
from knowledge_pipeline.settings import Limits

PATH_SEPARATOR = " › "
UNCROPPED: Rect = (0, 0, 1, 1)
SAFE_SUFFIX = re.compile(r"\.[a-z0-9]{1,8}")  # a note may quote a file's suffix, but never its name
JUNK = re.compile(r"(?:^|/)(?:\.|__MACOSX/|Thumbs\.db$)")
OCR_OFF = Note("pictures", "text inside pictures is not read, because the library has ocr=false")
UNREAD_PICTURE = Note("pictures", "text inside vector or damaged pictures is not read")
UNREAD_OBJECT = Note("embedded_objects", "embedded objects of an unknown kind are not read")
# These errors fail the whole document. Any other only leaves the inner file out.
FATAL_ERRORS = (ErrorCode.LIMIT_EXCEEDED, ErrorCode.TOO_MANY_PAGES, ErrorCode.INTERNAL)


@dataclass(slots=True)
class SharedState:
    """The state that a document shares with all the files inside it.

    `recognize` reads a picture by OCR, and is None if OCR is off. It raises `IngestError` if it cannot open one.
    """

    limits: Limits = field(default_factory=Limits)
    parse: Callable[[str, Path, "Embedded"], ParsedDocument] | None = None
    recognize: Callable[[bytes, Rect], Sequence[Block]] | None = None
    unpacked_bytes: int = 0
    pictures_seen: set[tuple[bytes, Rect]] = field(default_factory=set)


@dataclass(slots=True)
class Embedded:
    """Gives a parser the text of inner files and pictures, and collects its notes and links.

    The parser sets `page` to the page that it is reading.
    """

    shared: SharedState = field(default_factory=SharedState)
    depth: int = 0
    page: int = 1
    picture_pages: set[int] = field(default_factory=set)
    pages_by_note: dict[Note, set[int]] = field(default_factory=dict)
    anchors: dict[int, list[Anchor]] = field(default_factory=dict)  # by page
    picture_paths: set[str] = field(default_factory=set)
    cells: int = 0

    @property
    def limits(self) -> Limits:
        return self.shared.limits

    def file(self, name: str, data: bytes) -> list[Block]:
        """Return the blocks of a file that the document shows in place. `name` gives its format."""
        suffix = PurePosixPath(name).suffix.lower()
        kind = f"an inner {suffix} file" if SAFE_SUFFIX.fullmatch(suffix) else "an inner file"
        check_limit(self.limits, "max_depth", self.depth + 1, "levels of files inside files")
        self.charge(len(data))
        assert self.shared.parse, "only `dispatch` runs a parser"
        with tempfile.TemporaryDirectory(prefix="kp-inner-") as folder:
            Path(folder, "file").write_bytes(data)
            inner = Embedded(self.shared, self.depth + 1)
            try:
                parsed = self.shared.parse(suffix, Path(folder, "file"), inner)
            except IngestError as error:
                if error.code in FATAL_ERRORS:
                    raise
                is_format = error.code is ErrorCode.UNSUPPORTED
                self.note(
                    Note(UNREAD_OBJECT.code if is_format else PARTIAL, f"{kind} was left out: it {error.message}")
                )
                return []
        self.link(anchor for page in sorted(inner.anchors) for anchor in inner.anchors[page])
        for note in parsed.notes:
            self.note(Note(note.code, f"in {kind}, {note.message}"))
        if parsed.scan_pages or parsed.figure_pages:
            self.picture_pages.add(self.page)
        if parsed.scan_pages and not self.shared.recognize:
            self.note(OCR_OFF)
        return [replace(block, boxes=(), lines=(), continues=False) for block in parsed.blocks()]

    def attachment(self, name: str, data: bytes) -> list[Block]:
        """Return an attached file's blocks as a section. Each heading begins with the file's name, which hits cite."""
        return self._section(one_line(name.replace("\\", "/").rpartition("/")[2]), data)

    def _section(self, name: str, data: bytes) -> list[Block]:
        blocks = [
            replace(block, text=name + PATH_SEPARATOR + block.text, level=block.level + 1) if block.level else block
            for block in (self._archive(name, data) if is_archive(name) else self.file(name, data))
        ]
        return [Block(BlockKind.HEADING, name, 1), *blocks] if blocks else []

    def _archive(self, name: str, data: bytes) -> list[Block]:
        check_limit(self.limits, "max_depth", self.depth + 1, "levels of files inside files")
        inner, blocks = replace(self, depth=self.depth + 1), []  # it shares this document's notes
        try:
            with open_archive(name, io.BytesIO(data), self.limits) as members:
                for member in members:
                    if not JUNK.search(member.path):
                        self.charge(member.size if is_archive(member.path) else 0)  # `file` counts the others
                        blocks += inner._section(one_line(member.path), member.read())
        except IngestError as error:
            if error.code in FATAL_ERRORS:
                raise
            self.note(Note(PARTIAL, f"an inner archive was not read in full: it {error.message}"))
        return blocks

    def picture(self, data: bytes, crop: Rect = UNCROPPED) -> list[Block]:
        """Return the words in a picture, the first time that the document shows it."""
        identity = hashlib.sha256(data).digest(), crop
        if identity in self.shared.pictures_seen:
            return []
        self.shared.pictures_seen.add(identity)
        self.picture_pages.add(self.page)
        if self.shared.recognize is None:
            self.note(OCR_OFF)
            return []
        try:
            return without_headings(self.shared.recognize(data, crop))
        except IngestError as error:
            if error.code is ErrorCode.MISSING_DEPENDENCY:
                raise
            self.note(UNREAD_PICTURE)
            return []

    def picture_file(self, path: str, read: Callable[[], bytes]) -> list[Block]:
        """Like `picture`, but unpack each `path` only once, since a book may show a decoration a thousand times."""
        is_new = path not in self.picture_paths
        self.picture_paths.add(path)
        return self.picture(read()) if is_new else []

    def charge(self, size: int) -> None:
        """Count unpacked bytes. The limit is for the document and all the files inside it together."""
        self.shared.unpacked_bytes += size
        check_unpacked(self.limits, self.shared.unpacked_bytes)

    def count_cells(self, cells: int) -> None:
        self.cells += cells
        check_limit(self.limits, "max_cells", self.cells, "table cells")

    def link(self, anchors: Iterable[Anchor], page: int | None = None) -> None:
        """Record the links of a page, by default the current one. `dispatch` later finds them in the blocks."""
        self.anchors.setdefault(page or self.page, []).extend(anchors)

    def note(self, note: Note) -> None:
        self.pages_by_note.setdefault(note, set()).add(self.page)

    def notes(self, has_pages: bool) -> tuple[Note, ...]:
        return tuple(
            replace(note, message=f"{note.message} (pages: {some_of(sorted(pages))})") if has_pages else note
            for note, pages in self.pages_by_note.items()
        )


def without_headings(blocks: Sequence[Block]) -> list[Block]:
    """Turn headings into paragraphs, so that the text after an object or a picture stays in its own section."""
    return [replace(block, kind=BlockKind.PARAGRAPH, level=0) if block.level else block for block in blocks]
