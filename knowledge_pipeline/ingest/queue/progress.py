"""How far long work has come, for whoever watches it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """Where a document is. `total` is 0 in a step that is not counted."""

    name: str
    step: str
    done: int = 0
    total: int = 0


OnProgress = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    """For a caller that shows no progress."""
