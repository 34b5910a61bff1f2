"""Pins each hub model to the revision that the store's vectors came from."""

from collections.abc import Callable

from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.rows import scalar


class Revisions:
    def __init__(self, store: Store, may_pin: bool = True) -> None:
        self._store = store
        self._may_pin = may_pin

    def __call__(self, model: str, current: Callable[[], str]) -> str:
        """Return the model's revision. A model that the store has not used yet is pinned to its `current` one."""
        with self._store.transaction() as db:
            revision = scalar(db.execute("SELECT revision FROM kp.model_revisions WHERE model = %s", [model]))
        if revision is None and not self._may_pin:
            return current()
        if revision is None:
            query = """
                INSERT INTO kp.model_revisions AS pinned VALUES (%s, %s)
                ON CONFLICT (model) DO UPDATE SET revision = pinned.revision RETURNING revision
            """
            found = current()  # outside a transaction, since it may be a download
            with self._store.transaction() as db:
                revision = scalar(db.execute(query, [model, found]))
        return str(revision)
