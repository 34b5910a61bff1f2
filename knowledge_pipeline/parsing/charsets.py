"""Bytes to text, for every format that does not say what its encoding is."""

from collections.abc import Sequence

import chardet

# Plain ASCII can look like these by chance, and no file is saved in them any more.
OBSOLETE = ("utf-7", "hz")


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text of a file, without a byte order mark and with `\\n` for every line end."""
    text = data.decode(encoding or encoding_of(data), errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes, among: Sequence[str] | None = None) -> str:
    """A charset that HTML declares is believed if the bytes bear it out."""
    found = chardet.detect(
        data, max_bytes=len(data) or 1, prefer_superset=True, include_encodings=among, exclude_encodings=OBSOLETE
    )
    return found["encoding"] or "utf-8"
