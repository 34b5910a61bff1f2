"""Tables, outlines, links and facets on small and large input, and the memory of a sum at the limit on cells."""

import json
import os
import resource
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
from pydantic_core import to_json

from benchmarks.harness import HERE, Result, scratch_store, timed
from knowledge_pipeline.document import Chunk, Contents, ParsedDocument
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import LibrarySettings, Limits

SMALL, LARGE = 2_000, 20_000  # rows, sections or links
DOCUMENTS = (200, 2_000)
COLUMNS = ("Item", "Kind", "Supplier", "Stock", "Price", "Due")
SETTINGS = LibrarySettings()
MOST_MEMORY = 1.5
MOST_GROWTH = 1.5  # times that of the input


def results(corpus: Path) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _growth(*(_on_files(folder, size) for size in (SMALL, LARGE)), SMALL)
        yield from _growth(*map(_on_library, DOCUMENTS), DOCUMENTS[0])
        yield _memory(folder)


def _growth(small: dict[str, float], large: dict[str, float], size: int) -> Iterator[Result]:
    for work in small:
        growth = large[work] / small[work]
        figures = f"{growth:.1f}× ({large[work] * 1000:,.0f} ms against {small[work] * 1000:,.0f} ms)"
        yield Result(work.format(f"{10 * size:,}") + f" against {size:,}", figures, "15×", growth <= 10 * MOST_GROWTH)


def _least_seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    seconds = []
    for _ in range(3):
        started = clock()
        work()
        seconds.append(clock() - started)
    return min(seconds)


def _on_files(folder: Path, size: int) -> dict[str, float]:
    from knowledge_pipeline.api.tables import tables_in
    from knowledge_pipeline.contents.structure import find_span, spans_of

    write_sheet(folder / "sheet.csv", size)
    sections = (f'<h2>Pump {n}</h2><p>Its manual is <a href="https://example.org/{n}">here</a>.' for n in range(size))
    (folder / "page.html").write_text("".join(sections))
    sheet, page = _parse(folder / "sheet.csv"), _parse(folder / "page.html")
    works: dict[str, Callable[[], object]] = {
        "Describing a table, {} rows": partial(tables_in, sheet),
        "A filtered sum by group, {} rows": partial(_sum, sheet),
        "An outline and a section, {} headings": lambda: find_span(page, spans_of(page, Contents()), "Pump 1999"),
        "Parsing a page, {} links": partial(_parse, folder / "page.html"),
    }
    return {name: _least_seconds(work) for name, work in works.items()}


def _on_library(size: int) -> dict[str, float]:
    from knowledge_pipeline.analysis.terms import term_counts
    from knowledge_pipeline.api.documents import documents_part
    from knowledge_pipeline.api.facets import list_facets
    from knowledge_pipeline.api.filters import filter_of
    from knowledge_pipeline.api.search import Question, search_library
    from knowledge_pipeline.ingest.versions.generations import generation_key
    from knowledge_pipeline.store.indexing import bulk
    from knowledge_pipeline.store.indexing.index import IndexEntry

    with scratch_store() as store:
        with store.transaction() as db:
            generation = bulk.create_library(db, "drive", SETTINGS, generation_key(SETTINGS), 2)
            for n in range(size):
                texts = (f"Contract {n} renews every {n % 9} years.", f"Lot {n} is delivered in May.")
                entries = [
                    IndexEntry(uuid4(), Chunk(t, 1, 1), b"", np.ones(2, np.float32), term_counts(t)) for t in texts
                ]
                bulk.add_document(db, generation, f"team{n % 20}/{n}.txt", entries, {"team": f"team{n % 20}"})
            db.execute("ANALYZE")
        keep, question = filter_of(["team=team3"]), Question(query="renews", mode="sparse", per_document=1)
        works: dict[str, Callable[[], object]] = {
            "Listing by a tag, {} documents": partial(documents_part, store, "drive", 0, 100, keep=keep),
            "Facets, {} documents": partial(list_facets, store, "drive"),
            "A search per document, {} documents": partial(search_library, store, "drive", question),
        }
        return {name: _least_seconds(work, time.perf_counter) for name, work in works.items()}


def _memory(folder: Path) -> Result:
    """Each is the peak of a process of its own. The sum loads the pages as the store keeps them."""
    rows = Limits().max_cells // len(COLUMNS) - 1
    write_sheet(folder / "sheet.csv", rows)
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    parsing, summing = (timed([sys.executable, "-m", __name__, step], environment, folder).said for step in STEPS)
    ratio = summing["mb"] / parsing["mb"]
    figures = f"{ratio:.2f}× ({summing['mb']:,} MB against {parsing['mb']:,} MB), in {summing['seconds']:.0f} s"
    return Result(f"Peak memory, summing {rows:,} rows against parsing", figures, "1.5×", ratio <= MOST_MEMORY)


def write_sheet(file: Path, rows: int) -> None:
    with file.open("w") as sheet:
        print(",".join(COLUMNS), file=sheet)
        for n in range(rows):
            cells = f'P{n},Kind {n % 7},Firm {n % 40},{n * 7 % 1999},"{n * 1.25:,.2f}",2024-03-{n % 28 + 1:02}'
            print(cells, file=sheet)


def _parse(file: Path) -> ParsedDocument:
    return parse_file(file.name, ParseRequest(file))


def _sum(parsed: ParsedDocument) -> object:
    from knowledge_pipeline.api.tables import TableQuery
    from knowledge_pipeline.chunking.whole_tables import whole_tables
    from knowledge_pipeline.tables.query import run
    from knowledge_pipeline.tables.sheet import Sheet

    query = TableQuery(where=["Kind!=Kind 3"], group_by=["Supplier"], sum=["Price"])
    return run(Sheet(whole_tables(parsed)[0], has_whole_header=True), query)


def _parse_step() -> int:
    parsed, peak = _parse(Path("sheet.csv")), _peak_mb()
    Path("pages").write_bytes(zlib.compress(to_json(parsed), 1))
    return peak


def _sum_step() -> int:
    from knowledge_pipeline.store.rows import adapter

    _sum(adapter(ParsedDocument).validate_json(zlib.decompress(Path("pages").read_bytes())))
    return _peak_mb()


def _peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)


STEPS = {"parse": _parse_step, "sum": _sum_step}

if __name__ == "__main__":
    print(json.dumps({"mb": STEPS[sys.argv[1]](), "seconds": time.process_time()}))
