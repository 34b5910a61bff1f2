"""Builds the report's tables of editions and drafts. They hold names, dates and counts, and no document's text."""

import pandas as pd

from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.editions.catalog import edition_of, series_of
from knowledge_pipeline.editions.figures import changed_figures
from knowledge_pipeline.editions.intent import Intent
from knowledge_pipeline.store.catalog import editions
from knowledge_pipeline.store.database import Db

MAX_SERIES_COMPARED = 500  # the latest come first; each comparison reads two documents
SERIES_COLUMNS = ["name", "document_id", "date", "editions", "drafts", "earlier", "changed_figures", "chunk_id"]


def edition_tables(db: Db, library_id: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each series with its edition in force, and the drafts that answer because no final edition does."""
    members = editions.listed(db, library_id, None)
    ids = {member.name_id: member.document_id for member in members}
    every = [series for series in series_of(members, today()).values() if series.is_ordered]
    rows = []
    for number, series in enumerate(sorted(every, key=lambda each: -ids[each.in_force[0].name_id])):
        current, earlier = series.in_force[0], next(iter(series.meant(Intent(is_previous=True))), None)
        row = [current.name, ids[current.name_id], str(current.dating.date or ""), len(series.editions)]
        row += [sum(each.dating.is_draft for each in series.editions), earlier and earlier.name]
        if earlier and number < MAX_SERIES_COMPARED and not current.dating.time:  # messages have no matching passages
            changed = changed_figures(*(editions.chunks_of(db, ids[each.name_id]) for each in (earlier, current)))
            row += [changed.figures, changed.first_chunk]
        rows.append(dict(zip(SERIES_COLUMNS, row, strict=False)))
    displaced = {each.name_id for series in every for each in series.editions if each not in series.in_force}
    drafts = [
        {"name": each.name, "document_id": ids[each.name_id], "date": str(each.dating.date or "")}
        for each in map(edition_of, members)
        if each.dating.is_draft and each.name_id not in displaced
    ]
    table = pd.DataFrame(rows, columns=SERIES_COLUMNS).astype({"changed_figures": "Int64"})
    ordered = table.sort_values(["changed_figures", "name"], ascending=[False, True])
    return ordered, pd.DataFrame(drafts, columns=["name", "document_id", "date"])
