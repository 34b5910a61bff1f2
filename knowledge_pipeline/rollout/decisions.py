"""Lets a person answer an alarm, by accepting the change or rolling it back."""

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.libraries import save_change
from knowledge_pipeline.ingest.versions.generations import has_all_documents, switch, switch_if_ready
from knowledge_pipeline.rollout.watch import record_scores
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import changes
from knowledge_pipeline.store.upkeep.changes import ChangeRow


def accept(store: Store, name: str) -> bool:
    """Let a change go live despite its alarm, and reset the reference scores. Return whether there was an alarm."""
    with store.transaction() as db:
        library = libraries.get(db, name, lock="exclusive")
        kinds = {alarm.kind for alarm in changes.alarms(db, library.id)} & {"change", "fall"}
        change = changes.last_gated(db, library.id)
        if "change" in kinds and change:
            if not has_all_documents(db, library):
                raise UsageError(f"some documents of {name} are not in its new index; `kp documents` shows why")
            changes.set_state(db, change, "accepted")
            switch(db, library)
        if kinds:
            changes.end_alarms(db, library.id, *kinds)
            record_scores(db, library.id, {}, {})
        return bool(kinds)


def roll_back(store: Store, name: str) -> ChangeRow:
    """Undo the change that raised an alarm, or else the latest, and return it. Each call goes one further back."""
    with store.transaction() as db:
        library = libraries.get(db, name, lock="exclusive")
        has_alarm = any(alarm.kind == "change" for alarm in changes.alarms(db, library.id))
        undoable = (each for each in changes.history(db, library.id) if each.can_be_undone)
        change = next((each for each in undoable if each.is_gated or not has_alarm), None)
        if change is None:
            raise UsageError(f"{name} has no change to roll back; a rollback never turns masking on or off")
        earlier = {key: getattr(change.before, key) for key in change.keys if key != "pii_mask"}
        changes.mark_undone(db, change)
        save_change(db, library, library.settings.changed(earlier), undoes=change)
    switch_if_ready(store, name)
    return change
