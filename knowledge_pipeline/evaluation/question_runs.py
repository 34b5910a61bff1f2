"""Asks a file's questions of a library as it is, of scratch copies under other settings, and of the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.evaluation.library import all_documents, each_document
from knowledge_pipeline.evaluation.page_bm25 import page_bm25
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.question_file import Question, read_questions
from knowledge_pipeline.evaluation.question_scores import ANSWER_HITS, HITS, QuestionScore, Result, score_results
from knowledge_pipeline.evaluation.scratch import ScratchIndex, scratch_index
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import search
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.workspaces import Binding

BASELINE = "page_bm25"  # in place of a strategy's name


@dataclass(frozen=True, slots=True)
class QuestionRun:
    """A file's questions, with their documents named as the library names them."""

    store: Store
    library: LibraryRow
    questions: Sequence[Question]
    page_offsets: Mapping[str, int]
    notes: Sequence[str]

    @classmethod
    def of(cls, store: Store, library: LibraryRow, path: Path) -> "QuestionRun":
        given = read_questions(path, store.settings)
        with store.transaction() as db:
            rows = {row.name: row for row in documents.current(db, library.id)}
        names = _library_names({question.document for question in given}, list(rows))
        if not names:
            remedy = "ingest them, or choose their library with -l"
            raise NotFoundError(f"the library {library.name} has none of the documents that {path} names; {remedy}")
        questions = [each.model_copy(update={"document": names.get(each.document, each.document)}) for each in given]
        offsets = {name: row.page_offset for name, row in rows.items()}
        return cls(store, library, questions, offsets, list(_unreachable(questions, rows)))

    def live(
        self, searches: Sequence[SearchSettings], report: Reporter, queries: Sequence[Query] = ()
    ) -> Iterator[QuestionScore]:
        """Score the library's own index, through the search that users get. `queries` may be encoded already."""
        queries = queries or [Query(question.query, self.store) for question in self.questions]
        for settings in searches:
            find = partial(self._search_live, queries, settings)
            yield self._score(self.library.settings, settings, find, report)

    def rechunked(
        self, settings: LibrarySettings, searches: Sequence[SearchSettings], report: Reporter
    ) -> Iterator[QuestionScore]:
        """Score a scratch index of the library's documents under other settings."""
        texts = [question.query for question in self.questions]
        found = all_documents(self.store, self.library)
        with scratch_index(self.store, found, texts, settings, searches, report) as index:
            for each in searches:
                yield self._score(settings, each, partial(self._search_scratch, index, each), report, index.notes)

    def baseline(self) -> QuestionScore:
        results = page_bm25(each_document(self.store, self.library), self.questions)
        return score_results(self.questions, results, strategy=BASELINE, mode="sparse", notes=self.notes)

    def _score(
        self,
        library: LibrarySettings,
        settings: SearchSettings,
        find: Callable[[int], list[Result]],
        report: Reporter,
        notes: Sequence[str] = (),
    ) -> QuestionScore:
        results = []
        for number in range(len(self.questions)):
            results.append(find(number))
            report(f"{settings.mode} search", number + 1, len(self.questions))
        return score_results(
            self.questions,
            results,
            strategy=library.chunk_strategy,
            mode=settings.mode,
            fusion=settings.fusion if settings.mode == "hybrid" else None,
            notes=(*self.notes, *notes),
        )

    def _search_live(self, queries: Sequence[Query], settings: SearchSettings, number: int) -> list[Result]:
        question = self.questions[number]
        settings = settings.changed({"top_k": self._depth(question)})
        results = []
        for hit in search(self.store, [Binding(self.library.name)], queries[number], settings, _keep(question)).hits:
            offset = self.page_offsets.get(hit.document_name, 0)  # a hit cites printed pages
            pages = range(hit.page_from + offset, hit.page_to + offset + 1)
            results.append(_result(question, hit.document_name, pages, hit.content))
        return results

    def _search_scratch(self, index: ScratchIndex, settings: SearchSettings, number: int) -> list[Result]:
        question = self.questions[number]
        return [
            _result(question, hit.document.id, range(hit.chunk.page_from, hit.chunk.page_to + 1), hit.chunk.content)
            for hit in index.find(number, settings, self._depth(question), _keep(question))
        ]

    def _depth(self, question: Question) -> int:
        return min(HITS if question.pages else ANSWER_HITS, self.store.settings.max_top_k)


def _keep(question: Question) -> Filter:
    return Filter(documents=(question.document,) if question.scope == "document" else ())


def _result(question: Question, document: str, pages: range, text: str) -> Result:
    return Result(document, pages, len(text), document == question.document and question.is_answered_by(text))


def _library_names(given: set[str], names: Sequence[str]) -> dict[str, str]:
    """Map each given name to a document. Case may differ, and either name may have folders that the other lacks."""
    exact, by_file = set(names), defaultdict(list)
    for name in names:
        by_file[_parts(name)[-1]].append(name)
    found = {}
    for name in sorted(given):
        parts = _parts(name)
        matches = [name] if name in exact else [n for n in by_file[parts[-1]] if _end_alike(parts, _parts(n))]
        if len(matches) > 1:
            raise UsageError(f"the questions' {name} could be {matches[0]} or {matches[1]}; give its full name")
        if matches:
            found[name] = matches[0]
    return found


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/").casefold()).parts or ("",)


def _end_alike(a: Sequence[str], b: Sequence[str]) -> bool:
    return all(x == y for x, y in zip(reversed(a), reversed(b), strict=False))


def _unreachable(questions: Sequence[Question], rows: Mapping[str, DocumentRow]) -> Iterator[str]:
    """Yield a note for each label that no search can meet."""
    for name in dict.fromkeys(question.document for question in questions if question.document not in rows):
        yield f"{name} is not searchable in this library, so its questions count as missed"
    for number, question in enumerate(questions, 1):
        summary = rows[question.document].summary if question.document in rows else None
        if summary and max(question.pages, default=0) > summary.pages:
            yield f"question {number} names page {max(question.pages)}, but its document ends at page {summary.pages}"
