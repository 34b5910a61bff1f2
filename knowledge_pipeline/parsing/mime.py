"""Reads MIME, which e-mail and saved web pages share, in the character sets that mail programs really use."""

import base64
import codecs
import copy
import email
import email.errors
import email.header
import quopri
import re
from contextlib import suppress
from email.message import EmailMessage
from email.policy import EmailPolicy
from typing import Any

from knowledge_pipeline.parsing.charsets import COMMON_ENCODINGS, SUPERSETS, decode, encoding_of_names

CHARSET = re.compile(rb"""(?i)charset\s*=\s*(?:3D)?["']?([\w-]+)""")
PADDING = re.compile(rb"(?<==)[ \t]+(?=\r?\n)")
ENCODED_WORDS = re.compile(r"(?:=\?[\w*-]+\?[BbQq]\?[^?\s]*\?=(?:\s+(?==\?))?)+")
ENCODED_PARAMETER = re.compile(r"""(\*="?)([\w-]+)(?='[\w-]*')""")


class _Part(EmailMessage):
    def get_content_maintype(self) -> str:
        """Treat an attached message as a file. `email` would parse it at once, and fails if it is in base64."""
        kind = super().get_content_maintype()
        return "application" if kind == "message" else kind


class _Policy(EmailPolicy):
    """Decodes headers. `charset` is the body's, which is the best guess for a header in raw bytes."""

    charset: str | None = None

    def header_fetch_parse(self, name: str, value: str) -> Any:
        if not hasattr(value, "name"):
            if not value.isascii():
                # Short GBK is often valid UTF-8 too, so in a Chinese message the body's character set comes first.
                read = _decode_declared if self.charset == "gb18030" else _decode_undeclared
                value = read(value.encode(errors="surrogateescape"), self.charset)
            # `email` does not know `base64` with a space after it.
            value = ENCODED_WORDS.sub(lambda words: _in_utf8(words[0]), value.rstrip())
            value = ENCODED_PARAMETER.sub(lambda found: found[1] + (superset(found[2]) or found[2]), value)
        return super().header_fetch_parse(name, value)


def as_sent(data: bytes) -> bytes:
    """Undo what an editor did in saving a message again: UTF-16, a byte order mark, or a bare CR for each line end."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    return (data if b"\n" in data else data.replace(b"\r", b"\n")).removeprefix(codecs.BOM_UTF8)


def read_mime(data: bytes) -> EmailMessage:
    data = as_sent(data)
    stated = (superset(found[1].decode()) for found in CHARSET.finditer(data))
    policy = _Policy(message_factory=_Part, charset=next(filter(None, stated), None))  # type: ignore[call-overload]
    message: EmailMessage = email.message_from_bytes(data.lstrip(), policy=policy)
    return message


def superset(charset: str) -> str | None:
    """Return the encoding that a stated character set stands for, if Python knows it."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset.lower().removeprefix("x-").partition("*")[0]).name
        b"a".decode(name, errors="replace")  # this fails for codecs such as base64, which are not text encodings
        return SUPERSETS.get(name, name)
    return None


def bytes_of(part: EmailMessage) -> bytes:
    if str(part.get("content-transfer-encoding", "")).strip().lower() == "quoted-printable":
        # RFC 2045: a server may add spaces to the end of a line, even after the `=` that joins it to the next.
        written = copy.copy(part)
        del written["content-transfer-encoding"]
        return quopri.decodestring(PADDING.sub(b"", bytes_of(written)))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def text_of(part: EmailMessage) -> str:
    """Decode a part in the charset that it declares or, if that is missing or wrong, as any text file."""
    declared = superset(part.get_content_charset() or "")
    with suppress(ValueError):
        if declared and "ascii" not in (part.get_content_charset() or ""):  # UTF-8 is often labelled ASCII
            return bytes_of(part).decode(declared)
    return decode(bytes_of(part), declared or ("utf-8" if part.get_content_subtype() == "css" else None))


def _in_utf8(words: str) -> str:
    """Merge adjacent RFC 2047 words into one in UTF-8. Some programs split a character between two words."""
    try:
        pieces = email.header.decode_header(" ".join(words.replace("?==?", "?= =?").split()))
    except email.errors.HeaderParseError:
        return words
    text = "".join(_decode_declared(data, superset(charset or "")) for data, charset in pieces)
    return f"=?utf-8?b?{base64.b64encode(text.encode(errors='replace')).decode()}?={' ' * words[-1].isspace()}"


def _decode_declared(data: bytes | str, encoding: str | None) -> str:
    with suppress(ValueError):
        if isinstance(data, bytes) and encoding:
            return data.decode(encoding)
    return data if isinstance(data, str) else _decode_undeclared(data, encoding)


def _decode_undeclared(header: bytes, charset: str | None) -> str:
    """Decode a header that states no character set, or a wrong one. `charset` is the likeliest besides UTF-8."""
    others = (charset,) if charset in COMMON_ENCODINGS and charset != "utf-8" else ("cp1252", "gb18030")
    return header.decode(encoding_of_names(header, ("utf-8", *others)), errors="replace")
