"""Runs a plug-in's parser, and checks its result before any other stage relies on it."""

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from knowledge_pipeline.document import Block, BlockKind, ParsedDocument
from knowledge_pipeline.entry_points import Plugin
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.request import ParseRequest


def parse_with_plugin(plugin: Plugin, request: ParseRequest) -> ParsedDocument:
    try:
        result = plugin.call(request)
    except IngestError as error:
        if error.code is not ErrorCode.PLUGIN_FAILED:
            raise
        raise IngestError(error.code, f"cannot be read: {error}", error.retryable) from error
    try:
        # Pages are stored as JSON, so whatever passes this round trip can be loaded again.
        parsed = TypeAdapter(ParsedDocument).validate_python(to_jsonable_python(result))
    except ValueError:
        raise _invalid(plugin, "something other than a ParsedDocument with fields of the declared types") from None
    numbers = range(1, len(parsed.pages) + 1)
    if [page.number for page in parsed.pages] != list(numbers) or not set(parsed.scan_pages).issubset(numbers):
        raise _invalid(plugin, "pages that are not numbered 1, 2, 3 and so on")
    if not all(map(_is_well_formed, parsed.blocks())):
        raise _invalid(plugin, "a heading with no level, or a table block whose rows do not match its header")
    return parsed


def _is_well_formed(block: Block) -> bool:
    if block.table is None:
        return block.kind is not BlockKind.TABLE and (block.kind is not BlockKind.HEADING or block.level > 0)
    rows, columns = range(len(block.table.rows)), range(len(block.table.header))
    return (
        block.kind is BlockKind.TABLE
        and all(len(row) == len(columns) for row in block.table.rows)
        and all(row in rows and column in columns for row, column in block.merged)
        and len(block.exact) in (0, len(columns))
        and all(len(numbers) in (0, len(rows)) for numbers in block.exact)
    )


def _invalid(plugin: Plugin, result: str) -> IngestError:
    return IngestError(ErrorCode.PLUGIN_FAILED, f"cannot be read: {plugin} returned {result}")
