"""Shares texts among threads that each run the whole network alone. Imports torch.

Torch would share out each of a pass's hundreds of small steps instead, and waking its threads for a step can take
longer than the step.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import torch

from knowledge_pipeline.background import in_background

Result = TypeVar("Result")
LEAST_SHARE = 128  # tokens; fewer do not repay reading the weights once more

_starting = threading.Lock()


class Threads:
    def __init__(self) -> None:
        self.count = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(self.count, initializer=_work_alone)

    def map(self, run: Callable[[list[list[int]]], Sequence[Result]], tokens: Sequence[list[int]]) -> list[Result]:
        """`run` takes the tokens of some texts, and returns a result for each."""
        count = max(1, min(self.count, len(tokens), sum(map(len, tokens)) // LEAST_SHARE))
        shares: list[list[int]] = [[] for _ in range(count)]
        for text in sorted(range(len(tokens)), key=lambda text: -len(tokens[text])):
            min(shares, key=lambda share: sum(len(tokens[each]) for each in share)).append(text)
        done = self._pool.map(run, ([tokens[text] for text in share] for share in shares))
        results = dict(pair for share, its in zip(shares, done, strict=True) for pair in zip(share, its, strict=True))
        return [results[text] for text in range(len(tokens))]


def _work_alone() -> None:
    """The number of threads is each thread's own, but a new thread starts with the number that was set last."""
    with _starting:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        in_background(partial(torch.set_num_threads, usual)).result()
