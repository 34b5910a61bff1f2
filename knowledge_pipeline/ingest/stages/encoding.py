"""Loads passages' dense vectors from the cache, and encodes and saves the missing ones in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.dense import DenseEncoder, dense_encoder, keep_encoders, passage_key, profile_key
from knowledge_pipeline.embedding.visual import drop_visual_encoders
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile, LibrarySettings
from knowledge_pipeline.store.caches import vectors
from knowledge_pipeline.store.caches.revisions import Revisions
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations

UNLOAD_SECONDS = 60  # an idle worker looks for unused models this often

# This is called in the transaction that saves a batch, with the batch's size, the count done so far and the total.
OnBatch = Callable[[Db, int, int, int], None]


@dataclass(frozen=True, slots=True)
class Encoded:
    """A key and a vector for each passage, and how many of them had to be computed."""

    keys: list[bytes]
    vectors: list[Vector]
    computed: int


def encoder_of(store: Store, profile: EmbeddingProfile) -> DenseEncoder:
    return dense_encoder(profile, store.settings, Revisions(store))


def warm_up(store: Store, settings: LibrarySettings) -> None:
    """Start loading a library's model. If that fails, the stage that needs the model raises the error."""
    with suppress(IngestError):
        encoder_of(store, settings.embedding_profile).warm_up(late=settings.chunk_strategy == "late")


def unload_unused_models(store: Store) -> None:
    """Unload the models that no library's settings or index use any more."""
    with store.transaction() as db:
        every = libraries.every(db)
        indexed = [generation.profile for library in every for generation in generations.of_library(db, library.id)]
    keep_encoders([*indexed, *(library.settings.embedding_profile for library in every)])
    if not any(library.settings.visual for library in every):
        drop_visual_encoders()


def encode_passages(
    store: Store,
    profile: EmbeddingProfile,
    passages: Sequence[Passage],
    name_id: int | None,
    on_batch: OnBatch,
    is_forced: bool = False,
) -> Encoded:
    cache_key = profile_key(profile)
    keys = [passage_key(passage) for passage in passages]
    with store.transaction() as db:
        known = {} if is_forced else vectors.load(db, cache_key, keys)
    missing = {key: passage for key, passage in zip(keys, passages, strict=True) if key not in known}
    if not missing:
        return Encoded(keys, [known[key] for key in keys], 0)
    done, encoder = 0, encoder_of(store, profile)
    for batch in _batches(missing, encoder.batch_size):
        encoded = vectors.as_stored(encoder.encode([missing[key] for key in batch]))
        new = dict(zip(batch, encoded, strict=True))
        done += len(batch)
        with store.transaction() as db:
            _check_dimension(profile, encoded.shape[1], vectors.dimension(db, cache_key))
            vectors.save(db, cache_key, name_id, new)
            on_batch(db, len(batch), done, len(missing))
        known |= new
    return Encoded(keys, [known[key] for key in keys], len(missing))


def _batches(passages: Mapping[bytes, Passage], size: int) -> Iterator[list[bytes]]:
    """Group passages by length. Those of one window stay together, since they share a forward pass."""

    def encoded_text(key: bytes) -> tuple[int, str]:
        text = (passages[key].window or passages[key]).text
        return len(text), text

    batch: list[bytes] = []
    for _, group in groupby(sorted(passages, key=encoded_text), key=encoded_text):
        batch += group
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch


def _check_dimension(profile: EmbeddingProfile, found: int, stored: int | None) -> None:
    if stored not in (None, found):
        reason = f"{profile.model} gave vectors of {found} dimensions, where its stored ones have {stored}"
        raise IngestError(ErrorCode.EMBEDDING_FAILED, f"{reason}; if the model has changed, give it a new profile")
