"""A version's readers and tags, with a record of who set them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

Readers = tuple[str, ...] | None  # None means everyone who may read the library
# Readers are set by a source's rule, for all files of an ingested or a synced folder, or by a person for one document.
Giver = Literal["rule", "folder", "sync", "person"]


@dataclass(frozen=True, slots=True)
class Labels:
    """The tags and readers that one party set for a document.

    A tag whose value is None is removed. If `readers_by` is None, this party did not set the readers.
    """

    tags: Mapping[str, str | None] = field(default_factory=dict)
    readers: Readers = None
    readers_by: Giver | None = None

    def over(self, lower: Self) -> Self:
        """Merge these labels over `lower`. A sync runs unattended, so it never lifts a person's restriction."""
        is_restricted_by_hand = lower.readers_by == "person" and lower.readers is not None
        keeps_lower_readers = self.readers_by is None or (self.readers_by == "sync" and is_restricted_by_hand)
        return replace(lower if keeps_lower_readers else self, tags={**lower.tags, **self.tags})

    @property
    def metadata(self) -> dict[str, str]:
        return {key: value for key, value in self.tags.items() if value is not None}


def shared_readers(first: Readers, second: Readers) -> Readers:
    """Return the groups that are in both lists of readers."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(group for group in first if group in second)


def narrowed(readers: Readers, by: Readers) -> Readers:
    """Return the groups that are in both lists or, if the lists have no group in common, `readers` unchanged."""
    return shared_readers(readers, by) or readers if readers is not None else by
