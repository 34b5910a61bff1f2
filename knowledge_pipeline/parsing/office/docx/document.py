"""Reads a Word document as one page: its headers and footers once each, then the body."""

from collections.abc import Iterator
from itertools import groupby

from knowledge_pipeline.document import Block, BlockKind, Page
from knowledge_pipeline.parsing.office.docx.numbering import Numbering
from knowledge_pipeline.parsing.office.docx.references import References
from knowledge_pipeline.parsing.office.docx.story import Source, Story
from knowledge_pipeline.parsing.office.docx.styles import Styles
from knowledge_pipeline.parsing.office.docx.typed_headings import with_typed_headings
from knowledge_pipeline.parsing.office.ooxml.package import Package


def read_document(package: Package) -> tuple[Page, ...]:
    styles, numbering = Styles(None), Numbering(None)
    with package.optional("the part with the styles"):
        styles = Styles(package.related_xml(package.main, "styles"))
    with package.optional("the part with the list numbers"):
        numbering = Numbering(package.related_xml(package.main, "numbering"))
    source = Source(package, styles, numbering, References(package))
    body = Story(source, package.main)
    package.stream(package.main, "body", body.add)
    blocks = (
        *dict.fromkeys(_headers_and_footers(source)),
        *_joined_code(with_typed_headings(body.finish(), body.bold_lines)),
    )
    package.embedded.link(source.links.found)
    return (package.page(1, blocks),)


def _headers_and_footers(source: Source) -> Iterator[Block]:
    """Read the headers and footers. They belong to no section, so they go before the first heading."""
    package = source.package
    for kind in ("header", "footer"):
        for part in sorted(package.related(package.main, kind)):
            with package.optional(f"a {kind}"):
                for block in Story(source, part, paged=True).read(package.xml(part)):
                    if any(map(str.isalnum, block.content)):  # not a typed rule
                        yield block if block.table else Block(BlockKind.PARAGRAPH, " ".join(block.text.split()))


def _joined_code(blocks: list[Block]) -> Iterator[Block]:
    """Join neighbouring code blocks, since Word makes a paragraph of each line of a listing."""
    for kind, run in groupby(blocks, key=lambda block: block.kind):
        if kind is BlockKind.CODE:
            yield Block(kind, "\n".join(block.text for block in run))
        else:
            yield from run
