"""Decodes text files, with chardet choosing the encoding. A file whose encoding is in doubt is refused."""

from pathlib import Path

import chardet

from knowledge_pipeline.errors import ErrorCode, IngestError

IN_USE = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
# What Windows saves in Chinese and in English. In a file of mostly digits or markup no encoding scores high.
USUAL = ("GB18030", "Windows-1252")
CONFIDENT = 0.07  # a line of prose scores more in its own encoding
CONFIDENT_IF_USUAL = 0.005
CERTAIN = 0.9  # the score of a charset that an HTML page declares and its bytes bear out
CONFIDENT_IF_UNRIVALLED = 0.03
NEAR_TIE, NO_RIVAL = 0.75, 0.2  # a usual encoding's score, as a share of the best


def decode(data: bytes, declared: str | None = None) -> str:
    """Return a file's text, with no byte order mark and with `\\n` for every line end.

    `declared` is the encoding that the file's container names. It is used unless the bytes clearly show another.
    """
    text = data.decode(_encoding(data, declared), errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Decode a file that is no document, such as a list of questions. An error names the file."""
    try:
        return decode(path.read_bytes())
    except IngestError as error:
        raise error.about(str(path)) from None


def _encoding(data: bytes, declared: str | None) -> str:
    guesses = chardet.detect_all(data, True, encoding_era=IN_USE, max_bytes=len(data) or 1, prefer_superset=True)
    best, confidence = guesses[0]["encoding"] or "utf-8", guesses[0]["confidence"]
    if not data or best.lower().startswith(("ascii", "utf")):
        return best
    if declared and confidence < CONFIDENT:
        return declared
    if confidence < CERTAIN:
        _refuse_damaged_utf8(data)
    score, usual = max(
        ((each["confidence"], each["encoding"]) for each in guesses if each["encoding"] in USUAL), default=(0, "")
    )
    if usual and score >= max(NEAR_TIE * confidence, CONFIDENT_IF_USUAL):
        return usual
    if confidence < (CONFIDENT_IF_UNRIVALLED if score < NO_RIVAL * confidence else CONFIDENT):
        raise _unreadable("is in an encoding that cannot be told for certain")
    return best


def _refuse_damaged_utf8(data: bytes) -> None:
    """Refuse UTF-8 with stray bytes. One such byte makes chardet name another encoding, with its usual confidence."""
    text = data.decode(errors="replace")
    stray = text.count("\ufffd")
    if 0 < 2 * stray <= len(text) - len(text.encode("ascii", errors="ignore")):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise _unreadable(f"mixes UTF-8 with another encoding, first on line {line}")


def _unreadable(cause: str) -> IngestError:
    return IngestError(ErrorCode.BAD_ENCODING, f"{cause}; save it as UTF-8")
