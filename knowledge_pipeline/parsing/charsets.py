"""Decodes text files, with chardet choosing the encoding. A file whose encoding is in doubt is refused."""

from collections.abc import Sequence
from pathlib import Path

import chardet

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import MISREAD_UTF8

# These are the encodings in common use. Each one that is added gives chardet another way to be wrong.
COMMON_ENCODINGS = str.split(
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "gb18030 big5hkscs cp932 shift_jis_2004 euc_jis_2004 iso2022_jp_2 cp949 euc_kr "
    "iso8859-1 iso8859-2 iso8859-15 koi8-r cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp874"
)
# Programs name the smaller character set and use the larger one.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252", "euc_kr": "cp949", "shift_jis": "cp932"}
SUPERSETS |= {"big5": "big5hkscs", "shift_jis_2004": "cp932", "ascii": "cp1252"}
# The code page of each Windows locale that a CHM or MSG file may state.
CODE_PAGES = {0x804: "gb18030", 0x1004: "gb18030", 0x404: "big5", 0xC04: "big5", 0x411: "cp932", 0x412: "cp949"}
CODE_PAGES |= dict.fromkeys((0x409, 0x809, 0x407, 0x40C, 0x410, 0xC0A), "cp1252")
MIN_CONFIDENCE = 0.035  # a few words of valid text score more; UTF-8 with a stray byte scores 0.01


def decode(data: bytes, declared: str | None = None) -> str:
    """Return a file's text, with no byte order mark and with `\\n` for every line end.

    `declared` is the encoding that the file's container or library states. It is used where the file would be refused.
    """
    found = chardet.detect(data, max_bytes=len(data) or 1, compat_names=False, include_encodings=COMMON_ENCODINGS)
    is_in_doubt = found["confidence"] < MIN_CONFIDENCE and not data.isascii()  # all the code pages agree on ASCII
    encoding = declared if is_in_doubt else found["encoding"] or "utf-8"
    if not (encoding or "").lower().startswith(("utf", "ascii")) and _is_garbled(data):
        if declared != "utf-8":
            remedy = "correct it, or give its library the setting encoding=utf-8"
            raise IngestError(ErrorCode.BAD_ENCODING, f"mixes encodings: it is UTF-8 with stray bytes; {remedy}")
        encoding = declared
    if encoding is None:
        remedy = "save it as UTF-8, or give its library a setting such as encoding=windows-1252"
        raise IngestError(ErrorCode.BAD_ENCODING, f"mixes encodings, or has one that cannot be told; {remedy}")
    text = data.decode(SUPERSETS.get(encoding, encoding), errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _is_garbled(data: bytes) -> bool:
    """Tell whether the bytes are mostly UTF-8, by the pattern that the `garbled` finding uses."""
    misread = MISREAD_UTF8.findall(data.decode("latin-1"))
    return len(misread) > 1 and 2 * sum(map(len, misread)) > len(data.translate(None, bytes(range(128))))


def read_text(path: Path) -> str:
    """Decode a file that is not a document, such as a list of questions. An error names the file."""
    try:
        return decode(path.read_bytes())
    except IngestError as error:
        raise error.about(str(path)) from None


def encoding_of_names(names: bytes, candidates: Sequence[str]) -> str:
    """Return chardet's choice for file names or a mail header. They are short, so it is given few candidates."""
    found = chardet.detect(names, include_encodings=candidates, no_match_encoding=candidates[0], compat_names=False)
    return found["encoding"] or candidates[0]
