"""The resource of our own ops and sensors: the store, and the lease by which a run shows that it is alive."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, cast

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.ingest.queue.attempts import Failed
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.leases import lease


@dataclass(slots=True)
class Session:
    """The store and the state of one run or tick. It survives the retries of a step."""

    store: Store
    on_progress: OnProgress
    # For each kind of work, how each partition's latest attempt ended: None if it succeeded.
    outcomes: dict[str, dict[str, Failed | None]] = field(default_factory=lambda: defaultdict(dict))


def session_of(context: Any, names: Names) -> Session:
    """Look the session up by its key, which has the prefix and so cannot be a parameter's name."""
    return cast(Session, getattr(context.resources, names.session))


def session_resource(
    names: Names, store: Store | None = None, on_progress: OnProgress = ignore_progress
) -> dg.ResourceDefinition:
    """Define the session. A command passes its own `store`; otherwise it is that of the `KnowledgeBase` resource."""

    @contextmanager
    def session(context: dg.InitResourceContext) -> Iterator[Session]:
        opened = store or getattr(context.resources, names.knowledge_base).store
        with lease(opened, context.run.run_id) if context.run else nullcontext():
            yield Session(opened, on_progress)

    return dg.ResourceDefinition(
        session,
        required_resource_keys=set() if store else {names.knowledge_base},
        description="Internal to the pipeline. Holds the lease by which a run shows that it is alive.",
    )
