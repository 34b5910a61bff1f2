"""A circuit breaker that stops a run from calling an embedding model that is down, so that other libraries go on."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from knowledge_pipeline.embedding.dense import DenseEncoder
from knowledge_pipeline.errors import IngestError

FAILURES_IN_A_ROW = 3  # fewer failures may be caused by the documents themselves


class Breaker:
    """Counts failures during one pass over a range. A retry of the run gets a new breaker, and so tries again."""

    def __init__(self) -> None:
        self._failures: Counter[DenseEncoder] = Counter()
        self._outages: dict[DenseEncoder, IngestError] = {}

    @contextmanager
    def guard(self, encoder: DenseEncoder) -> Iterator[None]:
        if outage := self._outages.get(encoder):
            raise IngestError(outage.code, outage.message, retryable=True)
        try:
            yield
        except IngestError as error:
            self._failures[encoder] += error.retryable
            if error.retryable and self._failures[encoder] >= FAILURES_IN_A_ROW:
                self._probe(encoder)
            raise
        self._failures[encoder] = 0

    def _probe(self, encoder: DenseEncoder) -> None:
        """Record an outage unless the model can encode one word, in which case the documents were at fault."""
        try:
            encoder.encode_queries(["probe"])
        except IngestError as error:
            self._outages[encoder] = error
