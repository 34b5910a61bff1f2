"""Reads a message's body, marks its quotations, and reads its pictures where they are shown."""

import base64
import re
from collections.abc import Sequence
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from knowledge_pipeline.document import Block
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.html.elements import HEADINGS, style_of
from knowledge_pipeline.parsing.html.tree import first_descendants, html_tree, names_of, walk
from knowledge_pipeline.parsing.mail.answers import Answers
from knowledge_pipeline.parsing.mail.parts import ENCRYPTED, Attachment, Body
from knowledge_pipeline.parsing.mail.quotes import (
    MAX_QUOTE_DEPTH,
    mark_quoted,
    plain_blocks,
    with_history_quoted,
    without_signature_headings,
)
from knowledge_pipeline.parsing.request import ParseRequest

QUOTE_NAME = re.compile(r"(?i)\b(?:yahoo_quoted|protonmail_quote|zmail_extra)\b")
SIGNATURE_NAME = re.compile(r"(?i)signature")
ARMOUR = re.compile(r"(?s)-----BEGIN PGP (MESSAGE|SIGNATURE)-----.*?(?:-----END PGP \1-----|\Z)")
INLINE_DATA = re.compile(r"(?i)data:image/(?:png|jpe?g|gif|webp|bmp);base64,")


class BodyReader:
    """Reads the bodies of one message. `shown` collects the attachments that were read as pictures in them."""

    def __init__(self, request: ParseRequest, attachments: Sequence[Attachment], sender: str) -> None:
        self._request, self._sender = request, sender
        self._by_source = {each.name: each for each in attachments if each.is_shown}
        self._by_source |= {f"cid:{each.content_id}": each for each in attachments if each.content_id}
        self.shown: set[Attachment] = set()

    def blocks(self, body: Body) -> list[Block]:
        if "MESSAGE" in ARMOUR.findall(body.text):
            self._request.embedded.note(ENCRYPTED)
        text = ARMOUR.sub("", body.text)
        root = html_tree(text) if body.is_html else None
        blocks = plain_blocks(text) if root is None else self._html_blocks(root)
        by_boldness = root is not None and not any(element.tag in HEADINGS for element in root.iter())
        blocks = with_history_quoted(blocks, Answers(self._sender, root))
        return without_signature_headings(blocks, self._sender, by_boldness)

    def _html_blocks(self, root: Element) -> list[Block]:
        request, depth = self._request, 0
        for element, opens in walk(root):
            if opens and element.tag in ("div", "blockquote"):
                element.tag = "blockquote" if depth < MAX_QUOTE_DEPTH and _is_quotation(element) else "div"
            if opens and element.attrib and SIGNATURE_NAME.search(names_of(element)):
                for part in first_descendants(element):
                    part.tag = "p" if part.tag in HEADINGS else part.tag
            depth += (element.tag == "blockquote") * (1 if opens else -1)
        hidden = request.include_hidden
        return list(
            read_html(root, request.embedded, keep_hidden=hidden, pictures=self._picture, quote=mark_quoted).blocks
        )

    def _picture(self, source: str) -> list[Block]:
        if attachment := self._by_source.get(source := unquote(source)):
            self.shown.add(attachment)
            return self._request.embedded.picture(attachment.data)
        if not INLINE_DATA.match(source):
            return []
        try:
            data = base64.b64decode(source.partition(",")[2])
        except ValueError:
            data = b""
        return self._request.embedded.picture(data)


def _is_quotation(element: Element) -> bool:
    """Tell a quotation from an indent. Gmail uses `blockquote` for both, and draws a side line only for a quotation."""
    if element.tag == "div":
        return bool(QUOTE_NAME.search(names_of(element))) and element.find(".//blockquote") is None
    style = style_of(element.attrib)
    has_line = any(name.startswith("border-left") and "none" not in value for name, value in style.items())
    return has_line or element.get("type") == "cite" or "none" not in style.get("border", "")
