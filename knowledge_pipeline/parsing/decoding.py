"""Bytes to text, for every format that does not say what its encoding is."""

import chardet


def decode(data: bytes) -> str:
    """The text of a file, without a byte order mark and with `\\n` for every line end."""
    encoding = chardet.detect(data, max_bytes=len(data) or 1)["encoding"] or "utf-8"
    text = data.decode(encoding, errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
