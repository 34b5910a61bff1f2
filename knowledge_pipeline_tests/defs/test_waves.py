"""Past `max_partitions`, settled documents give up their keys, and work goes in waves."""

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.admin.verify import verify
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.defs.sensors import documents
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline_tests.defs.ui import (
    check_results,
    evaluate,
    latest_metadata,
    partition_statuses,
    run_requested,
    tick,
)
from knowledge_pipeline_tests.installation import offer, prose, with_settings, write

LIMIT, COUNT = 8, 14
FILES = {f"{number:02}.md": prose(f"pump{number}", 1) for number in range(COUNT)}
KEYS = [f"default/{name}@v1" for name in FILES]
BAD = "default/bad.pdf@v1"


@pytest.fixture
def store(store, monkeypatch):
    limited = with_settings(monkeypatch, KP_MAX_PARTITIONS=LIMIT)
    yield limited
    limited.close()


def keys_in(instance):
    return instance.get_dynamic_partitions("documents")


def settle(instance):
    """Take turns with the sensors until they rest. Return the keys that ran, and the most that there were."""
    defs, ran, most = build_defs(), [], 0
    for _ in range(COUNT):
        results = run_requested(instance, defs=defs)
        made = (event for result in results for event in result.get_asset_materialization_events())
        ran += [event.partition for event in made if event.asset_key == dg.AssetKey("index")]
        before = keys_in(instance)
        most = max(most, len(before))
        evaluate(instance, "partitions_sensor", defs)
        if not results and keys_in(instance) == before:
            return ran, most
    pytest.fail("the sensors did not come to rest")


def test_an_import_and_a_backfill_go_in_waves_and_the_failed_and_recent_keep_their_keys(
    store, quick_library, instance, monkeypatch
):
    monkeypatch.setattr(documents, "SMALL_UPLOAD", 0)  # a small upload does not wait for room
    offer(store, {"bad.pdf": "%PDF-1.7\nbroken"} | FILES)
    ran, most = settle(instance)
    assert (ran, most) == (KEYS, LIMIT + 1)
    kept = keys_in(instance)
    assert {BAD, KEYS[-1]} <= set(kept)
    assert len(kept) < LIMIT
    assert partition_statuses(instance, "index") == (set(kept) - {BAD}, {BAD})
    assert set(latest_metadata(instance, "chunks")) == set(kept) - {BAD}, "a retired key takes its events with it"

    quick_library.configure(chunk_size=200)
    assert len(request_refresh(store, "default")) >= COUNT
    ran, most = settle(instance)
    assert (sorted(ran), most) == (KEYS, LIMIT + 1)
    assert library_info(store, "default").stale_strategy_docs == 0
    with waiting(store) as waiter:
        assert verify(waiter) == []


def test_a_command_makes_its_own_room_and_an_upload_never_waits_for_it(store, quick_library, instance, tmp_path):
    files = dict(list(FILES.items())[: LIMIT + 4])
    assert {result.status for result in quick_library.ingest(write(tmp_path / "in", files))} == {"ready"}
    assert len(keys_in(instance)) <= LIMIT
    assert KEYS[0] not in keys_in(instance)

    instance.add_dynamic_partitions("documents", KEYS[:LIMIT])
    offer(store, {"urgent.md": prose("valve")})
    [request] = tick(instance, "documents_sensor")
    assert request.tags.items() >= range_tags(["default/urgent.md@v1"]).items()


def test_a_stale_document_gets_its_key_back_and_all_do_once_they_fit_again(store, quick_library, instance):
    files = dict(list(FILES.items())[: LIMIT + 2])
    offer(store, files)
    settle(instance)
    assert KEYS[0] not in keys_in(instance)

    quick_library.configure(chunk_size=200)
    while run_requested(instance, "settings_sensor"):
        assert len(keys_in(instance)) <= LIMIT // 2
    assert check_results(instance, "chunks", "settings_current")[KEYS[0]] is False
    assert KEYS[0] in keys_in(instance)

    quick_library.backfill()
    for name in list(files)[-4:]:
        quick_library.delete(name)
    settle(instance)
    assert partition_statuses(instance, "index")[0] >= set(KEYS[: LIMIT - 2])
