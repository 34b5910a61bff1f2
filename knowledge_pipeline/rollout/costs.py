"""Counts what a backfill under other settings would do, without saving anything or calling any endpoint."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from knowledge_pipeline.analysis.packed_terms import pack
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
from knowledge_pipeline.rollout import sizes
from knowledge_pipeline.rollout.duration import WorkUnits, seconds_of
from knowledge_pipeline.store.caches import artefacts, vectors
from knowledge_pipeline.store.caches.revisions import Revisions
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.catalog.readers import Groups, readable
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.indexing import generations, stored_chunks
from knowledge_pipeline.store.rows import Record

SAMPLE, PARSED_SAMPLE = 200, 20  # the second, smaller sample of documents is used if more than FEW_PAGES must be parsed
FEW_PAGES = 300
REPLY_CHARACTERS = 120  # an LLM's sentence of context is about this long
MAX_SENTENCES_ENCODED = 2_000  # for `semantic`, further sentences get stand-in vectors made from their words
STAND_IN_DIMENSIONS, STAND_IN_NOISE = 256, 2
# An endpoint's tokenizer is unknown. Most give a token to a word, to three digits, to a sign or to a Chinese character.
USUAL_TOKEN = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,3}|\S")


@dataclass(frozen=True, slots=True, kw_only=True)
class Costs:
    """A backfill's costs. `sampled` counts the documents examined, if not all. `seconds` needs an earlier run."""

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
    """Estimate the costs of the settings in `library`. Only the documents that the groups may read are counted."""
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
    dry_run, totals = _DryRun(store, library), dict[str, float]()
    for stale, weight in sample:
        for key, value in dry_run.count(stale.id).items():
            totals[key] = totals.get(key, 0) + weight * value
    found = Counter({key: round(value) for key, value in totals.items()})
    copies = every_chunk / sum(each.size for each in files.values())
    costs = Costs(
        documents=count,
        pages_to_parse=to_parse,
        chunks_to_encode=found["encoded"],
        tokens_to_encode=found["tokens"],
        llm_calls=found["llm_calls"],
        size_change_bytes=round(found["index_bytes"] * copies + found["cache_bytes"]),
        sampled=len(sample) if len(sample) < len(files) else None,
    )
    if costs.sampled:
        dry_run.notes.add(f"The counts are estimated from a sample of {costs.sampled} of the {count} documents.")
    # Paces are per chunk of today's length, and a shorter text or a sentence is encoded that much sooner.
    encoded = found["encoded_characters"] * found["old_chunks"] / max(found["old_characters"], 1)
    workload = WorkUnits(count, found["chunks"] * copies, to_parse, encoded, costs.llm_calls)
    seconds = seconds_of(store, library, workload, dry_run.notes)
    return replace(costs, seconds=seconds, notes=tuple(sorted(dry_run.notes)))


def _sample(stale: Sequence[_Stale], count: int) -> Iterator[tuple[_Stale, float]]:
    """Sample documents in proportion to their size. Yield each with its weight: how many it stands for."""
    step = sum(each.size for each in stale) / count if len(stale) > count else 0
    passed = step / 2
    for each in stale:
        if each.size >= step:
            yield each, 1
        elif (passed := passed + each.size) >= step:
            passed -= step
            yield each, step / each.size


@dataclass(frozen=True, slots=True)
class _CountingCache(Cache):
    """A cache that saves nothing, and counts the size of what it would have saved."""

    counts: Counter[str]

    def save(self, key: str, kind: str, value: Record) -> Cached[Record]:
        self.counts["cache_bytes"] += sizes.artefact_bytes(value)
        return Cached.new(value)


class _CountingLlm(Llm):
    """A stand-in that records each prompt, and gives it a distinct reply of a usual length."""

    prompts: set[str]

    def ask(self, system: str, user: str, **options: object) -> str:
        digest = hashlib.sha256(user.encode()).hexdigest()[:8]
        self.prompts.add(digest + hashlib.sha256(system.encode()).hexdigest()[:8])
        return f"{digest} {'this passage is about the subject of the document ' * 3}"[:REPLY_CHARACTERS]


@dataclass(slots=True)
class _DryRun:
    """Runs the real stages up to `chunks` and counts their work, with stand-ins for whatever would be paid for."""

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
            """Count the passages that no cache has, and return the vectors of the others."""
            by_key = {passage_key(passage): passage for passage in passages}
            with self.store.transaction() as db:
                cached = vectors.load(db, profile_key(profile), list(by_key))
            new = [passage for key, passage in by_key.items() if key not in cached and key not in self._seen]
            self._seen.update(by_key)
            texts = list({(passage.window or passage).text for passage in new})  # a window is read once
            counts[counted_as] += len(new)
            counts["tokens"] += sum(
                usual_tokens(texts) if profile.base_url or not texts else encoder.count_tokens(texts)
            )
            counts["encoded_characters"] += sum(map(len, texts))
            counts["cache_bytes"] += len(new) * sizes.vector_bytes(self.dimension)
            return cached

        def embed(texts: Sequence[str]) -> Vector:
            cached = encode([Passage(text) for text in texts], "sentences")
            if len(cached) == len(set(texts)):
                return np.array([cached[passage_key(Passage(text))] for text in texts])
            if not profile.base_url and self._sentences + len(texts) <= MAX_SENTENCES_ENCODED:
                self._sentences += len(texts)
                return vectors.as_stored(encoder.encode([Passage(text) for text in texts]))
            self.notes.add("The cuts depend on sentences' vectors, so they were estimated from their words.")
            return np.array(list(map(_stand_in_vector, texts)))

        asked = len(self._prompts)
        for row in rows:
            new = self._chunks(row, ChunkTools(encoder, embed), counts)
            if new is None:
                continue
            encode([chunk.passage for chunk in new], "encoded")
            counts["index_bytes"] = sizes.index_bytes(new, self.dimension) - sizes.index_bytes(old, old_dimension)
            texts, old_texts = ([chunk.indexed_text for chunk in each] for each in (new, old))
            if counts.pop("is_cut_anew") and texts != old_texts:
                counts["cache_bytes"] += sizes.artefact_bytes([pack(term_counts(text)) for text in texts])
            counts.update(chunks=len(new), old_chunks=len(old), old_characters=sum(map(len, old_texts)))
        counts["llm_calls"] = len(self._prompts) - asked
        if counts["llm_calls"]:
            self.notes.add(f"The tokens assume that each of the LLM's replies has {REPLY_CHARACTERS} characters.")
        return counts

    def _chunks(self, row: DocumentRow, tools: ChunkTools, counts: Counter[str]) -> Sequence[Chunk] | None:
        work = trial(self.store, self.library, row)
        work.cache = _CountingCache(self.store, row.blob_sha, counts)
        if llm := _CountingLlm.from_settings(self.store.settings):
            llm.prompts = self._prompts
        try:
            work.output(pages)
        except IngestError as error:
            if error.code is ErrorCode.STORAGE_UNAVAILABLE:
                raise
            self.notes.add(f"Some documents would fail with {error.code}, and keep the chunks that they have.")
            return None
        tools = replace(tools, llm=llm, contexts=StoredContexts(work.cache))
        found = work.cached(chunks, Chunking, lambda: cut_pages(work, tools), lambda each: not each.provisional)
        cut, counts["is_cut_anew"] = found.value, found.is_new
        if cut.strategy != self.library.settings.chunk_strategy:
            self.notes.update(f"In some documents, {note.message}." for note in cut.notes)
        return cut.chunks


def usual_tokens(texts: Sequence[str]) -> list[int]:
    return [len(USUAL_TOKEN.findall(text)) for text in texts]


def _stand_in_vector(text: str) -> Vector:
    """Imitate a model's vector with a mix of words and noise. Words alone give too few cuts, and noise too many."""
    words = np.full(STAND_IN_DIMENSIONS, 0.01)
    for term in term_counts(text):
        words[term % STAND_IN_DIMENSIONS] += 1
    noise = np.random.default_rng(zlib.crc32(text.encode())).normal(size=STAND_IN_DIMENSIONS)
    vector = words / np.linalg.norm(words) + STAND_IN_NOISE * noise / np.linalg.norm(noise)
    return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)
