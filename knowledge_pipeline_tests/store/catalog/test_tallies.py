"""The running counts, and the listings and reports that rest on them."""

import random

import pytest

from knowledge_pipeline.api.documents import collect_garbage, documents_part
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.tokens import OPERATOR
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.reports.page import render_page
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline.store.catalog import listings
from knowledge_pipeline_tests.installation import kp_here, offer, prose, put, rows, with_settings, work_off
from knowledge_pipeline_tests.server.service import KB

NAMES = [f"{letter}.json" for letter in "abcde"]


@pytest.mark.parametrize("seed", range(2))
def test_after_any_history_the_counts_are_those_of_the_rows(store, quick_library, seed):
    dice = random.Random(seed)
    # The rows are then folded on the way.
    rows(store, "SELECT setval('kp.tallies_id_seq', 480), setval('kp.restricted_tallies_id_seq', 490)")

    def upload():
        sound = f'{{"note": "{"Reading of the pump. " * dice.randrange(1, 60)}"}}'
        readers = dice.choice([None, ("staff",), ("board",)])
        offer(store, {dice.choice(NAMES): dice.choice([sound, sound, f"{{broken {dice.random()}"])}, readers=readers)

    def delete():
        for document in quick_library.documents()[:1]:
            quick_library.delete(document.name, purge=dice.random() < 0.5)

    steps = [upload] * 5 + [lambda: work_off(store)] * 3 + [delete, lambda: request_refresh(store, "default")]
    steps += [lambda: quick_library.configure(chunk_size=dice.randrange(200, 900)), lambda: collect_garbage(store)]
    steps += [lambda: [quick_library.update(each.name, readers=["board"]) for each in quick_library.documents()[-1:]]]
    for step in dice.sample(steps * 3, 3 * len(steps)):
        step()
        for grant in (OPERATOR, OPERATOR.acting_for(["staff"])):
            for all_versions in (True, False):
                listed, total = documents_part(store, "default", 0, None, all_versions, grant=grant)
                assert total == len(listed)
            assert library_info(store, "default", grant).documents == len(listed)
        counted = """
            SELECT recipe, count(*) AS documents, sum((summary -> 'chunks')::integer) AS chunks
            FROM kp.documents WHERE is_current GROUP BY 1 ORDER BY 1
        """
        assert rows(store, "SELECT recipe, documents, chunks FROM kp.recipes ORDER BY 1") == rows(store, counted)
        readable = """
            SELECT coalesce(sum((summary -> 'chunks')::integer), 0) AS chunks, count(*) FILTER (
                WHERE recipe -> 'chunk_size' <> (SELECT settings -> 'chunk_size' FROM kp.libraries)
            ) AS stale FROM kp.documents WHERE is_current AND kp.may_read(readers, '{staff}')
        """
        info = library_info(store, "default", OPERATOR.acting_for(["staff"]))
        assert [{"chunks": info.chunks, "stale": info.stale_strategy_docs}] == rows(store, readable)
    assert rows(store, "SELECT FROM kp.tallies WHERE id < 500") == []
    assert rows(store, "SELECT FROM kp.restricted_tallies WHERE id < 500") == []


@pytest.mark.parametrize("most_candidates", [2, 100])
def test_any_part_of_a_name_finds_exactly_the_names_that_contain_it(store, monkeypatch, most_candidates):
    monkeypatch.setattr(listings, "MOST_CANDIDATES", most_candidates)
    names = ["HR/Leave 2030.md", "hr/休假制度.md", "hr/假休.md", "it/100%_up.md", "it/abcab.md", "it/bcabc.md"]
    offer(store, dict.fromkeys(names, "Text."))
    offer(store, {"hr/other library.md": "Text."}, "other")
    for part in ("hr/", "LEAVE 2", "休假", "假", "制度.m", "%_", "_", "v", "abcab", "cabc", ".md", "absent", "library"):
        listed, total = documents_part(store, "default", 0, None, name_part=part)
        wanted = {name for name in names if part.lower() in name.lower()}
        assert ({each.name for each in listed}, total) == (wanted, len(wanted)), part
    assert rows(store, "SELECT cardinality(kp.name_candidates(1, '制度', 100)) AS found") == [{"found": 1}]


def test_a_listing_begins_at_a_name_on_every_interface(service, quick_library):
    offer(service.store, dict.fromkeys(NAMES, "{}"))
    reply = service.reader().get(f"{KB}/documents", params={"start": "b", "offset": 1, "limit": 2})
    assert ([each["name"] for each in reply.json()], reply.headers["X-Total-Count"]) == (["c.json", "d.json"], "5")
    listed = kp_here("documents", "--start", "c.json", "--limit", 2, "--json")
    assert [each["name"] for each in listed.lines] == ["c.json", "d.json"]
    assert "2 of 5 are shown" in listed.stderr


def test_past_the_limit_a_report_covers_the_failed_and_recent_and_counts_the_rest(store, quick_library, monkeypatch):
    put(store, {"bad.json": "{broken"} | {f"{number}.md": prose(f"pump{number}") for number in range(9)})
    limited = with_settings(monkeypatch, KP_MAX_PARTITIONS=8)
    part, whole = build_report(limited, "default"), build_report(limited, "default", is_whole=True)
    limited.close()

    assert sorted(part.documents["name"]) == ["7.md", "8.md", "bad.json"]
    assert part.totals.items() >= {"documents": 10, "chunks": 27, "failed": 1, "left_out": 7}.items()
    assert "7 older documents" in render_page(part, "http://127.0.0.1")
    assert (len(whole.documents), "left_out" in whole.totals) == (10, False)
