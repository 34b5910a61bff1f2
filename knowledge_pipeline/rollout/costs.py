"""Counts what a backfill under other settings would do. It saves nothing, and asks no endpoint."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline.document import Chunk, Chunking, Passage
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key, profile_key
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.evaluation.aside import trial
from knowledge_pipeline.ingest.stages.cache import Cache, Cached, StoredContexts
from knowledge_pipeline.ingest.stages.chunks import chunks, cut_pages
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.staleness import outdated
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.store import artefacts, documents, generations, paces, stored_chunks, vectors
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.readers import Groups, readable
from knowledge_pipeline.store.revisions import Revisions
from knowledge_pipeline.store.rows import Record
from knowledge_pipeline.store.vectors import Vector

SAMPLE, PARSED_SAMPLE = 200, 20  # documents, and documents if more than FEW_PAGES must be parsed
FEW_PAGES = 300
REPLY_CHARACTERS = 120  # of an LLM's sentence of context
MOST_SENTENCES = 2_000  # that a local model encodes for `semantic`; the rest get vectors of their words
STAND_IN_DIMENSIONS = 256
# What Postgres takes for a chunk, with its indexes: for its rows, each byte of its text, and each dimension.
ROW_BYTES, TEXT_BYTES, DIMENSION_BYTES = 700, 3, 4
CACHED_ROW_BYTES, CACHED_DIMENSION_BYTES = 150, 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Costs:
    """`sampled` is the number of documents that were examined, if that is not all. `seconds` needs an earlier run."""

    documents: int = 0
    pages_to_parse: int = 0
    chunks_to_encode: int = 0
    tokens_to_encode: int = 0
    llm_calls: int = 0
    size_change_bytes: int = 0
    seconds: float | None = 0
    sampled: int | None = None
    notes: tuple[str, ...] = ()


class _Stale(NamedTuple):
    size: int  # its chunks today
    id: int
    pages_to_parse: int


def costs_of(store: Store, library: LibraryRow, groups: Groups = None) -> Costs:
    """`library` holds the settings to try. Only the documents that the groups may read are counted."""
    count, every_chunk, files = 0, 0, dict[str, _Stale]()  # copies of one file share its work
    wanted = STAGES.inputs(library.settings, store.settings)
    for each in outdated(store, library.name, settings=library.settings):
        row = each.document
        if not (each.changed and row.summary):
            continue
        with store.transaction() as db:
            if groups is not None and not readable(db, [row.id], groups):
                continue
            is_parsed = artefacts.exists(db, STAGES.key("pages", row, wanted, [row.blob_sha]))
        count, every_chunk = count + 1, every_chunk + max(row.summary.chunks, 1)
        files[row.blob_sha] = _Stale(max(row.summary.chunks, 1), row.id, 0 if is_parsed else row.summary.pages)
    if not files:
        return Costs()
    to_parse = sum(each.pages_to_parse for each in files.values())
    sample = list(_sample(sorted(files.values()), PARSED_SAMPLE if to_parse > FEW_PAGES else SAMPLE))
    counter, totals = _Counter(store, library), dict[str, float]()
    for stale, weight in sample:
        for key, value in counter.count(stale.id).items():
            totals[key] = totals.get(key, 0) + weight * value
    found = Counter({key: round(value) for key, value in totals.items()})
    copies = every_chunk / sum(each.size for each in files.values())
    cached = found["encoded"] * (CACHED_ROW_BYTES + CACHED_DIMENSION_BYTES * counter.dimension)
    costs = Costs(
        documents=count,
        pages_to_parse=to_parse,
        chunks_to_encode=found["encoded"],
        tokens_to_encode=found["tokens"],
        llm_calls=found["llm_calls"],
        size_change_bytes=round(found["bytes"] * copies + cached),
        sampled=len(sample) if len(sample) < len(files) else None,
    )
    if costs.sampled:
        counter.notes.add(f"The counts are estimated from a sample of {costs.sampled} of the {count} documents.")
    seconds = _seconds(store, library, costs, found["sentences"], counter.notes)
    return replace(costs, seconds=seconds, notes=tuple(sorted(counter.notes)))


def _sample(stale: Sequence[_Stale], count: int) -> Iterator[tuple[_Stale, float]]:
    """Choose documents in proportion to their size, each with the number of its like that it stands for."""
    step = sum(each.size for each in stale) / count if len(stale) > count else 0
    passed = step / 2
    for each in stale:
        if each.size >= step:
            yield each, 1
        elif (passed := passed + each.size) >= step:
            passed -= step
            yield each, step / each.size


def _seconds(store: Store, library: LibraryRow, costs: Costs, sentences: int, notes: set[str]) -> float | None:
    model = library.settings.embedding_profile.model
    with store.transaction() as db:
        pace = paces.known(db)
    parts = {
        "indexed a document": (costs.documents, pace.get("document")),
        "parsed a page": (costs.pages_to_parse, pace.get("page")),
        f"encoded with {model}": (costs.chunks_to_encode + sentences, pace.get(f"chunk of {model}")),
        "asked the LLM": (costs.llm_calls, pace.get("llm_call")),
    }
    for deed in (deed for deed, (count, each) in parts.items() if count and each is None):
        notes.add(f"No recent run has {deed}, so the time leaves that out.")
    return None if "document" not in pace else round(sum(count * (each or 0) for count, each in parts.values()), 1)


class _Unsaved(Cache):
    def save(self, key: str, kind: str, value: Record) -> Cached[Record]:
        return Cached.new(value)


class _CountingLlm(Llm):
    """Gives each prompt a reply of its own, of a usual length."""

    prompts: set[str]

    def ask(self, system: str, user: str, **options: object) -> str:
        digest = hashlib.sha256(user.encode()).hexdigest()[:8]
        self.prompts.add(digest + hashlib.sha256(system.encode()).hexdigest()[:8])
        return f"{digest} {'this passage is about the subject of the document ' * 3}"[:REPLY_CHARACTERS]


@dataclass(slots=True)
class _Counter:
    """Runs the real stages up to `chunks`, with stand-ins for whatever would be paid for."""

    store: Store
    library: LibraryRow
    dimension: int = 0
    notes: set[str] = field(default_factory=set)
    _sentences: int = 0
    _seen: set[bytes] = field(default_factory=set)
    _prompts: set[str] = field(default_factory=set)

    def count(self, document_id: int) -> Counter[str]:
        profile = self.library.settings.embedding_profile
        with self.store.transaction() as db:
            rows = documents.by_ids(db, [document_id])
            active = generations.get(db, self.library.active_generation_id)
            old = [each.chunk for each in stored_chunks.load(db, self.library.active_generation_id, document_id)]
            known = vectors.dimension(db, profile_key(profile)) or profile.dimensions
        old_dimension = (active and active.dimension) or 0
        self.dimension = known or old_dimension
        if not known:
            self.notes.add("The size assumes that the new model's vectors are as long as today's.")
        counts: Counter[str] = Counter()
        encoder = dense_encoder(profile, self.store.settings, Revisions(self.store, may_pin=False))

        def encode(passages: Sequence[Passage], counted_as: str) -> dict[bytes, Vector]:
            by_key = {passage_key(passage): passage for passage in passages}
            with self.store.transaction() as db:
                cached = vectors.load(db, profile_key(profile), list(by_key))
            new = [passage for key, passage in by_key.items() if key not in cached and key not in self._seen]
            self._seen.update(by_key)
            texts = list({(passage.window or passage).text for passage in new})  # a window is read once
            counts.update({counted_as: len(new), "tokens": sum(encoder.count_tokens(texts)) if texts else 0})
            return cached

        def embed(texts: Sequence[str]) -> Vector:
            cached = encode([Passage(text) for text in texts], "sentences")
            if len(cached) == len(set(texts)):
                return np.array([cached[passage_key(Passage(text))] for text in texts])
            if not profile.base_url and self._sentences + len(texts) <= MOST_SENTENCES:
                self._sentences += len(texts)
                return vectors.as_stored(encoder.encode([Passage(text) for text in texts]))
            self.notes.add("The cuts depend on sentences' vectors, so they were estimated from their words.")
            return np.array(list(map(_by_words, texts)))

        asked = len(self._prompts)
        for row in rows:
            new = self._chunks(row, ChunkTools(encoder, embed))
            encode([chunk.passage for chunk in new], "encoded")
            counts["bytes"] = _bytes(new, self.dimension) - _bytes(old, old_dimension)
        counts["llm_calls"] = len(self._prompts) - asked
        if counts["llm_calls"]:
            self.notes.add(f"The tokens assume that each of the LLM's replies has {REPLY_CHARACTERS} characters.")
        return counts

    def _chunks(self, row: DocumentRow, tools: ChunkTools) -> Sequence[Chunk]:
        work = trial(self.store, self.library, row)
        work.cache = _Unsaved(self.store, row.blob_sha)
        if llm := _CountingLlm.from_settings(self.store.settings):
            llm.prompts = self._prompts
        try:
            work.output(pages)
        except IngestError as error:
            if error.code is ErrorCode.STORAGE_UNAVAILABLE:
                raise
            self.notes.add(f"Some documents would fail with {error.code}, and keep the chunks that they have.")
            return ()
        tools = replace(tools, llm=llm, contexts=StoredContexts(work.cache))
        cut = work.cached(chunks, Chunking, lambda: cut_pages(work, tools), lambda each: not each.provisional).value
        if cut.strategy != self.library.settings.chunk_strategy:
            self.notes.update(f"In some documents, {note.message}." for note in cut.notes)
        return cut.chunks


def _by_words(text: str) -> Vector:
    vector = np.full(STAND_IN_DIMENSIONS, 0.01, dtype=np.float32)
    for term in term_counts(text):
        vector[term % STAND_IN_DIMENSIONS] += 1
    return vector / np.float32(np.linalg.norm(vector))


def _bytes(found: Iterable[Chunk], dimension: int) -> int:
    """Postgres compresses a text as long as a parent's."""
    return sum(
        ROW_BYTES
        + TEXT_BYTES * len(chunk.indexed_text.encode())
        + DIMENSION_BYTES * dimension
        + (len(zlib.compress(chunk.parent_text.encode(), 1)) if chunk.parent_text else 0)
        for chunk in found
    )
