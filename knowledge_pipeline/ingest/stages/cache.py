"""What is kept of the work on one original, so that it is not done twice."""

from collections.abc import Callable
from dataclasses import dataclass

from knowledge_pipeline.store import artefacts
from knowledge_pipeline.store.artefacts import ArtefactKind, key_of
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.rows import Record


@dataclass(frozen=True, slots=True)
class Artefacts:
    """The stored outputs of one blob."""

    store: Store
    blob_sha: str

    def load(self, key: str, shape: type[Record]) -> Record | None:
        with self.store.transaction() as db:
            return artefacts.load(db, key, shape)

    def save(self, key: str, kind: ArtefactKind, value: Record) -> Record:
        with self.store.transaction() as db:
            artefacts.save(db, key, kind, self.blob_sha, value)
        return value

    def remember(self, key: str, kind: ArtefactKind, shape: type[Record], compute: Callable[[], Record]) -> Record:
        found = self.load(key, shape)
        return self.save(key, kind, compute()) if found is None else found


@dataclass(frozen=True, slots=True)
class StoredContexts:
    """An LLM's sentences of context, saved as they arrive."""

    stored: Artefacts

    def get(self, key: str) -> str | None:
        return self.stored.load(key_of("context", key), str)

    def set(self, key: str, sentence: str) -> None:
        self.stored.save(key_of("context", key), "context", sentence)
