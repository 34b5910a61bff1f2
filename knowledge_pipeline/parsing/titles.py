"""Chooses a document's title and subject. Files often keep a file name or a program's default in these properties."""

import re

from knowledge_pipeline.document import BlockKind, PageKind, ParsedDocument
from knowledge_pipeline.parsing.characters import HAN_NUMBER, NUMBER, one_line

LONGEST_TITLE = 300
OPENING_BLOCKS = 10  # a later heading names a section, not the document

_SECTION_NUMBER = re.compile(rf"\d{{1,2}}(?:\.\d+)*[.、\s]|{HAN_NUMBER}、|第\s*{NUMBER}\s*[编篇章节部]|(?i:chapter) \d")
_PROGRAM = re.compile(r"(?i)^(?:microsoft )?(?:word|powerpoint|excel) - ")
_NO_TITLE = re.compile(
    r"(?i)(?:untitled|(?:new |microsoft word |word )?document|(?:powerpoint )?presentation|(?:work)?book|sheet|slide|"
    r"title|subject|none|unknown|scan(?:ned)?(?: document| image)?|print|layout|无标题|未命名|(?:新建)?(?:文档|工作簿)|"
    r"(?:powerpoint )?演示文稿|幻灯片)[-_ ]?\d*"
    r"|.*\.(?:docx?|xlsx?|pptx?|pdf|rtf|txt|html?|indd|qxd|qxp|dvi|tex|cdr|ai|psd|ps|tiff?|jpe?g|png)"
    r"|doi:.*|[a-z]:\\.*|.*(?:https?://|www\.).*|[\W\d_]*"
)


def stated(text: str | None) -> str:
    """Return a title or subject from a file's properties, or "" if it says nothing about the document."""
    text = one_line(text or "")
    is_noise = _PROGRAM.match(text) or "\ufffd" in text or _NO_TITLE.fullmatch(text[: LONGEST_TITLE + 1])
    return "" if is_noise or len(text) > LONGEST_TITLE else text


def title_of(parsed: ParsedDocument) -> str:
    """Return the title that the file states, or else its opening heading. A sheet's name is no title."""
    if title := stated(parsed.title):
        return title
    opening = parsed.pages[0].blocks[: 0 if parsed.page_kind is PageKind.SHEET else OPENING_BLOCKS]
    headings = [block for block in opening if block.kind is BlockKind.HEADING]
    text = min(headings, key=lambda block: block.level).text.lstrip("# ") if headings else ""
    return "" if _SECTION_NUMBER.match(text) else stated(text)
