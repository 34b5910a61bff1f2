"""Changes a document's readers and tags. A change applies at once, makes no version and encodes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from knowledge_pipeline.api.documents import members_of
from knowledge_pipeline.api.filters import folder_prefix
from knowledge_pipeline.api.records import DocumentInfo
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import normal_name
from knowledge_pipeline.ingest.labels.changes import (
    describe_readers,
    links_to,
    notes_on_change,
    reset_readers_to_rules,
    set_by_hand,
)
from knowledge_pipeline.ingest.labels.requests import requested_labels
from knowledge_pipeline.ingest.versions.restoring import locked_versions
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.store.catalog import documents, libraries, names
from knowledge_pipeline.store.catalog.documents import DocumentRow, last_of
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.database import Db, Store


def update_documents(
    store: Store,
    library: str,
    name: str,
    metadata: Mapping[str, str | None] | None = None,
    readers: Sequence[str] | None = None,
    readers_from_source: bool = False,
    grant: Grant = OPERATOR,
) -> list[DocumentInfo]:
    """Set tags, removing those that are None, and replace the readers. An empty list of readers opens a document.

    `name` is a document's, an archive's or, with a final slash, a folder's. `readers_from_source` hands the readers
    back to the source's rules. A link to a document's file gets the same readers, and follows it in the result.
    """
    if readers is not None and readers_from_source:
        raise UsageError("name the readers or take them from the source, not both")
    request, groups, name = requested_labels(metadata, readers), grant.groups_in(library), normal_name(name)
    members, updated = members_of(store, library, name), []
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        if members:
            name_id, _ = documents.lock_name(db, target.id, name)
            whole = request.over(names.labels_of(db, target.id, name) or Labels())
            names.save_labels(db, name_id, Labels(whole.tags) if readers_from_source else whole)
        elif name.endswith("/"):
            members = documents.in_folder(db, target.id, folder_prefix(name))
        pending = dict.fromkeys([member.name for member in members] or [name], request)
        while pending:
            history = locked_versions(db, target, next(iter(pending)))
            before, wanted = last_of(history) or history[0], pending.pop(history[0].name)
            set_by_hand(db, history, wanted, groups)
            if readers_from_source:
                reset_readers_to_rules(db, documents.versions(db, target.id, before.name), groups)
            if readers is not None or readers_from_source:
                pending = {each.name: replace(request, tags={}) for each in links_to(db, before, groups)} | pending
            after = documents.get(db, before.id)
            if after.is_live or not members:
                info = DocumentInfo.of(after)
                notes = [*notes_on_change(before.given, after.given), *_on_earlier(db, history, before), *info.notes]
                updated.append(replace(info, notes=tuple(notes)))
    if readers is not None or readers_from_source:
        refresh_export_and_report(store, library)
    return updated


def _on_earlier(db: Db, history: Sequence[DocumentRow], newest: DocumentRow) -> Iterator[str]:
    """Note any change to the readers of an older version that answers searches until the newest is ready."""
    for was in (each for each in history if each.is_current and each != newest):
        if (now := documents.get(db, was.id).readers) != was.readers:
            yield f"readers_changed: version {was.version}, which answers meanwhile, is now for {describe_readers(now)}"
