"""Normalizes the names and paths of files, and derives a document's partition key and its chunks' ids."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes
from uuid import NAMESPACE_URL, UUID, uuid5

from knowledge_pipeline.parsing.archives import is_archive

# Dagster reads these as ranges or dimensions in a partition key, and does not check for them.
RESERVED = re.compile(r"[%|,\[\]\x00-\x1f\x7f]|(?<=\.\.)\.")

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
UNFINISHED_SUFFIXES = (".part", ".partial", ".crdownload", ".download", ".opdownload", ".tmp", ".filepart", ".!qb", "~")
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx")


def normal_name(name: str) -> str:
    """Normalize a name to NFC, since macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def printable(name: str) -> str:
    return UNSTORABLE.sub("\ufffd", name)


def prefixed(prefix: str, name: str) -> str:
    folder = prefix.strip("/")
    return normal_name(f"{folder}/{name}" if folder else name)


def is_ignored(relative_path: str) -> bool:
    """Tell whether any part of a path is a dot file, a lock file, a partial download or a desktop's system file."""
    if "/" in relative_path:
        return any(map(is_ignored, relative_path.split("/")))
    name = relative_path.lower()
    return name.startswith((".", "~$")) or name.endswith(UNFINISHED_SUFFIXES) or name in SYSTEM_NAMES


def path_of(file_uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(file_uri.removeprefix("file://"))))


def archive_of(name: str, source: str | None) -> str | None:
    """Return the name of the archive that a document is a member of, if its source is one."""
    if not (source and is_archive(source)):
        return None
    file = normal_name(path_of(source).name if source.startswith("file://") else source.rpartition("/")[2])
    folder, is_inside, _ = f"/{name}".partition(f"/{file}/")
    return f"{folder}/{file}"[1:] if is_inside else None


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
    """Return an id for each chunk. It stays the same in later versions, as long as the name and the chunk's text do."""
    document = uuid5(NAMESPACE_URL, f"kp:{library}/{name}")
    repeats: Counter[str] = Counter()
    ids = []
    for content in contents:
        repeats[content] += 1
        ids.append(uuid5(document, f"{repeats[content]}:{content}"))
    return ids
