"""Reads labelled questions, and retrieves their candidates once, so that a fit needs no database.

A set is a library with a question file, as `kp eval` takes it or with passages as `evidence`, or else a BEIR folder.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from knowledge_pipeline.evaluation.aside import corpus_aside
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.evaluation.library import questions_for_library
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.question_file import read_questions
from knowledge_pipeline.evaluation.scores import ANSWER_HITS, PAGES
from knowledge_pipeline.ingest.queue.progress import ignore_progress
from knowledge_pipeline.retrieval.candidates import Retrieved, index_of, retrieve
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.search import chunks
from knowledge_pipeline.store.search.citations import Citation
from knowledge_pipeline.store.search.filters import Filter

SHARED_LETTERS = 60  # in a row, by which a chunk is taken to show a passage of evidence
MOST_QUERIES = 240  # of a BEIR set, evenly spread
CERTAIN = 10
MOST_FILTERED = 1_000  # documents; a filter that lists more is slow
KEYWORD = re.compile(r"\b[a-z\d][a-z\d_]{4,}\b")
KEYWORD_QUERIES = 150


@dataclass(frozen=True, slots=True)
class Labelled:
    """A question is answered in full if the first `depth` different things that its hits cite meet each target.

    `cites` has those things for each candidate: its pages, its document or itself. `lacking` is the same search without
    the document that answers, where the library is then known to have no answer.
    """

    query: str
    found: Retrieved
    cites: Sequence[Sequence[Hashable]]
    targets: Sequence[set[Hashable]]
    depth: int
    is_graded: bool
    lacking: Retrieved | None


def of_library(store: Store, name: str, path: Path) -> Iterator[Labelled]:
    with store.transaction() as db:
        library = libraries.get(db, name)
        held = documents.current(db, library.id)
        rows = {row["id"]: row for document in held for row in chunks.chunk_rows(db, document.id)}
    ask = partial(_labelled, name, [document.name for document in held])

    def pages(chunk: str, citation: Citation | None) -> list[Hashable]:
        row = asdict(citation) if citation else rows[chunk]
        return [(row["document_name"], page) for page in range(row["page_from"], row["page_to"] + 1)]

    with store.snapshot() as db:
        if '"evidence"' in path.read_text(encoding="utf-8"):
            letters = {chunk: _letters(row["content"]) for chunk, row in rows.items()}
            for question in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
                targets = [_showing(each, rows, letters) for each in question["evidence"]]
                yield ask(db, Query(question["query"], store), set(), _itself, targets, question["depth"])
            return
        for each in questions_for_library(store, library, read_questions(path, store.settings)).questions:
            query, keep = Query(each.query, store), list(each.documents) * (each.scope == "document")
            if each.pages:
                targets = [{(name, page) for name in each.documents} for page in each.pages]
                yield ask(db, query, set(each.documents), pages, targets, PAGES, keep=keep)
            else:
                own = (row for row in rows.values() if row["document_name"] in each.documents)
                targets = [{row["id"] for row in own if each.is_answered_by(row["content"])}]
                yield ask(db, query, set(each.documents), _itself, targets, ANSWER_HITS, keep=keep)


def of_keywords(store: Store, name: str) -> Iterator[Labelled]:
    """People also type one to three rare words of a passage that they know, which no labelled set does."""
    draw = random.Random(0)
    with store.snapshot() as db:
        held = documents.current(db, libraries.get(db, name).id)
        own = [[row["id"] for row in chunks.chunk_rows(db, document.id)] for document in held]
        rows = [row for document in held for row in chunks.chunk_rows(db, document.id)]
        names, ask = {row["id"]: row["document_name"] for row in rows}, partial(_labelled, name, [d.name for d in held])
        words = {row["id"]: list(dict.fromkeys(KEYWORD.findall(row["content"].lower()))) for row in rows}
        counts = Counter(word for each in words.values() for word in each)
        for _ in range(KEYWORD_QUERIES):
            rare = [word for word in words[draw.choice(draw.choice(own))] if counts[word] <= ANSWER_HITS]
            if asked := draw.sample(rare, min(draw.randint(1, 3), len(rare))):
                target = {chunk for chunk, its in words.items() if set(asked) <= set(its)}
                holding = {names[chunk] for chunk in target}
                yield ask(db, Query(" ".join(asked), store), holding, _itself, [target], 1)


def of_folder(store: Store, folder: Path, queries_folder: Path | None) -> Iterator[Labelled]:
    """A set of a few long documents is scored by its spans, and any other by nDCG over documents."""
    found = read_beir(folder, queries_folder, store.settings)
    labelled = found.questions[:: max(len(found.questions) // MOST_QUERIES, 1)]
    with corpus_aside(store, found.corpus, LibrarySettings(), True, Reporter(folder.name, ignore_progress)) as target:
        held, names = documents.current(target.db, target.index.library.id), [each.id for each in found.corpus]
        owners = {row["id"]: each.name for each in held for row in chunks.chunk_rows(target.db, each.id)}
        ask = partial(_labelled, target.index.library.name, names, target.db)

        def document_of(chunk: str, citation: Citation | None) -> list[Hashable]:
            return [owners[chunk]]

        for each, query in zip(labelled, target.prepared(labelled, SearchSettings()), strict=True):
            answering = set(each.documents)
            if len(names) < CERTAIN:
                targets = [
                    {
                        chunk
                        for document in held
                        for chunk, spans in target.spans_in(document.id).items()
                        for shown in spans
                        if shown.document == span.document and shown.start < span.end and span.start < shown.end
                    }
                    for span in each.spans
                ]
                yield ask(query, answering, _itself, targets, PAGES)
            else:
                lacking = answering if len(names) < MOST_FILTERED else set()
                yield ask(query, lacking, document_of, [{name} for name in each.documents], CERTAIN, is_graded=True)


def _labelled(
    library: str,
    names: Sequence[str],
    db: Db,
    query: Query,
    answering: set[str],
    cites: Callable[[str, Citation | None], list[Hashable]],
    targets: Sequence[set[Hashable]],
    depth: int,
    keep: Sequence[str] = (),
    is_graded: bool = False,
) -> Labelled:
    def find(only: Sequence[str]) -> Retrieved:
        return retrieve(db, [index_of(db, library, Filter(documents=only))], query, SearchSettings(), CERTAIN)

    found = find(keep)
    lacking = find([name for name in names if name not in answering]) if answering and not keep else None
    cited = [cites(str(each.chunk.id), each.citation) for each in found.candidates]
    return Labelled(query.text, found, cited, targets, depth, is_graded, lacking)


def _showing(evidence: Mapping[str, str], rows: Mapping[str, Mapping], letters: Mapping[str, str]) -> set[Hashable]:
    wanted = _letters(evidence.get("text", ""))
    # A chunk that shares a whole run holds one of its halves, which is quicker to look for.
    runs = [wanted[start : start + SHARED_LETTERS] for start in range(max(len(wanted) - SHARED_LETTERS, 0) + 1)]
    halves = [wanted[start : start + SHARED_LETTERS // 2] for start in range(0, len(wanted) or 1, SHARED_LETTERS // 2)]
    own = (chunk for chunk, row in rows.items() if row["document_name"] == evidence["document"])
    near = (chunk for chunk in own if any(half in letters[chunk] for half in halves))
    return {chunk for chunk in near if any(run in letters[chunk] for run in runs)}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def _itself(chunk: str, *_: object) -> list[Hashable]:
    return [chunk]
