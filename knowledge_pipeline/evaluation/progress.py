"""Progress of an evaluation, thinned out to what a log can take."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from knowledge_pipeline.ingest.attempts import Progress

QUIET_SECONDS = 2


@dataclass(slots=True)
class Reporter:
    name: str
    on_progress: Callable[[Progress], None]
    _last: float = float("-inf")

    def __call__(self, step: str, done: int, total: int) -> None:
        if time.monotonic() - self._last >= QUIET_SECONDS:
            self._last = time.monotonic()
            self.on_progress(Progress(self.name, step, done, total))
