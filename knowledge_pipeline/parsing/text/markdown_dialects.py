"""Rewrites what MkDocs, Docusaurus and MDX add to Markdown, so that the text in their boxes is read as Markdown."""

import re
from collections.abc import Callable

CODE = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[^`\n]*\n.*?(?:^[ \t]*\1|\Z)|(?<!`)(`+)[^`\n]+\2")
PLACEHOLDER = re.compile("\ufdd0(\\d+)\ufdd1")
MKDOCS_BOX = re.compile(r'(?:!!!|\?\?\?\+?) [\w-]+(?: inline| end)*(?: ".*")?[ \t]*$', re.MULTILINE)
MKDOCS_TAB = re.compile(r'(?m)^([ \t]*)===[!+]? (?=".*"[ \t]*$)')
FENCED_BOX = re.compile(r"(?m)^([ \t]*):{3,} ?(?:\{?([a-z][\w-]*)\}?(?:\[(.*)\]| (.*))?)?[ \t]*$")
HEADING_ID = re.compile(r"(?m)^(#{1,6} .*\S) \{:? ?#[\w-]+ ?\}[ \t]*$")
STATEMENT = re.compile(
    r"(?m)(?:\A\n*|(?<=\n\n))(?:import (?=.*['\"{])|export (?=const|let|default|function|\{))(?:.+\n?)+"
)
COMMENT = re.compile(r"\{/\*(?:[^*]|(?<!\{/)\*(?!/))*+\*/\}")
_EXPRESSION = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
COMPONENT = re.compile(rf"""</?>|</?[A-Z][\w.]*+((?:[^<>"'{{]|"[^"]*+"|'[^']*+'|{_EXPRESSION})*+)>""")
SHOWN_PROPERTY = re.compile(
    r"""\b(?:title|label|summary|heading|caption|description|text|name|question|answer|path|query|body)=(?:"([^"]*)"|'([^']*)')"""
)
STYLE_PROPERTY = re.compile(rf"(?<=\s)[a-zA-Z]+={_EXPRESSION}")


def plain_markdown(source: str, is_mdx: bool) -> str:
    if not (is_mdx or re.search(r":::|===[!+]? \"|\{:? ?#", source)):
        return source
    return _outside_code(source, lambda text: _without_boxes(_without_jsx(text) if is_mdx else text))


def _outside_code(source: str, rewrite: Callable[[str], str]) -> str:
    kept: list[str] = []

    def keep(code: re.Match[str]) -> str:
        kept.append(code[0])
        return f"\ufdd0{len(kept) - 1}\ufdd1"

    return PLACEHOLDER.sub(lambda place: kept[int(place[1])], rewrite(CODE.sub(keep, source.replace("\ufdd0", ""))))


def _without_boxes(text: str) -> str:
    def title(box: re.Match[str]) -> str:
        return f"\n{box[1]}{box[3] or box[4] or (box[2] or '').capitalize()}\n"

    return HEADING_ID.sub(r"\1", MKDOCS_TAB.sub(r"\1!!! tab ", FENCED_BOX.sub(title, text)))


def _without_jsx(text: str) -> str:
    """Remove JSX, but keep each component's children and the properties that a reader sees."""

    def shown(tag: re.Match[str]) -> str:
        words = " ".join(one or other for one, other in SHOWN_PROPERTY.findall(tag[1] or ""))
        begins_line = not tag.string[tag.string.rfind("\n", 0, tag.start()) + 1 : tag.start()].strip()
        ends_line = tag.string[tag.end() : tag.end() + 1] in "\n"
        return f"\n{words}\n\n" if begins_line and (words or ends_line) else f"{words} " * bool(words)

    return STYLE_PROPERTY.sub("", COMPONENT.sub(shown, COMMENT.sub("", STATEMENT.sub("", text))))
