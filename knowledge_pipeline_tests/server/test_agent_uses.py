"""An agent's operations where they meet other parts: editions, a real MCP process, and a Dagster run."""

import os

import dagster as dg
import pandas as pd
import pytest
from mcp import StdioServerParameters

from knowledge_pipeline import build_defs, document_partitions
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.defs.ui import run_requested
from knowledge_pipeline_tests.installation import KP, offer, put
from knowledge_pipeline_tests.server.service import KB
from knowledge_pipeline_tests.server.test_mcp import results

pytestmark = pytest.mark.slow


def price_list(year, rows=3):
    lines = "".join(f"| Valve {n} | {year - 2000 + n}.50 |\n" for n in range(rows))
    order = f"Order with [this form](https://example.org/{year})."
    return f"# Price list {year}\n\n{order}\n\n## Valves\n\n| Item | Price |\n|-|-|\n{lines}"


def test_no_count_note_or_filter_shows_a_hidden_document_that_a_tag_names(service, quick_library):
    put(service.store, {"merger.md": "The depots merge."}, readers=["board"])
    put(service.store, {"notice.md": "The charge is waived."}, metadata={"amends": "merger.md", "team": "hr"})
    client = service.reader()
    assert "merger" in repr(quick_library.facets())
    assert ("team" in (counted := client.get(f"{KB}/facets").text), "merger" in counted) == (True, False)
    for where, count in (("amends=merger.md", 0), ("amends=other.md", 0), ("amends!=merger.md", 1)):
        found = client.post(f"{KB}/search", json={"query": "charge", "where": [where]})
        listed = client.get(f"{KB}/documents", params={"where": where})
        assert "merger" not in f"{found.text} {found.headers} {listed.text} {listed.headers}"
        assert (found.text.count("is waived"), len(listed.json())) == (count, count)
    assert len(quick_library.documents(where={"amends": "merger.md"})) == 1


def test_a_table_of_a_superseded_edition_says_so(store, quick_library):
    put(store, {f"Price list {year}.md": price_list(year) for year in (2023, 2025)})
    calls = (("query_table", {"document_name": f"Price list {year}.md", "sum": ["Price"]}) for year in (2023, 2025))
    old, new = (each.content[0].text for each in results(build_server(store, "default"), *calls)[1])
    assert ("| 73.5 |" in old, "superseded by Price list 2025.md" in old, "superseded" in new) == (True, True, False)
    put(store, {"Price list 2026.md": price_list(2026)}, readers=["board"])
    assert quick_library.table("Price list 2025.md", sum="Price", groups=["staff"]).superseded_by is None
    assert quick_library.table("Price list 2025.md", sum="Price").superseded_by == "Price list 2026.md"


def test_every_operation_answers_over_stdio_and_parts_hold_each_row_once(store, quick_library):
    put(store, {"价目.md": price_list(2025, 1_500)}, metadata={"team": "sales"})
    named = {"document_name": "价目.md"}
    _, (hits, outline, table, facets, section) = results(
        StdioServerParameters(command=KP, args=["mcp", "-l", "default"], env=dict(os.environ)),
        ("search", {"query": "order form", "mode": "sparse", "per_document": 1}),
        ("outline", named),
        ("query_table", named | {"where": ["Price<27"], "sum": ["Price"]}),
        ("list_documents", {"facets": True}),
        ("read_markdown", named | {"section": "Valves"}),
    )
    assert "<https://example.org/2025>" in hits.content[0].text
    assert "1500 rows" in outline.content[0].text
    assert table.structured_content["rows"] == [{"sum(Price)": 52, "count": 2}]
    assert "sales (1)" in facets.content[0].text
    parts = [section.structured_content]
    while offset := parts[-1]["next_offset"]:
        call = "read_markdown", named | {"section": "Valves", "offset": offset}
        parts.append(results(build_server(store, "default"), call)[1][0].structured_content)
    assert len(parts) > 1
    assert all("| Item | Price |" in part["markdown"] for part in parts)
    rows = [line for part in parts for line in part["markdown"].splitlines() if line.startswith("| Valve")]
    assert rows == price_list(2025, 1_500).splitlines()[-1_500:]


def test_an_asset_gets_the_tables_of_each_document_as_data_frames(store, quick_library, instance):
    ins, partitions = {"tables": dg.AssetIn(["kb", "pages"])}, document_partitions("kb")

    @dg.asset(ins=ins, partitions_def=partitions)
    def one(tables: list[pd.DataFrame]):
        return [float(frame["Price"].sum()) for frame in tables]

    @dg.asset(ins=ins)
    def every(tables: dict[str, list[pd.DataFrame]]):
        return {key: [frame.attrs["rows"] for frame in frames] for key, frames in tables.items()}

    defs = dg.Definitions.merge(build_defs("kb"), dg.Definitions([one, every]))
    offer(store, {"a.md": price_list(2025), "b.txt": "No table."})
    run_requested(instance, "kb_documents_sensor", defs)

    def value(asset, **more):
        job = defs.resolve_implicit_global_asset_job_def()
        return job.execute_in_process(instance=instance, asset_selection=[asset.key], **more).asset_value(asset.key)

    assert value(one, partition_key="default/a.md@v1") == [79.5]
    assert value(every) == {"default/a.md@v1": [3], "default/b.txt@v1": []}
