"""Finds where Dagster's partitions and runs disagree with the store."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.horizon import horizon_of
from knowledge_pipeline.defs.runtime.runs import end_orphan, orphans
from knowledge_pipeline.ingest.versions.verify import Flaw, derive_again
from knowledge_pipeline.store import documents, libraries, tasks
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.leases import SERVICE, count_holders, token_of


def find_dagster_flaws(instance: dg.DagsterInstance, store: Store, names: Names) -> list[Flaw]:
    with store.snapshot() as db:
        live = [document for library in libraries.every(db) for document in documents.live(db, library.id)]
    keys = set(instance.get_dynamic_partitions(names.partitions_name))  # read later, so it has all that those had
    has_horizon = horizon_of(instance, store, names) is not None

    def end(run: dg.DagsterRun, db: Db) -> None:
        end_orphan(instance, run)

    unlisted = [
        Flaw(
            "partition",
            f"{document.name} has no partition in Dagster",
            document,
            partial(derive_again, document, "text"),
        )
        for document in live
        if document.text_state != "pending" and document.partition_key not in keys and not has_horizon
    ]
    dead = [
        Flaw("dead_run", f"the run {run.run_id} has died but still holds its slot", mend=partial(end, run))
        for run in orphans(instance, store, names)
    ]
    return unlisted + dead + list(_unfinished(instance, store, live))


def _unfinished(instance: dg.DagsterInstance, store: Store, live: list[DocumentRow]) -> Iterator[Flaw]:
    """Find queued work that nothing will take up, as in a restored backup. A preview is left to `kp up` on purpose."""
    with store.transaction() as db:
        is_served = count_holders(db, token_of(SERVICE))
        waiting = {task.document_id for kind in ("text", "visual") for task in tasks.waiting(db, kind, len(live))}
    # A heartbeat is the only sign of a project's own daemon. It is no proof, since a backup holds the last one.
    if is_served or (store.settings.dagster_home and instance.get_daemon_statuses(["SENSOR"])["SENSOR"].healthy):
        return
    for document in live:
        if document.id in waiting and "pending" in (document.text_state, document.visual_state):
            yield Flaw(
                "unfinished", f"{document.name} is queued, and `kp up` is not running", document, lambda db: None
            )
