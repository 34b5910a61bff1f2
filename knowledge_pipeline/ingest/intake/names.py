"""Normalizes a document's name, and derives its partition key and its chunks' ids from it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote, unquote
from uuid import NAMESPACE_URL, UUID, uuid5

# Dagster reads these as ranges or dimensions in a partition key, and does not check for them.
RESERVED = re.compile(r"[%|,\[\]\x00-\x1f\x7f]|(?<=\.\.)\.")

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def normal_name(name: str) -> str:
    """Compose accents with their letters. macOS stores them apart, and both spellings are one name."""
    return unicodedata.normalize("NFC", name)


def printable(name: str) -> str:
    return UNSTORABLE.sub("\ufffd", name)


def prefixed(prefix: str, name: str) -> str:
    folder = prefix.strip("/")
    return normal_name(f"{folder}/{name}" if folder else name)


def partition_key(library: str, name: str, version: int) -> str:
    """Return a key such as `handbook/休假制度.pdf@v2`."""
    escaped = RESERVED.sub(lambda found: "%2E" if found[0] == "." else quote(found[0], safe=""), f"{library}/{name}")
    return f"{escaped}@v{version}"


def split_partition_key(key: str) -> tuple[str, str, int]:
    """Return the library, the name and the version."""
    place, _, version = unquote(key).rpartition("@v")
    library, _, name = place.partition("/")
    return library, name, int(version)


def chunk_ids(library: str, name: str, contents: Iterable[str]) -> list[UUID]:
    """A chunk keeps its id for as long as its document's name and its own words stay the same, in any version."""
    document = uuid5(NAMESPACE_URL, f"kp:{library}/{name}")
    repeats: Counter[str] = Counter()
    ids = []
    for content in contents:
        repeats[content] += 1
        ids.append(uuid5(document, f"{repeats[content]}:{content}"))
    return ids
