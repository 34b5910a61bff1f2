"""Finds where Dagster's partitions and runs disagree with the store."""

from functools import partial

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.runs import end_orphan, orphans
from knowledge_pipeline.ingest.versions.verify import Flaw, derive_again
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Db, Store


def find_dagster_flaws(instance: dg.DagsterInstance, store: Store, names: Names) -> list[Flaw]:
    with store.snapshot() as db:
        live = [document for library in libraries.every(db) for document in documents.live(db, library.id)]
    keys = set(instance.get_dynamic_partitions(names.partitions_name))  # read later, so it has all that those had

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
        if document.text_state != "pending" and document.partition_key not in keys
    ]
    dead = [
        Flaw("dead_run", f"the run {run.run_id} has died but still holds its slot", mend=partial(end, run))
        for run in orphans(instance, store, names)
    ]
    return unlisted + dead
