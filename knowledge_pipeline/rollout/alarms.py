"""Posts each alarm to the webhook, once."""

import logging
from datetime import UTC, datetime, timedelta

from knowledge_pipeline import retries
from knowledge_pipeline.reports.webhook import post
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import changes
from knowledge_pipeline.store.upkeep.changes import Alarm

EVENTS = {"change": "change_failed", "fall": "score_fell", "drift": "model_changed"}

log = logging.getLogger(__name__)


def post_alarms(store: Store) -> str | None:
    """Post the alarms that are due, stopping at the first failure.

    Return a message about the last, if there was one.
    """
    message = None
    while url := store.settings.webhook_url:
        with store.transaction() as db:
            if (alarm := changes.lock_undelivered(db)) is None:
                break
            failure, age = post(url, _notice(alarm)), datetime.now(UTC) - alarm.raised_at
            delay = retries.WEBHOOK_BACKOFF.delay(age.total_seconds()) if failure and failure.is_retryable else None
            changes.schedule_delivery(db, alarm, timedelta(seconds=delay) if delay else None)
        if failure:
            message = f"The webhook was not told of the alarm in {alarm.library}: {failure.reason}."
            log.warning("%s", message)
            break
        message = f"Told the webhook of the alarm in {alarm.library}."
    return message


def _notice(alarm: Alarm) -> dict[str, object]:
    return {
        "event": EVENTS[alarm.kind],
        "text": alarm.message.replace("<", "‹").replace(">", "›"),  # in a chat, a name must not become a mention
        "library": alarm.library,
        "raised_at": alarm.raised_at.isoformat(timespec="seconds"),
        "scores": {leg: {"before": each.before, "after": each.after} for leg, each in alarm.comparisons.items()},
    }
