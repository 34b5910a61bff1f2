"""A version's readers and tags, by who gave them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

Readers = tuple[str, ...] | None  # a version's; None is everyone who may read its library
# A source's rule; a person, for all files of an ingested or a synced folder; a person, for this one document.
Giver = Literal["rule", "folder", "sync", "person"]


@dataclass(frozen=True, slots=True)
class Labels:
    """What one party says of a document. It says nothing of the readers if `readers_by` is None.

    A tag that is None is removed.
    """

    tags: Mapping[str, str | None] = field(default_factory=dict)
    readers: Readers = None
    readers_by: Giver | None = None

    def over(self, lower: Self) -> Self:
        """Return these labels, completed by `lower`. A sync runs unattended, so it does not undo a restriction."""
        is_restricted_by_hand = lower.readers_by == "person" and lower.readers is not None
        yields = self.readers_by is None or (self.readers_by == "sync" and is_restricted_by_hand)
        return replace(lower if yields else self, tags={**lower.tags, **self.tags})

    @property
    def metadata(self) -> dict[str, str]:
        return {key: value for key, value in self.tags.items() if value is not None}


def shared_readers(first: Readers, second: Readers) -> Readers:
    """Return the groups that may read both."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(group for group in first if group in second)


def narrowed(readers: Readers, by: Readers) -> Readers:
    """Return the groups that may read both or, if there is none, the first readers."""
    return shared_readers(readers, by) or readers if readers is not None else by
