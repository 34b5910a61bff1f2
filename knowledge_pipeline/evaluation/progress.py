"""Reports an evaluation's progress, at a rate that suits a log."""

import time
from dataclasses import dataclass

from knowledge_pipeline.ingest.queue.progress import OnProgress, Progress

QUIET_SECONDS = 2


@dataclass(slots=True)
class Reporter:
    name: str
    on_progress: OnProgress
    _last: float = float("-inf")

    def __call__(self, step: str, done: int, total: int) -> None:
        if time.monotonic() - self._last >= QUIET_SECONDS:
            self._last = time.monotonic()
            self.on_progress(Progress(self.name, step, done, total))
