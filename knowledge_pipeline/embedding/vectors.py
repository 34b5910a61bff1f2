"""The array type that encoders return, and the check that keeps unusable vectors out of an index."""

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.errors import ErrorCode, IngestError

Vectors = NDArray[np.float32]


def no_vectors() -> Vectors:
    return np.empty((0, 0), dtype=np.float32)


def unit_rows(vectors: Vectors, model: str) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise IngestError(
            ErrorCode.EMBEDDING_FAILED,
            f"the model {model} gave a vector that is zero or not a number; check the model and what runs it",
            retryable=True,
        )
    return np.asarray(vectors / lengths, dtype=np.float32)
