"""Parses Markdown by way of HTML, so that raw HTML in it is read like any other.

The rules here keep the text that a CommonMark renderer drops or garbles.
"""

import re
from html import escape
from itertools import takewhile
from typing import TYPE_CHECKING

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.clauses import marker_end
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.html import elements, read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.markdown_dialects import MKDOCS_BOX, plain_markdown

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n((?:#.*\n)*+[\w\"'-][\w\"' -]*[:=](?:.*\n)+?)(?:\1|\.\.\.)[ \t]*$", re.M
)
FORMULA = re.compile(r"\$\$[^$`]+\$\$|\$(?!\s)[^$`\n]+(?<!\s)\$(?!\d)")
LINK_DEFINITION = re.compile(r"\[(?!\^)[^\]]+\]:\s*(?:$|<|[!-~]*?[/.#:])")
TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*+)([^<>]*)>")
LABEL = re.compile(r"[^\s:：，。]{1,12}(?:：|: |:$)|\[\^")
MAX_INLINE_NESTING = 10  # each level costs a pass over the text, so deeper brackets stay text
LABEL_TOKENS = 8  # enough for a label in bold, and its colon
SELF_ENDING = elements.VOID | {"td", "th", "tr", "li"}


def parse_markdown(request: ParseRequest) -> ParsedDocument:
    return ParsedDocument((Page(1, markdown_blocks(request, request.text())),))


def parse_mdx(request: ParseRequest) -> ParsedDocument:
    return ParsedDocument((Page(1, markdown_blocks(request, request.text(), is_mdx=True)),))


def markdown_blocks(request: ParseRequest, source: str, is_mdx: bool = False) -> tuple[Block, ...]:
    source = normalize_text(source)
    blocks: tuple[Block, ...] = ()
    if front_matter := FRONT_MATTER.match(source):
        fields = "\n".join(map(str.rstrip, front_matter[2].splitlines())).strip()
        blocks, source = (Block(BlockKind.PARAGRAPH, fields),), source[front_matter.end() :]
    # The library silently drops whatever lies deeper, so it is allowed one level more than our limit.
    markdown = _markdown(max_nesting=request.limits.max_depth + 1)
    markdown.disable(["code"] * is_mdx)  # MDX indents the children of components
    tokens = markdown.parse(plain_markdown(source, is_mdx))
    depth = max((token.level + token.nesting for token in tokens), default=0)
    check_limit(request.limits, "max_depth", depth, "levels of lists and quotations")
    markup = markdown.renderer.render(tokens, markdown.options, {})
    del tokens
    return blocks + read_html(markup, request.embedded, keep_hidden=True).blocks


def _markdown(max_nesting: int) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"maxNesting": max_nesting}).enable("table")
    # Links are never followed, so all are accepted. A rejected one would put its address into the text.
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown.block.ruler.at("reference", _link_definition)
    markdown.block.ruler.before("fence", "box", _box, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    markdown.inline.ruler.before("escape", "formula", _formula)
    markdown.core.ruler.after("block", "surplus_cells", _keep_surplus_cells)
    markdown.core.ruler.before("inline", "shallow", lambda _: markdown.options.update(maxNesting=MAX_INLINE_NESTING))
    markdown.core.ruler.push("literal_text", _keep_literal_text)
    return markdown


def _link_definition(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Read a link's definition, but leave a footnote such as `[^1]: 见附录`, which has the same shape."""
    from markdown_it.rules_block import reference

    is_link = LINK_DEFINITION.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
    return bool(is_link) and reference(state, start, end, silent)


def _box(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Read a box of MkDocs, but leave a line such as `!!! Do not touch`, which has the same shape."""
    if not MKDOCS_BOX.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start]):
        return False
    from mdit_py_plugins.admon.index import admonition

    return admonition(state, start, end, silent)


def _formula(state: "StateInline", silent: bool) -> bool:
    """Keep `_`, `*` and `\\` as text between dollar signs."""
    formula = FORMULA.match(state.src, state.pos, state.posMax)
    if formula:
        state.pending += "" if silent else formula[0]
        state.pos = formula.end()
    return bool(formula)


def _keep_surplus_cells(state: "StateCore") -> None:
    """Put a row's surplus cells into its last one. They come from a `|` in a cell's text."""
    from markdown_it.rules_block.table import escapedSplit

    lines = state.src.split("\n")
    cells: list[Token] = []
    line = ""
    for token in state.tokens:
        if token.type == "tr_open" and token.map:
            cells, line = [], lines[token.map[0]]
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close":
            written = escapedSplit(line.lstrip("> \t").removeprefix("|").rstrip("| \t"))
            if len(written) > len(cells) and written[0].strip() == cells[0].content:
                cells[-1].content = "|".join(written[len(cells) - 1 :]).strip()


def _keep_literal_text(state: "StateCore") -> None:
    for token in state.tokens:
        if token.type == "html_block":
            token.content = TAG.sub(_escape_unknown, token.content)
        elif token.children:
            _keep_placeholders(token.children)
            _keep_products(token.children)
            _keep_line_ends(token.children)


def _escape_unknown(tag: re.Match[str]) -> str:
    return tag[0] if tag[2].lower() in elements.KNOWN or "=" in tag[3] else escape(tag[0])


def _keep_placeholders(line: "list[Token]") -> None:
    """Keep `List<String>`, `<your name>` and "the <script> tag" as text."""
    closed = set()
    for token in reversed(line):
        if token.type != "html_inline" or not (tag := TAG.match(token.content)):
            continue
        name = tag[2].lower()
        if tag[1]:
            closed.add(name)
        is_used = name in closed or name in SELF_ENDING or ("=" in tag[3] and name not in elements.NEVER_TEXT)
        if name not in elements.KNOWN or not is_used:
            token.type = "text"


def _keep_products(line: "list[Token]") -> None:
    """Keep the signs in `2*3*4`, which would otherwise read as 234 with one digit in italics."""
    is_product: list[bool] = []
    for position, token in enumerate(line):
        if token.type in ("em_open", "strong_open"):
            around = (line[position - 1].content[-1:] if position else "") + line[position + 1].content[:1]
            is_product.append(len(around) == 2 and around.isascii() and around.isalnum() and not around.isalpha())
            literal = is_product[-1]
        else:
            literal = token.type in ("em_close", "strong_close") and is_product.pop()
        if literal:
            token.type, token.content = "text", token.markup


def _keep_line_ends(line: "list[Token]") -> None:
    """Keep the break before a line that begins with a label or a number."""
    for position, token in enumerate(line):
        if token.type == "softbreak":
            opening = takewhile(
                lambda each: not each.type.endswith("break"), line[position + 1 : position + LABEL_TOKENS]
            )
            following = "".join(each.content for each in opening)
            token.type = "hardbreak" if LABEL.match(following) or marker_end(following) else token.type
