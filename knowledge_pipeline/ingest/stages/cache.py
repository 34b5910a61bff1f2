"""Caches the outputs of stages. They belong to an original, and are deleted with it."""

import hashlib
from dataclasses import dataclass
from typing import Generic

from pydantic_core import to_json

from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.rows import Record, adapter


@dataclass(frozen=True, slots=True)
class Cached(Generic[Record]):
    """A value with its hash.

    The hash is the data version, so later stages are skipped if a new value equals the old.
    """

    value: Record
    digest: str
    is_new: bool

    @staticmethod
    def new(value: Record) -> "Cached[Record]":
        return Cached(value, _digest(to_json(value)), True)


@dataclass(frozen=True, slots=True)
class Cache:
    store: Store
    blob_sha: str

    def load(self, key: str, shape: type[Record]) -> Cached[Record] | None:
        with self.store.transaction() as db:
            payload = artefacts.load_bytes(db, key)
        return None if payload is None else Cached(adapter(shape).validate_json(payload), _digest(payload), False)

    def save(self, key: str, kind: str, value: Record) -> Cached[Record]:
        payload = to_json(value)
        with self.store.transaction() as db:
            artefacts.save_bytes(db, key, kind, self.blob_sha, payload)
        return Cached(value, _digest(payload), True)


@dataclass(frozen=True, slots=True)
class StoredContexts:
    """Caches an LLM's sentences of context as they arrive. With `is_forced`, each is requested again."""

    cache: Cache
    is_forced: bool = False

    def get(self, key: str) -> str | None:
        found = None if self.is_forced else self.cache.load(key_of("context", key), str)
        return found.value if found else None

    def set(self, key: str, sentence: str) -> None:
        self.cache.save(key_of("context", key), "context", sentence)


def _digest(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()[:32]
