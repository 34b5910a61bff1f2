"""Runs the right parser, and applies the rules that hold for every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from knowledge_pipeline.document import SCANNED, Block, Note, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import storable
from knowledge_pipeline.parsing.formats import Format, format_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.titles import stated, title_of
from knowledge_pipeline.parsing.worker import worker_for

SCANNED_FALLBACK_SHARE = 0.8


def parse_file(name: str, request: ParseRequest) -> ParsedDocument:
    """Parse a file as the format that `name` declares. Whatever goes wrong is an `IngestError` that names it."""
    with reading(name) as declared:
        parsed = declared.parser(request)
    pages = tuple(_storable_page(page) for page in parsed.pages)
    textless = sum(not page.blocks for page in pages)
    if textless == len(pages) and not parsed.scan_pages:
        causes = "".join(f" ({note.message})" for note in parsed.notes[:1])
        raise IngestError(ErrorCode.PARSED_EMPTY, f"{name} is empty: it holds no text and no scanned page{causes}")
    notes = tuple(Note(storable(note.code), storable(note.message)) for note in parsed.notes)
    page_kind = declared.page_kind or parsed.page_kind
    if page_kind is PageKind.PAGE and textless > SCANNED_FALLBACK_SHARE * len(pages):
        notes += (Note(SCANNED, f"{textless} of {len(pages)} pages have no text"),)
    unread = tuple(number for number in parsed.scan_pages if not (request.ocr and pages[number - 1].blocks))
    parsed = replace(parsed, pages=pages, page_kind=page_kind, notes=notes, unread_pages=unread)
    return replace(parsed, title=title_of(parsed), subject=stated(parsed.subject))


def parse_isolated(name: str, request: ParseRequest) -> ParsedDocument:
    """Run `parse_file` in this process's worker."""
    return worker_for("parsing").call(name, request.limits, partial(parse_file, name, request))


@contextmanager
def reading(name: str) -> Iterator[Format]:
    """Yield the format that `name` declares, and add the name to any error in reading the file."""
    declared = format_of(name)
    try:
        yield declared
    except IngestError as error:
        raise error.about(name) from error
    except MemoryError:
        raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"{name} needs more memory to parse than there is") from None
    except Exception as error:
        # The exception's text may quote the document, and this message is shown where no login is needed.
        reason = f"cannot be read as {declared.name} ({type(error).__name__}); it is corrupt or cut short"
        raise IngestError(ErrorCode.CORRUPT, f"{name} {reason}, so save or download it again") from error


def _storable_page(page: Page) -> Page:
    blocks = map(_storable_block, page.blocks)
    return replace(page, blocks=tuple(block for block in blocks if block.has_text))


def _storable_block(block: Block) -> Block:
    if block.table is None:
        return replace(block, text=storable(block.text))
    header, *rows = (tuple(map(storable, row)) for row in block.table.all_rows)
    return replace(block, table=Table(header, tuple(rows)))
