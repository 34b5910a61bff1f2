"""Scores search on whole files: beside each leg alone, plain page BM25 and LlamaIndex, and reranked.

    python -m benchmarks.whole_files filings=filings.jsonl office=office.json --only legs

Each argument is a library in the store of KP_DATA_DIR and its question file, as `kp eval` takes them.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.harness import HERE
from knowledge_pipeline.evaluation.library import each_document, questions_for_library
from knowledge_pipeline.evaluation.page_bm25 import page_bm25
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.question_file import read_questions
from knowledge_pipeline.evaluation.questions import Question
from knowledge_pipeline.evaluation.runner import stored_index
from knowledge_pipeline.evaluation.scores import QuestionResult, Result, means, score_results
from knowledge_pipeline.inference import fastest_float
from knowledge_pipeline.ingest.queue.progress import ignore_progress
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import search
from knowledge_pipeline.settings import SearchSettings, load_settings
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.catalog.workspaces import Binding
from knowledge_pipeline.store.database import Store, open_store
from knowledge_pipeline.store.search.filters import Filter

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)

Row = tuple[str, list[str]]


@dataclass(frozen=True)
class Asked:
    """A library's questions. The queries keep their vectors from one search to the next."""

    store: Store
    library: LibraryRow
    questions: Sequence[Question]
    queries: dict[str, Query]

    def score(self, **settings: object) -> str:
        with stored_index(self.store, self.library.name) as target:
            target.queries = self.queries
            return _figure(target.ask(self.questions, SearchSettings(**settings), Reporter("", ignore_progress)))

    def baseline(self) -> str:
        return _figure(
            score_results(self.questions, page_bm25(each_document(self.store, self.library), self.questions))
        )


def default(sets: Sequence[Asked]) -> Iterator[Row]:
    yield "Default", [each.score() for each in sets]


def baseline(sets: Sequence[Asked]) -> Iterator[Row]:
    yield "Page BM25", [each.baseline() for each in sets]


def reranked(sets: Sequence[Asked]) -> Iterator[Row]:
    yield "With `--rerank`", [each.score(rerank=True) for each in sets]


def legs(sets: Sequence[Asked]) -> Iterator[Row]:
    for mode in ("sparse", "dense"):
        yield f"`--mode {mode}`", [each.score(mode=mode) for each in sets]


def relevance(sets: Sequence[Asked]) -> Iterator[Row]:
    """Ask each question of its whole library, and of all the library's other documents."""
    pairs = [np.array(list(_best_relevances(each))).T for each in sets]
    yield "AUC of `relevance`", [f"{np.mean(np.sign(held[:, None] - lacking) + 1) / 2:.3f}" for held, lacking in pairs]
    for least in THRESHOLDS:
        rates = [f"{np.mean(held < least):.0%}, {np.mean(lacking >= least):.0%}" for held, lacking in pairs]
        yield f"At {least}: answered but refused, unanswered but let through", rates


def peer(sets: Sequence[Asked]) -> Iterator[Row]:
    peers.install_llama_index()
    yield "LlamaIndex", [_peer_score(each) for each in sets]


def _peer_score(run: Asked) -> str:
    with run.store.transaction() as db:
        held = documents.current(db, run.library.id)
    with tempfile.TemporaryDirectory() as folder:
        for document in held:
            Path(folder, document.name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, document.name).write_bytes(run.store.blobs.read(document.blob_sha))
        asked = {
            "command": "retrieve",
            "files": [document.name for document in held],
            "model": run.library.settings.embedding_profile.model,
            "precision": fastest_float(),
            "questions": [
                [each.query, each.scope == "document" and next(iter(each.documents))] for each in run.questions
            ],
        }
        command = [peers.python_of(peers.LLAMA_INDEX), HERE / "peer.py"]
        said = subprocess.run(
            command, input=json.dumps(asked), cwd=folder, stdout=subprocess.PIPE, text=True, check=True
        )
    results = [
        [
            Result(name, range(page, page + 1), len(text), name in each.documents and each.is_answered_by(text))
            for name, page, text in hits
        ]
        for each, hits in zip(run.questions, json.loads(said.stdout.splitlines()[-1]), strict=True)
    ]
    return _figure(score_results(run.questions, results))


def _best_relevances(run: Asked) -> Iterator[list[float]]:
    with run.store.transaction() as db:
        names = [document.name for document in documents.current(db, run.library.id)]
    for question in run.questions:
        query = run.queries.setdefault(question.query, Query(question.query, run.store))
        filters = (Filter(), Filter(documents=[name for name in names if name not in question.documents]))
        answers = (search(run.store, [Binding(run.library.name)], query, SearchSettings(), keep) for keep in filters)
        yield [max((hit.relevance for hit in answer.hits), default=0.0) for answer in answers]


def _figure(outcomes: Sequence[QuestionResult]) -> str:
    scores = means(outcomes)
    if "page_recall_at_5" in scores:
        return f"{scores['page_recall_at_5']:.3f}"
    return f"{round(scores['answer_at_3'] * len(outcomes))} of {len(outcomes)}"


MEASURES: dict[str, Callable[[Sequence[Asked]], Iterator[Row]]] = {
    measure.__name__: measure for measure in (default, legs, baseline, relevance, reranked, peer)
}


def load(arguments: Sequence[str]) -> list[Asked]:
    store, sets = open_store(load_settings()), []
    for name, _, path in (argument.partition("=") for argument in arguments):
        with store.transaction() as db:
            library = libraries.get(db, name)
        questions = questions_for_library(store, library, read_questions(Path(path), store.settings)).questions
        sets.append(Asked(store, library, questions, {}))
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="LIBRARY=QUESTIONS")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    arguments = parser.parse_args()
    sets = load(arguments.sets)
    print(f"| | {' | '.join(each.library.name for each in sets)} |\n|---|{'---|' * len(sets)}", flush=True)
    for measure in arguments.only:
        for label, figures in MEASURES[measure](sets):
            print(f"| {label} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
