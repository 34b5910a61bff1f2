"""Asks questions of an index, through the search that users get."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.dense import passage_key, profile_key
from knowledge_pipeline.embedding.unrelated import unrelated_passages
from knowledge_pipeline.evaluation import metrics
from knowledge_pipeline.evaluation.library import each_document
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.questions import Document, Question, Span
from knowledge_pipeline.evaluation.scores import QuestionResult, Result, ranking_of, score_results
from knowledge_pipeline.evaluation.spans import shown_spans
from knowledge_pipeline.ingest.stages.encoding import encode_passages, encoder_of
from knowledge_pipeline.retrieval.candidates import LibraryIndex, index_of, prepare
from knowledge_pipeline.retrieval.precedence import ANSWERS
from knowledge_pipeline.retrieval.query import Query, Space
from knowledge_pipeline.retrieval.search import Hit, final_hits, shortlist
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.caches import vectors
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations, stored_chunks
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.search.filters import Filter

DEPTHS = (10, 100, 1_000)  # hits asked for, until they come from enough documents
PAGE_DEPTH = 40  # hits asked for, so that they cite enough different pages


@dataclass(slots=True)
class Target:
    """An index to evaluate. `fallbacks` counts, by reason, the documents on which its strategy did not run.

    `queries` keep their vectors from one search to the next. `corpus` has the documents of a labelled set.
    """

    store: Store
    db: Db
    index: LibraryIndex
    fallbacks: Mapping[str, int] = field(default_factory=dict)
    corpus: Mapping[str, Document] = field(default_factory=dict)
    queries: dict[str, Query] = field(default_factory=dict)
    _rows: dict[int, DocumentRow] = field(default_factory=dict)
    _spans: dict[int, dict[str, tuple[Span, ...]]] = field(default_factory=dict)

    def ask(self, questions: Sequence[Question], search: SearchSettings, report: Reporter) -> list[QuestionResult]:
        results = []
        for question, query in zip(questions, self.prepared(questions, search), strict=True):
            results.append(self._results(question, query, search))
            report(f"{search.mode} search", len(results), len(questions))
        return score_results(questions, results)

    def prepared(self, questions: Sequence[Question], search: SearchSettings) -> list[Query]:
        """Encode all queries at once. A failing model raises here, whereas a hybrid search would go on without it."""
        texts = [question.query[: self.store.settings.max_query_length] for question in questions]
        queries = [self.queries.setdefault(text, Query(text, self.store)) for text in texts]
        if self.index.generation and search.mode != "sparse":
            self._encode(queries, self.index.space(self.index.generation))
        for query in queries if self.index.visual_models else ():
            prepare(query, [self.index], search.mode)
        return queries

    def spans_in(self, document_id: int) -> dict[str, tuple[Span, ...]]:
        """Return the spans that each of a document's chunks shows."""
        if document_id not in self._spans and self.index.generation:
            library, name = self.index.library, self._row(document_id).name
            document = self.corpus.get(name) or next(each_document(self.store, library, [document_id]))
            stored = stored_chunks.load(self.db, self.index.generation.id, document_id)
            shown = shown_spans(document, [each.chunk for each in stored], library.settings.chunk_overlap)
            self._spans[document_id] = {str(each.id): spans for each, spans in zip(stored, shown, strict=True)}
        return self._spans.get(document_id, {})

    def _results(self, question: Question, query: Query, search: SearchSettings) -> list[Result]:
        """Search ever deeper until more hits could change no score. A deeper search only adds hits at the end."""
        keep = Filter(documents=tuple(question.documents) if question.scope == "document" else ())
        results: dict[str, Result] = {}
        for depth in [PAGE_DEPTH] if question.pages else DEPTHS[:1] if question.answer else DEPTHS:
            settings = search.changed({"top_k": depth})
            found = shortlist(self.db, [replace(self.index, filter=keep)], query, settings)
            hits = final_hits(found, query, settings, self.store.settings)
            results |= {hit.chunk_id: self._result(question, hit) for hit in hits if hit.chunk_id not in results}
            ranking = ranking_of(results.values())
            if len(hits) < depth or len(ranking) >= metrics.DOCUMENTS or question.documents.keys() <= set(ranking):
                break
        return list(results.values())

    def _result(self, question: Question, hit: Hit) -> Result:
        offset, copies = self._row(hit.document_id).page_offset, tuple(each.document_name for each in hit.copies)
        is_own = hit.document_name in question.documents
        may_answer = is_own or question.is_probe  # a later edition with the same words may rightly win
        return Result(
            hit.document_name,
            range(hit.page_from + offset, hit.page_to + offset + 1),  # a hit cites printed pages
            len(hit.content),
            may_answer and any(map(question.is_answered_by, (hit.content, hit.parent_text or ""))),
            len(hit.parent_text or ""),
            copies,
            self.spans_in(hit.document_id).get(hit.chunk_id, ()) if is_own and question.spans else (),
            hit.relevance >= ANSWERS,
        )

    def _row(self, document_id: int) -> DocumentRow:
        if document_id not in self._rows:
            self._rows[document_id] = documents.get(self.db, document_id)
        return self._rows[document_id]

    def _encode(self, queries: Sequence[Query], space: Space) -> None:
        """Encode queries. Only a labelled set's are cached, since a library's must show what its model gives now."""
        (profile, late), store = space, self.store
        # No chunk holds a NUL, so no chunk's vector has one of these keys.
        keys = {
            passage_key(Passage(f"\0{profile.query_prompt!r} {late} {query.text}")): query.text
            for query in queries
            if (space, query.text) not in query.vectors
        }
        known = vectors.load(self.db, profile_key(profile), list(keys)) if self.corpus else {}
        if missing := [key for key in keys if key not in known]:
            encoder = encoder_of(store, profile)
            encoded = encoder.encode_queries([keys[key] for key in missing], late=late and encoder.supports_late)
            known |= zip(missing, vectors.as_stored(encoded), strict=True)
            with store.transaction() as db:
                vectors.save(db, profile_key(profile), None, {key: known[key] for key in missing if self.corpus})
        by_text = {text: known[key] for key, text in keys.items()}
        for query in (query for query in queries if query.text in by_text):
            query.vectors[space, query.text] = by_text[query.text]
        if self.corpus:
            passages = unrelated_passages(late and not profile.base_url)
            unrelated = np.array(encode_passages(store, profile, passages, None, lambda *progress: None).vectors)
            for query in queries:
                query.unrelated[space] = unrelated


@contextmanager
def stored_index(store: Store, library: str, generation: Generation | None = None) -> Iterator[Target]:
    """Open a snapshot of the library's active index, or of another of its generations."""
    with store.snapshot() as db:
        found = index_of(db, library, Filter())
        if generation := generation or found.generation:
            is_there = generations.hold(db, generation) and generation.row_count > 0
            found = replace(found, generation=generation if is_there else None)
        yield Target(store, db, found)
