"""Lets a sensor's tick wait for something to do, under `kp up`.

Dagster starts a tick every five seconds at best, and each costs many times what our sensors do in it. A tick that
waits answers at once and costs less. In another project it would hold up that project's own sensors, so there it ends.
"""

import os
import time
from collections.abc import Callable

import dagster as dg

from knowledge_pipeline.settings import SERVING_MARK
from knowledge_pipeline.store import wakeups
from knowledge_pipeline.store.database import Store

TICK_SECONDS = 175
TIMEOUT_SECONDS = 240  # that `kp up` gives a tick: its last look may take Dagster's usual minute
REST_PER_SECOND = 4  # after a look that found nothing, so that a stream of notifications cannot keep a core busy

Outcome = dg.SensorResult | dg.RunRequest | dg.SkipReason


def until_news(
    context: dg.SensorEvaluationContext,
    store: Store,
    look: Callable[[], Outcome | None],
    interval: float,
    idle: str,
    *channels: wakeups.Channel,
) -> Outcome:
    """Call `look` every `interval` seconds, and at each notification, until it returns something.

    The tick is skipped with the reason `idle` if its time is up first, or the sensor or `kp up` is stopped.
    """
    is_preview = context.last_tick_completion_time is None
    if is_preview or SERVING_MARK not in os.environ:
        return look() or dg.SkipReason(idle)
    deadline = time.monotonic() + TICK_SECONDS
    with wakeups.listening(store, wakeups.STOP, *channels) as wait:
        while not _is_stopped(context):
            started = time.monotonic()
            if outcome := look():
                return outcome
            rest = min(REST_PER_SECOND * (time.monotonic() - started), interval)
            time.sleep(rest)
            if time.monotonic() > deadline or wakeups.STOP in wait(interval - rest):
                break
    return dg.SkipReason(idle)


def _is_stopped(context: dg.SensorEvaluationContext) -> bool:
    states = context.instance.all_instigator_state()
    return any(state.instigator_name == context.sensor_name and not state.is_running for state in states)
