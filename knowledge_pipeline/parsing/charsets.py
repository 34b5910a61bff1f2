"""Decodes text files, with chardet choosing the encoding. A file whose encoding is in doubt is refused."""

import re
import unicodedata
from pathlib import Path

import chardet

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import MISREAD_UTF8

# The encodings that files are saved in today. Every further one is another wrong answer that chardet could give.
IN_USE = str.split(
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "gb18030 big5hkscs cp932 shift_jis_2004 euc_jis_2004 iso2022_jp_2 cp949 euc_kr "
    "iso8859-1 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874"
)
# The code page of each Windows locale that a CHM or MSG file may state.
CODE_PAGES = {0x804: "gb18030", 0x1004: "gb18030", 0x404: "big5", 0xC04: "big5", 0x411: "cp932", 0x412: "cp949"}
CODE_PAGES |= dict.fromkeys((0x409, 0x809, 0x407, 0x40C, 0x410, 0xC0A), "cp1252")
LEAST_CONFIDENCE = 0.035  # a few words score more in their own encoding; Chinese UTF-8 with a stray byte scores 0.01
LEAST_NAME_CONFIDENCE = 0.2  # below it, a short name scores as much in a wrong encoding
NOT_ASCII, HAN_BYTES = re.compile(r"[^\0-\x7f]"), re.compile(rb"[\xa1-\xfe]{2}")
# A sign that Western text does not have, or more accents than its words do.
NOT_WESTERN = re.compile(r"[^\0-\x7fÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýŒœŠšŽž°§€£´«»–—‘’“”„…\xa0]|[^\0-\x7f]{3}|(?:[^\0-\x7f].){4}")
NOT_LATIN = ("gb18030", "big5hkscs", "cp932", "cp949", "cp866", "cp1251")


def decode(data: bytes, declared: str | None = None) -> str:
    """Return a file's text, with no byte order mark and with `\\n` for every line end.

    `declared` is the encoding that the file's container or library states. It is used where the file would be refused.
    """
    found = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True, include_encodings=IN_USE)
    encoding = (found["encoding"] or "utf-8") if found["confidence"] >= LEAST_CONFIDENCE else declared
    if not (encoding or "").lower().startswith(("utf", "ascii")) and _is_garbled(data):
        if declared != "utf-8":
            remedy = "correct it, or give its library the setting encoding=utf-8"
            raise IngestError(ErrorCode.BAD_ENCODING, f"mixes encodings: it is UTF-8 with stray bytes; {remedy}")
        encoding = declared
    if encoding is None:
        remedy = "save it as UTF-8, or give its library a setting such as encoding=windows-1252"
        raise IngestError(ErrorCode.BAD_ENCODING, f"mixes encodings, or has one that cannot be told; {remedy}")
    return data.decode(encoding, errors="replace").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _is_garbled(data: bytes) -> bool:
    """Tell whether a code page would show mostly what the `garbled` finding counts as misread UTF-8."""
    misread = MISREAD_UTF8.findall(data.decode("latin-1"))
    return len(misread) > 1 and 2 * sum(map(len, misread)) > len(data.translate(None, bytes(range(128))))


def read_text(path: Path) -> str:
    """Decode a file that is not a document, such as a list of questions. An error names the file."""
    try:
        return decode(path.read_bytes())
    except IngestError as error:
        raise error.about(str(path)) from None


def decode_name(data: bytes, declared: str | None = None, western: str = "cp1252") -> str:
    """Decode a file's name or a mail's header, which is too short for chardet to tell UTF-8 from GBK.

    `declared` is the encoding of the text around it, and `western` the code page that its kind has in the West.
    """
    as_utf8, as_gbk, as_declared = (_strictly(data, each) for each in ("utf-8", "gb18030", declared or "ascii"))
    is_common = bool(_strictly(data, "gb2312"))
    if as_utf8 and not (is_common and _is_unlikely(as_utf8)):
        return as_utf8
    if as_declared and declared != "utf-8":
        return as_declared
    # An accented letter and the plain one after it are valid GBK too, but are none of its common characters.
    if as_gbk and 2 * len(HAN_BYTES.findall(as_gbk.encode("gb2312", "ignore"))) >= len(NOT_ASCII.findall(as_gbk)):
        return as_gbk
    if not NOT_WESTERN.search(as_western := data.decode(western, errors="replace")):
        return as_western
    found = chardet.detect(data, prefer_superset=True, include_encodings=NOT_LATIN, no_match_encoding="gb18030")
    told = found["encoding"] if found["confidence"] >= LEAST_NAME_CONFIDENCE else None
    return data.decode(told, errors="replace") if told else as_gbk or as_western


def _strictly(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except ValueError:
        return ""


def _is_unlikely(text: str) -> bool:
    """GBK that is valid UTF-8 gives letters of several alphabets, or a few with no Latin letter beside them."""
    signs = "".join(NOT_ASCII.findall(unicodedata.normalize("NFC", text)))
    if not signs or max(signs) >= "\u0800":
        return False
    is_one_alphabet = any(len(signs.encode(f"cp{page}", "ignore")) == len(signs) for page in range(1250, 1258))
    return not is_one_alphabet or (len(signs) < 3 and not re.search(r"[A-Za-z][^\0-\x7f]|[^\0-\x7f] ?[A-Za-z]", text))
