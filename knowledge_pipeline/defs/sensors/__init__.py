"""The sensors admit files, request runs and report failures. Each is a function that polls once for work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.host import Outcome, host_of
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.store.database import Store

Poll = Callable[[dg.SensorEvaluationContext, Store, Names], Outcome]


def define(poll: Poll, names: Names, interval: int, idle: str, *channels: str, **targets: Any) -> dg.Definitions:
    """Define a sensor with the name and the docstring of `poll`. If that returns None, the tick's reason is `idle`."""

    @dg.sensor(
        name=names.of(poll.__name__),
        description=poll.__doc__,
        required_resource_keys={names.session},
        minimum_interval_seconds=interval,
        default_status=dg.DefaultSensorStatus.RUNNING,
        **targets,
    )
    def sensor(context: dg.SensorEvaluationContext) -> Outcome:
        store = session_of(context, names).store
        once = partial(poll, context, store, names)
        return host_of(context.instance).tick(context, store, once, interval, *channels) or dg.SkipReason(idle)

    return dg.Definitions(sensors=[sensor])
