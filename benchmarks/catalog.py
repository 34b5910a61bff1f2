"""A million documents against 10,000, and what Dagster would cost if each of the million kept its key.

The documents are copies of one real document's rows in the catalog and the event log. They have no chunks.
"""

import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from unittest import mock

import dagster as dg
import psycopg

from benchmarks.harness import HERE, Result, environment_of, kp, scratch_store
from benchmarks.service import TOPICS, served, upload_seconds
from benchmarks.ui import PARTITIONS, load_times
from knowledge_pipeline import build_defs
from knowledge_pipeline.api.documents import documents_part
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.tokens import OPERATOR
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import raise_watermark
from knowledge_pipeline.hosting.instance import open_instance
from knowledge_pipeline.ingest.intake.sources.local import QUIET_SECONDS
from knowledge_pipeline.ingest.intake.sources.source import add_source, followed_source, sweep_sources
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline.store.queue import activity

SMALL, LARGE = 10_000, 1_000_000
KEY_COUNTS = (10_000, 100_000, 1_000_000)
REAL = "default/cold-room.md@v1"
SENSORS = ("documents_sensor", "settings_sensor", "partitions_sensor")
SLACK = 100  # documents short of the moment at which a wave is retired, when the keys are at their most
REPEATS, QUICK_REPEATS = 3, 9
SWEPT_FILES = 100_000
COPY_SEEN_FILES = "COPY kp.seen_files (library_id, origin, name, signature, sha) FROM STDIN"
COPY_DOCUMENTS = """
    WITH named AS (
        INSERT INTO kp.names (library_id, name, last_version)
        SELECT library_id, 'archive/' || to_char(n, 'FM0000000') || '.md', 1
        FROM kp.documents, generate_series(1, %(count)s) n RETURNING *
    ), copied AS (
        INSERT INTO kp.documents (
            library_id, name_id, name, version, partition_key, blob_sha, source, metadata, is_current, published_at,
            summary, recipe, readers
        ) SELECT d.library_id, n.id, n.name, 1, 'default/' || n.name || '@v1', blob_sha, source, metadata, true,
            published_at, summary, recipe,
            CASE WHEN n.id %% 2 = 0 AND %(groups)s > 0 THEN ARRAY['group ' || n.id / 2 %% greatest(%(groups)s, 1)] END
        FROM kp.documents d, named n ORDER BY n.id RETURNING id
    )
    INSERT INTO kp.tasks (document_id, library_id, kind, state, attempt, reports, since)
    SELECT id, library_id, kind, state, attempt, reports, now() FROM kp.tasks, copied
"""
COPY_EVENTS = """
    WITH copied AS (
        INSERT INTO event_logs (run_id, event, dagster_event_type, timestamp, step_key, asset_key, partition)
        SELECT run_id, replace(event, partition, key), dagster_event_type, timestamp, step_key, asset_key, key
        FROM event_logs, unnest(%(keys)s::text[]) key WHERE partition = %(real)s ORDER BY key, id RETURNING *
    )
    INSERT INTO asset_event_tags (event_id, asset_key, key, value, event_timestamp)
    SELECT c.id, asset_key, key, value, event_timestamp FROM copied c JOIN asset_event_tags USING (asset_key)
    WHERE dagster_event_type = 'ASSET_MATERIALIZATION'
"""
ADD_KEYS = """
    INSERT INTO dynamic_partitions (partitions_def_name, partition)
    SELECT 'documents', 'default/archive/' || to_char(n, 'FM0000000') || '.md@v1' FROM generate_series(%s::int, %s) n
"""


def results(corpus: Path) -> Iterator[Result]:
    yield from _ratios(dict(_times(SMALL)), dict(_times(LARGE)))


def _ratios(small: dict[str, float], large: dict[str, float]) -> Iterator[Result]:
    for work, seconds in large.items():
        ratio = seconds / small[work]
        yield Result(work, f"{ratio:.2f}× ({seconds:.3g} s against {small[work]:.3g})", "2×", ratio <= 2)


def listings(corpus: Path) -> Iterator[Result]:
    """Half of the documents have one of 50 groups as their reader, and the caller is in one of those."""
    caller, times = OPERATOR.acting_for(["group 1"]), {}
    for count in (SMALL, LARGE):
        with scratch_store() as store:
            kp(store, "ingest", HERE.parent / "samples" / "cold-room.md")
            _copy_documents(store, count, groups=50)
            page = partial(documents_part, store, "default", 0, 100)
            works = {
                "A listing by a part that one name has": partial(page, name_part="0007919"),
                "A listing by a part that 100 names have": partial(page, name_part="ive/00079"),
                "A listing by a part that no name has": partial(page, name_part="budget"),
                "A listing by a part that every name has": partial(page, name_part="archive"),
                "A page and its total, with hidden documents": partial(page, grant=caller),
                "A library's counts, with hidden documents": partial(library_info, store, "default", caller),
            }
            times[count] = {name: _seconds(work, QUICK_REPEATS) for name, work in works.items()}
    yield from _ratios(times[SMALL], times[LARGE])


def sweep(corpus: Path) -> Iterator[Result]:
    """The files are empty, and are recorded as admitted without being read."""
    for per_folder in (20, SWEPT_FILES):
        with scratch_store() as store, tempfile.TemporaryDirectory() as folder:
            for number in range(SWEPT_FILES):
                (file := Path(folder, f"{number // per_folder:05}", f"report {number:07}.md")).parent.mkdir(
                    exist_ok=True
                )
                file.touch()
            time.sleep(QUIET_SECONDS)
            source, _ = add_source(store, "default", folder, SourceOptions(every=0, mirror_deletions=True))
            pages = partial(followed_source(store, source).location.pages, ())
            with store.connect() as db:
                with db.cursor().copy(COPY_SEEN_FILES) as copy:
                    for each in (each for page in pages() for each in page.files):
                        copy.write_row([1, source.origin, each.path, each.signature, "0" * 64])
                db.execute("VACUUM ANALYZE")
            swept, listed = _seconds(partial(_sweep_unchanged, store)), _seconds(partial(_stat_every_file, folder))
            figures = f"{swept / listed:.2f}× os.walk with stat ({swept:.2f} s against {listed:.2f})"
            yield Result(f"A sweep of {SWEPT_FILES:,} unchanged files, {per_folder:,} to a folder", figures)


def _sweep_unchanged(store: Store) -> None:
    if changes := list(sweep_sources(store)):
        raise RuntimeError(f"the sweep found a change: {changes[0]}")


def _stat_every_file(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.lstat(f"{parent}/{name}")


def keys(corpus: Path) -> Iterator[Result]:
    """The added keys have no documents and no events, so these are the least that they cost."""
    with scratch_store() as store:
        library = Library(store, "default")

        def ingest() -> None:
            library.ingest_bytes(f"{uuid.uuid4()}.md", b"# Leave\n\nAnnual leave is ten days.\n")

        ingest()
        for done, count in zip((0, *KEY_COUNTS), KEY_COUNTS, strict=False):
            with psycopg.connect(store.dagster_url) as db:
                db.execute(ADD_KEYS, [done + 1, count])
                db.execute("ANALYZE")
            figures = f"a run of one document {_seconds(ingest):.1f} s; the partition page {_page_seconds(store):.1f} s"
            yield Result(f"{count:,} keys", figures)


def _times(count: int) -> Iterator[tuple[str, float]]:
    with scratch_store() as store:
        kp(store, "ingest", HERE.parent / "samples" / "cold-room.md")
        with open_instance(store.settings) as instance:
            _fill(store, instance, count)
            yield "A tick of each sensor that looks at documents", _tick_seconds(store, instance)
        middle = f"archive/{count // 2:07}"
        yield "A page of `kp documents`", _seconds(lambda: documents_part(store, "default", 0, 100, start=middle))
        yield "A search", _seconds(lambda: Library(store, "default").search("cold room", mode="sparse"))
        yield "The library's report", _seconds(lambda: build_report(store, "default"))
        yield "Dagster's partition page", _page_seconds(store)
        with served(environment_of(store), str(store.settings.data_dir)) as (_, client):
            _, *seconds = (upload_seconds(store, client, topic) for topic in TOPICS)
        yield "An upload, until it is searchable", mean(seconds)


def _copy_documents(store: Store, count: int, groups: int = 0) -> None:
    with store.connect() as db:
        db.execute("SET statement_timeout = 0")
        db.execute(COPY_DOCUMENTS, {"count": count, "groups": groups})
        db.execute("VACUUM ANALYZE")


def _fill(store: Store, instance: dg.DagsterInstance, count: int) -> None:
    shown = count if count < store.settings.max_partitions else 2 * store.settings.wave_size - SLACK
    _copy_documents(store, count)
    with store.connect() as db:
        (_, watermark), *recent = activity.ended_after(db, activity.START, None, offset=count - shown)
    if shown < count:
        raise_watermark(instance, store, Names(), watermark)
    with psycopg.connect(store.dagster_url, autocommit=True) as db:
        db.execute(ADD_KEYS, [count - shown + 1, count])
        db.execute(COPY_EVENTS, {"keys": [key for key, _ in recent], "real": REAL})
        db.execute("VACUUM ANALYZE")


def _tick_seconds(store: Store, instance: dg.DagsterInstance) -> float:
    """With no cursor, a tick also compares all partitions with the store, which is the most that it does."""
    defs = build_defs()

    def tick() -> None:
        for name in SENSORS:
            with dg.build_sensor_context(instance, definitions=defs, resources=defs.resources) as context:
                if defs.resolve_sensor_def(name).evaluate_tick(context).run_requests:
                    raise RuntimeError(f"{name} found work, so the documents are not settled")

    with mock.patch.dict(os.environ, environment_of(store), clear=True):
        return _seconds(tick)


def _page_seconds(store: Store) -> float:
    return median(seconds for _, seconds in load_times(store, [PARTITIONS] * REPEATS))


def _seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    taken = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return median(taken)
