"""How well editions are joined over a whole corpus, and what they add to an ingest and a search.

Two files count as editions if their names give one company and one form, as `3M_2018_10K.pdf` and `2023 Q1 AAPL.pdf`
do. An 8-K reports one event, so it has none. Copies are joined too but put in no order, and are counted apart.
"""

import random
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.harness import Result, scratch_store
from benchmarks.orchestration import LIBRARY, cost, cpu_seconds, directly, through_dagster
from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.editions import catalog
from knowledge_pipeline.editions.dating import dating_of
from knowledge_pipeline.editions.likeness import fingerprint_of
from knowledge_pipeline.editions.series import is_later
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.formats import find_format
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import LibrarySettings, Limits
from knowledge_pipeline.store.catalog import documents, editions, libraries
from knowledge_pipeline.store.catalog.documents import NewVersion
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.rows import scalar

SERIES = re.compile(r"\d{4} Q\d (\w+)\.pdf|(\w+?)_\d{4}(?:Q\d)?_(10K|10Q|EARNINGS)\.pdf")
LABELS = re.compile(r"README|SOURCES|/retrieval/|/parse-truth/.*(?<!\.pdf)$|/questions/[^/]*$")  # no documents
INGESTED = 200  # through Dagster and the model, for the cost of a whole document
QUESTIONS = 60
Parsed = tuple[str, ParsedDocument]


def joins(corpus: Path) -> Iterator[Result]:
    yield from joins_of(_parsed(corpus))


def joins_of(parsed: Iterable[Parsed]) -> Iterator[Result]:
    with scratch_store() as store:
        library = configure_library(store, LIBRARY, {})
        kinds = {name: SERIES.fullmatch(Path(name).name) for name in _place(store, parsed)}
        with store.transaction() as db:
            found = catalog.series_of(editions.listed(db, library.id, None), today()).values()
    pairs = [pair for series in found for pair in combinations(series.editions, 2)]
    ordered = {frozenset((a.name, b.name)) for a, b in pairs if is_later(a, b) or is_later(b, a)}
    named = [(name, kind.groups()) for name, kind in kinds.items() if kind]
    true = {frozenset((a, b)) for (a, one), (b, other) in combinations(named, 2) if one == other}
    precision, recall = len(ordered & true) / len(ordered), len(ordered & true) / len(true)
    wrong = "".join(f"; {' and '.join(pair)}" for pair in ordered - true)
    yield Result(f"Joins among {len(kinds)} files: precision", f"{precision:.3f}{wrong}", "0.98", precision >= 0.98)
    yield Result("Recall", f"{recall:.3f} of {len(true)} pairs")
    copies = (f"{a.name} and {b.name}" for a, b in pairs if frozenset((a.name, b.name)) not in ordered)
    yield Result("Joined in no order", "; ".join(copies))


def costs(corpus: Path, count: int = 10_000) -> Iterator[Result]:
    """The asset's part of the orchestration is taken as that of any other asset."""
    with scratch_store() as store:
        configure_library(store, LIBRARY, {"visual": False})
        with store.transaction() as db:
            server = psutil.Process(scalar(db.execute("SELECT pg_backend_pid()"))).parent()
        made, spent = list(_contracts(count)), {}
        for places in (False, True):
            started = cpu_seconds(server)
            _place(store, ((f"{places}/{name}", parsed) for name, parsed in made), places)
            spent[places] = (cpu_seconds(server) - started) / count
        texts = [
            "\n\n".join(block.text for block in parsed.blocks()).encode() for _, parsed in _contracts(3 * INGESTED, 1)
        ]
        cost(store, through_dagster, 1)  # loads the model
        direct = cost(store, directly, INGESTED, texts[:INGESTED])
        whole = cost(store, through_dagster, INGESTED, texts[-INGESTED:])
        parties = re.findall(r"(\w+) delivers", b"".join(texts[:QUESTIONS]).decode())
        yield search_cost(Library(store, LIBRARY), [f"How soon must {party} deliver?" for party in parties])
    added = spent[True] - spent[False] + (whole - direct) / len(STAGES.of_kind("text"))
    figures = f"{whole / (whole - added):.3f}× ({added * 1000:.1f} of {whole * 1000:.0f} CPU-ms a document)"
    yield Result(
        f"Dating and joining {count:,} contracts of one template", figures, "1.1×", whole <= 1.1 * (whole - added)
    )


def search_cost(library: Library, questions: Sequence[str]) -> Result:
    """Each question is searched as it is, and as if the catalog held no series."""

    def seconds(question: str) -> float:
        started = time.perf_counter()
        library.search(question)
        return time.perf_counter() - started

    rows = []
    for question in questions:
        seconds(question)  # reads its rows into memory
        with patch.object(editions, "around", return_value=[]):
            without = seconds(question)
        rows.append((without, seconds(question)))
    without, whole = np.median(rows, axis=0) * 1_000
    figures = f"{whole / without:.2f}× (p50 {whole:.0f} ms against {without:.0f})"
    return Result("Editions in a search", figures, "1.1×", whole <= 1.1 * without)


def _place(store: Store, parsed: Iterable[Parsed], places: bool = True) -> list[str]:
    """Add each document to the catalog with no index, and put it into its series."""
    names = []
    for name, document in parsed:
        with store.transaction() as db:
            library_id = libraries.get(db, LIBRARY).id
            documents.lock_blob(db, name, 0)
            name_id, _ = documents.lock_name(db, library_id, name)
            document_id = documents.add(db, NewVersion(library_id, name_id, name, 1, name, name, None))
            tasks.request(db, document_id, "text")
            documents.make_current(db, row := documents.get(db, document_id))
            if places:
                catalog.place(db, row, {}, dating_of(name, document), fingerprint_of(name, document))
        names.append(name)
    return names


def _parsed(corpus: Path) -> Iterator[Parsed]:
    for path in sorted(corpus.rglob("*")):
        if path.is_file() and find_format(path.name) and not LABELS.search(path.as_posix()):
            try:
                request = ParseRequest.for_library(path, Limits(), LibrarySettings(ocr=False))
                yield str(path.relative_to(corpus)), parse_isolated(path.name, request)
            except IngestError:
                continue


def _contracts(count: int, seed: int = 0) -> Iterator[Parsed]:
    """The hardest case: all have one title and nearly one text, and every tenth has an earlier edition."""
    chance = random.Random(seed)
    for number in range(count):
        party = "".join(random.Random(f"{seed} {number - (number % 10 == 1)}").choices("aeioulmnrst", k=8)).title()
        paragraphs = (
            f"This agreement is made on 3 May {2010 + number % 15} between the Depot and {party} Ltd.",
            f"{party} delivers the goods within {chance.randrange(5, 60)} days of each order, at its own risk. "
            "Goods that arrive damaged are sent back, and are replaced within a week.",
            f"Invoices are payable within {chance.randrange(14, 90)} days. The agreement renews for a year at a time, "
            f"unless the Depot or {party} gives notice in writing three months before it ends.",
        )
        blocks = (Block(BlockKind.HEADING, "Supply agreement", 1), *(Block(BlockKind.PARAGRAPH, p) for p in paragraphs))
        yield f"{number}.md", ParsedDocument((Page(1, blocks),))
