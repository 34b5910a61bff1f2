"""A document's name: one spelling for it, and what Postgres can hold of it."""

import re
import unicodedata

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def normal_name(name: str) -> str:
    """macOS spells accents apart from their letters; the name is the same name."""
    return unicodedata.normalize("NFC", name)


def printable(name: str) -> str:
    return UNSTORABLE.sub("\ufffd", name)


def prefixed(prefix: str, name: str) -> str:
    folder = prefix.strip("/")
    return normal_name(f"{folder}/{name}" if folder else name)
