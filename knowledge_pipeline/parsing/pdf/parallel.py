"""Shares the pages of a long PDF out among processes. MuPDF cannot work in threads."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from knowledge_pipeline.background import in_background
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.worker import ParseWorker

FEWEST_PAGES_EACH = 40  # a process takes as long to start as some 20 pages do
MOST_PROCESSES = 4  # each holds the table model
TURNS_EACH = 12  # so that all end together, and soon notice if the parser has been ended


def shared_out(
    lay_out: Callable[[Sequence[int]], Mapping[int, str]], pages: Sequence[int], request: ParseRequest
) -> dict[int, str]:
    """What `lay_out` gives for the pages, if more processes are worth starting. A fault only leaves pages out."""
    count = min(request.cores, MOST_PROCESSES, len(pages) // FEWEST_PAGES_EACH)
    if count < 2:
        return {}
    at_once = math.ceil(len(pages) / (count * TURNS_EACH))
    waiting = deque(pages[start : start + at_once] for start in range(0, len(pages), at_once))

    def take_turns() -> dict[int, str]:
        worker, done = ParseWorker(), dict[int, str]()
        with suppress(IndexError, IngestError):
            while True:
                done.update(worker.call("", request.limits, partial(lay_out, waiting.popleft())))
        worker.stop()
        return done

    shares = [in_background(take_turns) for _ in range(count)]
    return {page: layout for share in shares for page, layout in share.result().items()}
