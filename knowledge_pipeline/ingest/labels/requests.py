"""Checks the groups and tags that a request names."""

import re
from collections.abc import Mapping, Sequence

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.store.catalog.labels import Giver, Labels

MAX_GROUPS = 1_000
GROUP = re.compile(r"[^,=\x00-\x1f\x7f\ud800-\udfff]{1,200}")


def requested_labels(
    tags: Mapping[str, str | None] | None, readers: Sequence[str] | None, by: Giver = "person"
) -> Labels:
    """Validate a request's labels. `readers` of None sets nothing, and an empty list opens the document."""
    for key, value in (tags or {}).items():
        is_text = isinstance(key, str) and isinstance(value, str | None)
        if not (is_text and key) or UNSTORABLE.search(key + (value or "")):
            raise UsageError(f"metadata must be text, with a key that is not empty; {key!r} is not")
    return Labels(tags or {}) if readers is None else Labels(tags or {}, group_names(readers) or None, by)


def group_names(given: Sequence[str]) -> tuple[str, ...]:
    """Return the groups, sorted and each once. An entry may list several, separated by commas."""
    entries = [given] if isinstance(given, str) else given
    if not all(isinstance(entry, str) for entry in entries):
        raise UsageError("groups are given by their names, as text")
    names = {normal_name(name.strip()) for entry in entries for name in entry.split(",")}
    for name in names:
        if not GROUP.fullmatch(name):  # an unset shell variable must not open a document
            raise UsageError(f"{name[:40]!r} is no name for a group; use 1 to 200 characters, with no comma or =")
    if len(names) > MAX_GROUPS:
        raise UsageError(f"at most {MAX_GROUPS:,} groups can be named")
    return tuple(sorted(names))
