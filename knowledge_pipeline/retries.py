"""Decides when failed work is tried again.

Within a run, Dagster's `RetryPolicy` gives a document `ATTEMPTS` attempts. After that, documents, runs, webhooks and
commands all follow one rule: wait as long as the work has been failing, which doubles each delay.
"""

import math
from dataclasses import dataclass

ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Backoff:
    """The bounds of a delay, and the time after which to give up, all in seconds."""

    shortest: float = 30
    longest: float = 3_600
    patience: float = 86_400

    def delay(self, failing_for: float) -> float | None:
        """Return the seconds to wait, or None if it is time to give up."""
        return min(max(failing_for, self.shortest), self.longest) if failing_for < self.patience else None


DOCUMENT_BACKOFF = Backoff()
SENSOR_BACKOFF = Backoff(patience=math.inf)  # runs that fail before any work are never given up
WEBHOOK_BACKOFF = Backoff(shortest=5, longest=300)
COMMAND_BACKOFF = Backoff(shortest=2, longest=8, patience=60)  # a person waits while the store is down
