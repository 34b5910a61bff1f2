"""Each way of reading a library, through Python, HTTP, MCP and the command line, on a small and a large library.

The large one has ten times the documents, and a manual and a table of ten times the length.
"""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from benchmarks.harness import KP, Result, environment_of, kp, scratch_store
from benchmarks.reading import write_sheet
from benchmarks.service import served
from knowledge_pipeline.api.library import Library

DOCUMENTS = (15, 150)
SECTIONS_PER_DOCUMENT = 10  # of the manual, and rows of the table
ROUNDS = 3  # the quickest counts
SERVED_GOAL_SECONDS = 0.3
QUERY, SECTION, SUM = "When is the lease renewed?", "Pump 7", {"group_by": ["Supplier"], "sum": ["Price"]}
ACCEPT = {"Accept": "application/json, text/event-stream"}


class Feature(NamedTuple):
    """The same call in each interface that has it. A path with a body is a POST."""

    name: str
    command: list[str]
    http: tuple[str, Any] | None = None
    mcp: tuple[str, dict[str, Any]] | None = None
    python: Callable[[Library], object] | None = None


FEATURES = (
    Feature(
        "Search",
        ["search", QUERY],
        ("search", {"query": QUERY}),
        ("search", {"query": QUERY}),
        lambda library: library.search(QUERY),
    ),
    Feature(
        "Search per document",
        ["search", QUERY, "--per-document", "1"],
        ("search", {"query": QUERY, "per_document": 1}),
        ("search", {"query": QUERY, "per_document": 1}),
        lambda library: library.search(QUERY, per_document=1),
    ),
    Feature(
        "Documents of a folder",
        ["documents", "--folder", "team1"],
        ("documents?folder=team1", None),
        ("list_documents", {"folders": ["team1"]}),
        lambda library: library.documents(folders=["team1"]),
    ),
    Feature("Facets", ["facets"], ("facets", None), ("list_documents", {"facets": True}), Library.facets),
    Feature("Editions", ["editions"], ("editions", None), python=Library.editions),
    Feature(
        "Outline",
        ["outline", "manual.md"],
        ("documents/{manual}/outline", None),
        ("outline", {"document_name": "manual.md"}),
        lambda library: library.outline("manual.md"),
    ),
    Feature(
        "A section",
        ["markdown", "manual.md", "--section", SECTION],
        (f"documents/{{manual}}/markdown?section={SECTION}", None),
        ("read_markdown", {"document_name": "manual.md", "section": SECTION}),
        lambda library: library.markdown("manual.md", section=SECTION),
    ),
    Feature(
        "A sum by group",
        ["table", "stock.csv", "--group-by", "Supplier", "--sum", "Price"],
        ("documents/{stock}/tables/query", SUM),
        ("query_table", {"document_name": "stock.csv", **SUM}),
        lambda library: library.table("stock.csv", **SUM),
    ),
    Feature("Plan", ["plan", "chunk_size=300"], ("plan", {"chunk_size": 300})),
    Feature("Report", ["report"]),
    Feature("Evaluation by probes", ["eval"]),
)


def results(corpus: Path) -> Iterator[Result]:
    with scratch_store() as store:
        libraries = [Library(store, f"of{size}") for size in DOCUMENTS]
        for library, size in zip(libraries, DOCUMENTS, strict=True):
            kp(store, "ingest", _written(store.settings.data_dir / library.name, size), "-l", library.name)
        with served(environment_of(store), store.settings.data_dir) as (_, client):
            for feature in FEATURES:
                small, large = (_timed(feature, library, client, environment_of(store)) for library in libraries)
                figures = "; ".join(
                    f"{way} {small[way] * 1_000:,.0f} and {large[way] * 1_000:,.0f} ms" for way in small
                )
                is_met = max(large["HTTP"], large["MCP"]) <= SERVED_GOAL_SECONDS if feature.mcp else None
                yield Result(feature.name, figures, f"{SERVED_GOAL_SECONDS} s if served" * bool(feature.mcp), is_met)


def _timed(feature: Feature, library: Library, client: httpx.Client, environment: dict[str, str]) -> dict[str, float]:
    root, ways = f"/api/v1/kb/{library.name}", {}
    ids = {Path(document.name).stem: document.id for document in library.documents()}

    def call_route(path: str, body: Any) -> None:
        client.request("POST" if body else "GET", f"{root}/{path.format(**ids)}", json=body).raise_for_status()

    def call_tool(name: str, arguments: dict[str, Any]) -> None:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        if (result := client.post(f"{root}/mcp", json=call, headers=ACCEPT).json()["result"]).get("isError"):
            raise SystemExit(f"{name} failed: {result}")

    if feature.python:
        ways["Python"] = _least_seconds(partial(feature.python, library), ROUNDS)
    if feature.http:
        ways["HTTP"] = _least_seconds(partial(call_route, *feature.http), ROUNDS)
    if feature.mcp:
        ways["MCP"] = _least_seconds(partial(call_tool, *feature.mcp), ROUNDS)
    command = [KP, *feature.command, "-l", library.name]
    ways["command"] = _least_seconds(partial(subprocess.run, command, env=environment, check=True, capture_output=True))
    return ways


def _least_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _written(folder: Path, documents: int) -> Path:
    """Write leases in three editions each, a manual with links, and a table."""
    for number in range(documents):
        lease, year = number // 3, 2022 + number % 3
        file = folder / f"team{lease % 5}" / f"lease-{lease}-{year}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        terms = f"The lease of hall {lease} is renewed each May. Firm {lease} pays {year - 2000} euros a square metre."
        file.write_text(f"# Lease of hall {lease}\n\nIn force from 1 January {year}\n\n{terms}\n")
    length = documents * SECTIONS_PER_DOCUMENT
    sections = (f"## Pump {n}\n\nOrder its seals [here](https://example.org/{n}).\n\n" for n in range(length))
    (folder / "manual.md").write_text("".join(sections))
    write_sheet(folder / "stock.csv", length)
    return folder
