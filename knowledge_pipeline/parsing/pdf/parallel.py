"""Divides the pages of a long PDF among processes, since MuPDF cannot work in threads."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from knowledge_pipeline.background import in_background, usable_cores
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.worker import ParseWorker
from knowledge_pipeline.settings import Limits

# A process takes as long to start as some 20 typed pages do, and loading OCR as long as two pictures.
FEWEST_PAGES_EACH = 40
FEWEST_PICTURES_EACH = 12
MOST_PROCESSES = 4  # each holds the models
BATCHES_EACH = 12  # small batches let all processes end together, and soon notice if the parser has been stopped

_own_cores: int | None = None  # set in a process that shares the machine with others like it


def share_cores(count: int) -> None:
    """Limit this process's OCR to so many threads. Call it before the models are loaded."""
    global _own_cores
    _own_cores = count


def own_cores() -> int:
    return _own_cores or usable_cores()


def process_count(pages: int, pictures: int, idle_cores: int) -> int:
    """Return how many processes are worth starting. OCR gets every core, since it takes far longer than encoding."""
    for_text = min(idle_cores, pages // FEWEST_PAGES_EACH)
    for_ocr = min(usable_cores(), pictures // FEWEST_PICTURES_EACH)
    return min(max(for_text, for_ocr), MOST_PROCESSES)


def in_processes(
    lay_out: Callable[[Sequence[int]], Mapping[int, str]], pages: Sequence[int], count: int, limits: Limits
) -> dict[int, str]:
    """Call `lay_out` on batches of the pages in `count` processes. A process that fails only leaves its batch out."""
    size = math.ceil(len(pages) / (count * BATCHES_EACH))
    waiting = deque(pages[start : start + size] for start in range(0, len(pages), size))

    def work() -> dict[int, str]:
        worker, done = ParseWorker(), dict[int, str]()
        with suppress(IndexError, IngestError):
            while True:
                done.update(worker.call("", limits, partial(lay_out, waiting.popleft())))
        worker.stop()
        return done

    results = [in_background(work) for _ in range(count)]
    return {page: layout for result in results for page, layout in result.result().items()}
