"""The one resource: the store, and the lease by which a run shows that it is alive."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

import dagster as dg

from knowledge_pipeline.ingest.queue.attempts import Failed
from knowledge_pipeline.ingest.queue.progress import OnProgress, unwatched
from knowledge_pipeline.settings import Settings, load_settings
from knowledge_pipeline.store.database import Store, open_store
from knowledge_pipeline.store.leases import lease


@dataclass(slots=True)
class Session:
    """The store and the state of one run or tick. It survives the retries of a step."""

    store: Store
    on_progress: OnProgress
    # How each partition's latest attempt ended: None if it succeeded.
    outcomes: dict[str, Failed | None] = field(default_factory=dict)


def knowledge_base(settings: Settings | None = None, on_progress: OnProgress = unwatched) -> dg.ResourceDefinition:
    """Define the resource. It reads missing `settings` from the environment, so a run's config holds no secret."""

    @contextmanager
    def session(context: dg.InitResourceContext) -> Iterator[Session]:
        store = open_store(settings or load_settings())
        with lease(store, context.run.run_id) if context.run else nullcontext():
            yield Session(store, on_progress)

    return dg.ResourceDefinition(
        session, description="The knowledge base's Postgres and blob store, from KP_* variables."
    )


KnowledgeBase = dg.ResourceParam[Session]
