"""Builds a library's report as pandas tables, for the page, the spreadsheet and Dagster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from knowledge_pipeline.document import SCANNED
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.ingest.versions.staleness import wanted_recipe
from knowledge_pipeline.parsing.characters import UNSPACED
from knowledge_pipeline.parsing.formats import find_format
from knowledge_pipeline.quality.checks import LONGEST_CHUNK, SHORTEST_CHUNK
from knowledge_pipeline.quality.pii import MASKS
from knowledge_pipeline.reports.editions import edition_tables
from knowledge_pipeline.reports.news import LibraryState, state_of
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store.catalog import libraries, listings, recipes
from knowledge_pipeline.store.catalog.documents import Recipe
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.queue import activity
from knowledge_pipeline.store.upkeep import report_counts

STATUSES = ["ready", "partial", "processing", "pending", "failed", "rejected"]
PII_KINDS = list(MASKS)
LENGTH_EDGES = [0, SHORTEST_CHUNK, 100, 200, 300, 400, 500, 750, 1_000, 2_000, LONGEST_CHUNK + 1, inf]
DAMAGED_TEXT = ("garbled", SCANNED)  # these are only warnings, but they harm a search more than a short chunk does
# These go from worst to best. A document's `concern` is the first that applies.
CONCERNS = ["failed", "rejected", "partial", "unread pages", "damaged text", "errors", "warnings", "stale", "none"]
BETWEEN_FINDINGS = " | "
INTEGERS = ["document_id", "version", "searchable_version", "bytes", "pages", "scan_pages", "unread_pages", "chunks"]
TEXTS = ["name", "status", "chunk_strategy", "cause", "error"]
COLUMNS = [
    *("name", "format", "status", "concern", "cause", "error", "errors", "warnings", "findings", "stale", "changed"),
    *("duplicate_of", "version", "searchable_version", "bytes", "pages", "scan_pages", "chunks", "chunk_strategy"),
    *(*PII_KINDS, "document_id", "unread_pages"),
]
Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class LibraryReport:
    """`documents` has a row per name, worst first. `length_statistics` is empty if there is no chunk."""

    library: str
    settings: LibrarySettings
    model: str  # the model of the active index
    made_at: datetime
    documents: pd.DataFrame
    formats: pd.DataFrame
    failures: pd.DataFrame
    findings: pd.DataFrame
    stale: pd.DataFrame
    duplicates: pd.DataFrame
    series: pd.DataFrame
    drafts: pd.DataFrame
    pii: pd.DataFrame
    chunk_lengths: pd.DataFrame
    length_statistics: dict[str, int]
    gaps: list[str]
    state: LibraryState
    whole: dict[str, int]  # the library's own totals, if the tables cover only a part of it

    @property
    def worst(self) -> pd.DataFrame:
        return self.documents[self.documents["concern"] != "none"]

    @property
    def totals(self) -> dict[str, int]:
        """Return counts that can be added up over libraries."""
        documents = self.documents
        totals = {
            "documents": int(documents["document_id"].count()),
            **{status: int(self.formats[status].sum()) for status in STATUSES},
            "stale": int(documents["stale"].sum()),
            "with_findings": int((documents["findings"] != "").sum()),
            "unread_pages": int(documents["unread_pages"].sum()),
            "duplicates": int(documents["duplicate_of"].count()),
            "series": len(self.series),
            "drafts_that_answer": len(self.drafts),
            "changed_figures": int(self.series["changed_figures"].sum()),
            "pii_values": int(self.pii["values"].sum()),
            "chunks": int(self.chunk_lengths["chunks"].sum()),
        }
        return (
            totals | self.whole | {"left_out": self.whole["documents"] - totals["documents"]} if self.whole else totals
        )


def build_report(store: Store, name: str, is_whole: bool = False) -> LibraryReport:
    with store.snapshot() as db:
        library = libraries.get(db, name)
        wanted = wanted_recipe(db, library, store.settings)
        scope = None if is_whole else _scope(db, library, wanted, store.settings)
        names = _names(report_counts.names(db, library, scope, wanted))
        identical = report_counts.identical_files(db, library, scope)
        duplicates = _duplicates(identical, report_counts.shared_chunks(db, library, scope))
        lengths = pd.DataFrame(
            report_counts.chunk_lengths(db, library, scope, UNSPACED, LONGEST_CHUNK),
            columns=["length", "is_too_long", "chunks"],
            dtype="int64",
        )
        whole = None if scope is None else listings.counts(db, library.id, None, wanted)
        index = generations.get(db, library.active_generation_id)
        gaps, state = search_gaps(db, name), state_of(db, library)
        series, drafts = edition_tables(db, library.id)
    exploded = names["findings"].explode().dropna()
    findings = pd.DataFrame(exploded.tolist(), exploded.index, ["check", "severity", "message"], dtype="str")
    documents = _documents(names, findings, duplicates)
    return LibraryReport(
        library=name,
        settings=library.settings,
        model=(index.profile if index else library.settings.embedding_profile).model,
        made_at=datetime.now(UTC),
        documents=documents,
        formats=_formats(documents),
        failures=_by_count(documents.groupby("cause").agg(documents=("name", "size"), example=("error", "first"))),
        findings=_findings(findings),
        stale=_by_count(names["changed"].explode().value_counts().sort_index().to_frame("documents")),
        duplicates=duplicates,
        series=series,
        drafts=drafts,
        pii=_pii(documents),
        chunk_lengths=_histogram(lengths),
        length_statistics=_statistics(lengths),
        gaps=gaps,
        state=state,
        whole={"documents": whole.documents, "stale": whole.stale, "chunks": index.row_count if index else 0}
        if whole
        else {},
    )


def _scope(db: Db, library: LibraryRow, wanted: Recipe, settings: Settings) -> report_counts.Scope:
    """Choose the names to report: all or, past `max_partitions`, the failed and some unfinished, stale and recent."""
    if activity.count_live(db, library.id) <= settings.max_partitions:
        return None
    ids = activity.unfinished_ids(db, library.id, settings.wave_size)
    ids += recipes.stale_ids(db, library.id, wanted, settings.wave_size)
    return report_counts.name_ids(db, ids + activity.latest_ids(db, library.id, settings.wave_size))


def worst_first(documents: pd.DataFrame) -> pd.DataFrame:
    return documents.sort_values(["concern", "errors", "warnings", "name"], ascending=[True, False, False, True])


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows as plain Python values, with None for what is missing."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(column): value for column, value in row.items()} for row in rows]


def _names(rows: Rows) -> pd.DataFrame:
    types = dict.fromkeys(INTEGERS, "Int64") | dict.fromkeys(TEXTS, "string")
    return pd.DataFrame(list(rows), columns=[*types, "findings", "pii", "changed"]).astype(types)


def _documents(names: pd.DataFrame, findings: pd.DataFrame, duplicates: pd.DataFrame) -> pd.DataFrame:
    def count(applies: "pd.Series[bool]") -> "pd.Series[int]":
        return applies.astype(int).groupby(level=0).sum().reindex(names.index, fill_value=0)

    documents = names.assign(
        format=[row.name if (row := find_format(name)) else "Other" for name in names["name"]],
        errors=count(findings["severity"] == "error"),
        warnings=count(findings["severity"] == "warning"),
        findings=[BETWEEN_FINDINGS.join(map("{severity}: {message}".format_map, row)) for row in names["findings"]],
        stale=names["changed"].astype(bool),
        changed=[", ".join(changed) for changed in names["changed"]],
        duplicate_of=names["name"].map(duplicates.groupby("name")["duplicate_of"].first()),
        **{kind: [counts.get(kind, 0) for counts in names["pii"]] for kind in PII_KINDS},
    )
    applies = [
        documents["cause"].notna() & (documents["status"] != "rejected"),
        documents["status"] == "rejected",
        documents["status"] == "partial",
        documents["unread_pages"].fillna(0),
        count(findings["check"].isin(DAMAGED_TEXT)),
        *(documents[column] for column in ("errors", "warnings", "stale")),
        np.ones(len(documents)),
    ]
    concerns = pd.Categorical.from_codes(np.array(applies, dtype=bool).argmax(axis=0), pd.Index(CONCERNS), ordered=True)
    return worst_first(documents.assign(concern=concerns)[COLUMNS])


def _formats(documents: pd.DataFrame) -> pd.DataFrame:
    counts = pd.crosstab(documents["format"], documents["status"]).reindex(columns=STATUSES, fill_value=0)
    return _by_count(counts.assign(documents=counts.sum(axis="columns")).rename_axis(index="format", columns=None))


def _findings(findings: pd.DataFrame) -> pd.DataFrame:
    once_each = findings.reset_index().drop_duplicates(["index", "check"]).rename(columns={"check": "finding"})
    return _by_count(once_each.groupby(["finding", "severity"]).size().to_frame("documents"))


def _duplicates(identical: Rows, shared: Rows) -> pd.DataFrame:
    rows = [
        *({**row, "kind": "identical file", "share": 1.0} for row in identical),
        *({**row, "kind": "shared chunks", "share": round(row["share"], 2)} for row in shared),
    ]
    table = pd.DataFrame(rows, columns=["name", "duplicate_of", "kind", "share"])
    return table.sort_values(["kind", "share", "name"], ascending=[True, False, True])


def _pii(documents: pd.DataFrame) -> pd.DataFrame:
    counts = documents[PII_KINDS].astype(int)
    return pd.DataFrame({"values": counts.sum(), "documents": (counts > 0).sum()}).reset_index(names="kind")


def _histogram(lengths: pd.DataFrame) -> pd.DataFrame:
    bins = pd.IntervalIndex.from_breaks(LENGTH_EDGES, closed="left")
    labels = [f"{low:,.0f}–{high - 1:,.0f}" if high < inf else f"over {low - 1:,.0f}" for low, high in bins.to_tuples()]
    # The check for a long chunk counts each character once, so only what it finds is in the last bin.
    length = lengths["length"].where(lengths["is_too_long"] > 0, lengths["length"].clip(upper=LONGEST_CHUNK))
    counts = lengths["chunks"].groupby(pd.cut(length, bins), observed=False).sum()
    return pd.DataFrame({"characters": labels, "chunks": counts.to_numpy()})


def _statistics(lengths: pd.DataFrame) -> dict[str, int]:
    if lengths.empty:
        return {}
    length, weights = lengths["length"].to_numpy(), lengths["chunks"].to_numpy()
    mean = np.average(length, weights=weights)
    values = {
        "shortest": length[0],
        "median": np.quantile(length, 0.5, weights=weights, method="inverted_cdf"),
        "mean": mean,
        "longest": length[-1],
        "deviation": np.sqrt(np.average((length - mean) ** 2, weights=weights)),
    }
    return {statistic: round(float(value)) for statistic, value in values.items()}


def _by_count(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.sort_values("documents", ascending=False, kind="stable").reset_index()
