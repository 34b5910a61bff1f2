"""Writes parsed pages as Markdown, in which a document's own text stays text."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from knowledge_pipeline.document import Block, BlockKind, Link, PageKind, ParsedDocument, Table
from knowledge_pipeline.errors import NotFoundError, UsageError

DEEPEST_HEADING = 6
# This finds markup that would begin a heading, fence, quotation, rule or table. List markers are skipped.
BLOCK_MARKUP = re.compile(
    r"^[ \t]*+(?:[-+*][ \t]++(?![-* \t]*$)|\d{1,9}[.)][ \t]++){0,32}+"
    r"(?=#{1,6}(?:\s|$)|~~~|>|=+[ \t]*$|[-*_:|][-*_:| \t]*$)",
    re.MULTILINE,
)
INLINE_MARKUP = re.compile(
    # Code spans and formulas match with no group and stay as they are, since they cannot become a link or HTML.
    r"(?<!\S)`[^`\n]+`(?!`)|(?<!`)`[^`\n<\[]+`(?!`)|\$\$?(?!\s)[^$`\n<\[&]+(?<![\s\\])\$(?!\d)|"
    r"(?P<always>`|\\(?=[!-/:-@\[-`{-~\n])|&(?=#?\w+;))|(?P<tag><(?=[A-Za-z/!?]|[^\s<>@]*+@))|"
    r"(?P<bracket>\[)|(?P<star>(?<!\*)\*++(?=\S))|(?P<underscore>(?<!\w)_++(?=\S))"
)
ADDRESS = re.compile(r"(?i)://|www\.")
CLOSING_HASHES = re.compile(r"(?<!\S)(?=#+$)")


def as_markdown(parsed: ParsedDocument, first: int | None = None, last: int | None = None, page_offset: int = 0) -> str:
    """Return the pages as Markdown. A comment such as `<!-- page 3 -->` begins each page, slide, sheet or topic."""
    lowest, highest = 1 - page_offset, len(parsed.pages) - page_offset
    first, last = lowest if first is None else first, highest if last is None else last
    if not lowest <= first <= highest:
        raise NotFoundError(f"there is no page {first}; the pages are {lowest} to {highest}")
    if last < first:
        raise UsageError(f"the pages {first} to {last} are in the wrong order")

    def parts() -> Iterator[str]:
        for page in parsed.pages[first - lowest : last - lowest + 1]:
            if parsed.page_kind is not PageKind.DOCUMENT:
                yield f"<!-- {parsed.page_kind} {page.number - page_offset} -->"
            yield from (_block(block) for block in page.blocks if block.has_text)

    return "\n\n".join(parts()) + "\n"


def _block(block: Block) -> str:
    if block.kind is BlockKind.CODE:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text}\n{fence}"
    if block.table:
        links = {cell: list(own) for cell, own in groupby(block.links, lambda link: (link.row, link.col))}
        header, *rows = (
            tuple(_with_links(cell, links.get((number, col), ()), _one_line).strip() for col, cell in enumerate(row))
            for number, row in enumerate(block.table.all_rows)
        )
        return Table(header, tuple(rows)).markdown()
    if block.kind is BlockKind.HEADING:
        title = CLOSING_HASHES.sub(r"\\", _with_links(block.text, block.links, _one_line).strip())
        return f"{'#' * min(max(block.level, 1), DEEPEST_HEADING)} {title}"
    return BLOCK_MARKUP.sub(r"\g<0>\\", _with_links(block.text, block.links, _plain_lines).removesuffix("\n"))


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def _plain_lines(text: str) -> str:
    return "\n".join(f"{text}.".splitlines())[:-1]


def _with_links(text: str, links: Sequence[Link], spaced: Callable[[str], str]) -> str:
    """Escape a text, and write its links as Markdown's. One whose words are its address needs no markup."""
    pieces, reached = [], 0
    for link in links:
        if link.start >= reached and text.startswith(link.text, link.start) and link.text != link.url:
            # A backslash before the bracket would escape it, and `!` would make a picture of the link.
            before = _escaped(spaced(text[reached : link.start]) + "[", is_piece=True)
            words = re.sub(r"[\\\[\]`*_<&$]", r"\\\g<0>", _one_line(link.text))
            url = re.sub(r"[()]|&(?=#?\w+;)", r"\\\g<0>", link.url)
            pieces += [re.sub(r"!$", r"\\!", before.removesuffix("\\[")), f"[{words}]({url})"]
            reached = link.start + len(link.text)
    return "".join([*pieces, _escaped(spaced(text[reached:]), is_piece=bool(pieces))])


def _escaped(text: str, is_piece: bool = False) -> str:
    """Escape what a renderer would take for markup. Harmless signs, as in `[1]`, stay as they are."""
    # After a bare address, a renderer would make the backslash of `\<` part of the link.
    has_address = bool(ADDRESS.search(text))
    is_live = {
        "bracket": "](" in text or "]:" in text,
        "star": text.count("*") > 1,
        "underscore": text.count("_") > 1,
    }

    def escape(found: re.Match[str]) -> str:
        if found.lastgroup is None or not (is_piece or is_live.get(found.lastgroup, True)):
            return found[0]
        return "&lt;" if found.lastgroup == "tag" and has_address else "".join(f"\\{sign}" for sign in found[0])

    return INLINE_MARKUP.sub(escape, text)
