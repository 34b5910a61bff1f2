"""Runs the right parser, and applies the rules that hold for every format."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from knowledge_pipeline.document import SCANNED, Block, Note, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import NOT_TEXT, one_line, storable
from knowledge_pipeline.parsing.embedded import Embedded, SharedState
from knowledge_pipeline.parsing.formats import Format, find_format, format_of, parser_for
from knowledge_pipeline.parsing.links import safe_url, with_links
from knowledge_pipeline.parsing.outline import with_outline
from knowledge_pipeline.parsing.pictures import PictureReader
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.titles import stated, title_of
from knowledge_pipeline.parsing.worker import worker_for

SCANNED_FALLBACK_SHARE = 0.8
BUG_TYPES = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    ImportError,
    LookupError,
    NameError,
    StopIteration,
    TypeError,
    ValueError,
)
PACKAGE = Path(__file__).parents[1]


def parse_file(name: str, request: ParseRequest) -> ParsedDocument:
    """Parse a file as the format that `name` declares. Whatever goes wrong is an `IngestError` that names it."""
    pictures = PictureReader(request.limits, request.layouts)
    shared = SharedState(request.limits, partial(_parse_inner, request), pictures.read if request.ocr else None)
    embedded = Embedded(shared)
    with reading(name) as declared:
        parsed = _parse(declared, replace(request, embedded=embedded))
    pages = tuple(with_links(page, embedded.anchors.get(page.number, ())) for page in _finished_pages(parsed))
    textless = sum(not page.blocks for page in pages)
    if textless == len(pages) and not parsed.scan_pages:
        causes = "".join(f" ({note.message})" for note in parsed.notes[:1])
        raise IngestError(ErrorCode.PARSED_EMPTY, f"{name} is empty: it holds no text and no scanned page{causes}")
    notes = tuple(Note(storable(note.code), storable(note.message)) for note in parsed.notes)
    if parsed.page_kind is PageKind.PAGE and textless > SCANNED_FALLBACK_SHARE * len(pages):
        notes += (Note(SCANNED, f"{textless} of {len(pages)} pages have no text"),)
    unread = tuple(
        number
        for number in parsed.scan_pages
        if number in parsed.unread_pages or not (request.ocr and pages[number - 1].blocks)
    )
    parsed = replace(
        parsed, pages=pages, notes=notes, unread_pages=unread, layouts={**parsed.layouts, **pictures.saved}
    )
    tags = {one_line(key): one_line(text) for key, text in parsed.metadata.items()}
    return replace(
        parsed, metadata=tags, title=title_of(parsed), subject=stated(parsed.subject), url=safe_url(parsed.url)
    )


def parse_isolated(name: str, request: ParseRequest) -> ParsedDocument:
    """Run `parse_file` in this process's worker."""
    return worker_for("parsing").call(name, request.limits, partial(parse_file, name, request))


@contextmanager
def reading(name: str) -> Iterator[Format]:
    """Yield the format that `name` declares, and add the name to any error in reading the file."""
    declared = format_of(name)
    try:
        with _as_ingest_errors(declared):
            yield declared
    except IngestError as error:
        named = error.about(name)
        named.__notes__ = getattr(error, "__notes__", [])
        raise named from error


@contextmanager
def _as_ingest_errors(declared: Format) -> Iterator[None]:
    """Turn any error into an `IngestError`. An exception's own text may quote the document, so it is not repeated."""
    try:
        yield
    except IngestError:
        raise
    except MemoryError:
        raise IngestError(ErrorCode.LIMIT_EXCEEDED, "needs more memory to parse than there is") from None
    except Exception as error:
        frames, kind = traceback.extract_tb(error.__traceback__), type(error).__name__
        # A library may raise anything for a damaged file. One of these types, raised in our code, is our bug.
        if isinstance(error, BUG_TYPES) and Path(frames[-1].filename).is_relative_to(PACKAGE):
            reason = f"met an unexpected {kind} in the {declared.name} parser; the log on stderr shows where"
            internal = IngestError(ErrorCode.INTERNAL, reason)
            internal.add_note("".join(frames.format()))  # the worker's parent logs it
            raise internal from error
        reason = f"cannot be read as {declared.name} ({kind}); it is corrupt or cut short"
        raise IngestError(ErrorCode.CORRUPT, f"{reason}, so save or download it again") from error


def _parse(declared: Format, request: ParseRequest) -> ParsedDocument:
    parsed, embedded = parser_for(declared, request.path)(request), request.embedded
    return replace(
        parsed,
        page_kind=declared.page_kind or parsed.page_kind,
        notes=parsed.notes + embedded.notes(has_pages=len(parsed.pages) > 1),
        figure_pages=tuple(sorted({*parsed.figure_pages, *embedded.picture_pages})),
    )


def _parse_inner(outer: ParseRequest, suffix: str, path: Path, embedded: Embedded) -> ParsedDocument:
    declared = find_format(f"file{suffix}")
    if declared is None:
        raise IngestError(ErrorCode.UNSUPPORTED, "is not of a supported format")
    if declared.is_data and not outer.include_data_files:
        raise IngestError(ErrorCode.UNSUPPORTED, "may hold secrets; include_data_files=true reads such files")
    request = replace(outer, path=path, embedded=embedded, pdf_engine="pymupdf", layouts={}, cores=1)
    with _as_ingest_errors(declared):
        parsed = _parse(declared, request)
    return replace(parsed, pages=_finished_pages(parsed))


def _finished_pages(parsed: ParsedDocument) -> tuple[Page, ...]:
    pages = tuple(map(_storable_page, parsed.pages))
    return pages if parsed.page_kind in (PageKind.SLIDE, PageKind.SHEET) else with_outline(pages)


def _storable_page(page: Page) -> Page:
    blocks = map(_storable_block, page.blocks)
    return replace(page, blocks=tuple(block for block in blocks if block.has_text))


def _storable_block(block: Block) -> Block:
    if block.links:  # only a plug-in's blocks have links at this point
        block = replace(
            block, links=tuple(replace(each, url=url) for each in block.links if (url := safe_url(each.url)))
        )
    if block.table is None:
        return replace(block, text=storable(block.text))
    if not NOT_TEXT.search("".join(map("".join, block.table.all_rows))):  # one search is quicker than one for each cell
        return block
    header, *rows = (tuple(map(storable, row)) for row in block.table.all_rows)
    return replace(block, table=Table(header, tuple(rows)))
