"""The progress of a document's work, as it is reported to a command or a run."""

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


def ignore_progress(progress: Progress) -> None:
    """Do nothing. This is the default for callers that show no progress."""
