"""Decides which labels a new version inherits: from its name, from the same content elsewhere, or from its archive."""

from collections.abc import Callable
from dataclasses import replace

from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.changes import check_may_replace, describe_readers, notes_on_change
from knowledge_pipeline.ingest.labels.originals import Original, link_target
from knowledge_pipeline.ingest.labels.rules import updated_rule_labels
from knowledge_pipeline.parsing.archives import archive_above
from knowledge_pipeline.store.catalog import documents, names
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.labels import Labels, narrowed, shared_readers
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.database import Db


def labels_of_file(
    db: Db, library_id: int, upload: Upload, last: DocumentRow | None, original: Original | None, ruled: Labels | None
) -> tuple[Labels, Labels, list[str]]:
    """Return a file's own labels, its labels from rules, and notes on any readers that the request did not name.

    Even a deleted document passes its labels on. Otherwise a file that came back would be open to everyone.
    """
    own, earlier_ruled = (last.own, last.ruled) if last else (None, Labels())
    # A name that was purged keeps only its restriction.
    kept = names.labels_of(db, library_id, upload.name) if upload.sweep and not last else None
    if kept and kept.readers_by == "rule":
        earlier_ruled = kept
    elif kept:
        own = kept
    if not (last and last.is_live) and (container := upload.part_of or _of_archive_above(db, library_id, upload)):
        own = _merge_inherited(own, container)
    if (target := link_target(db, library_id, upload)) and target.own.readers is not None:
        own = _merge_inherited(own, replace(target.own, tags={}))
    if original:
        following = _labels_following_content(original.document, ruled or Labels(), original.is_gone)
        # A file that a person named may share nothing but its text with the original, so it gets no tags.
        is_named = upload.sweep is None and upload.replaces
        own = _merge_inherited(own, replace(following, tags={}) if is_named else following)
        if original.is_gone:
            earlier_ruled = replace(original.document.ruled.over(earlier_ruled), tags=earlier_ruled.tags)
    own, ruled = upload.own.over(own or Labels()), updated_rule_labels(ruled, earlier_ruled)
    return own, ruled, _notes_on_inherited(upload, own.over(ruled), None if last else original, was_purged=bool(kept))


def _notes_on_inherited(upload: Upload, given: Labels, original: Original | None, was_purged: bool) -> list[str]:
    """Explain the labels that the request did not ask for. `original` is given only for a new name."""
    notes = notes_on_change(original.document.given, given) if original and original.is_gone else []
    kept = f"readers_kept: {describe_readers(given.readers)}"
    if upload.own.readers_by:
        if given.readers != upload.own.readers:
            notes.append(f"{kept}, which a person set; `kp update` changes them")
    elif given.readers is not None:
        if original and not notes:
            notes.append(f"{kept}, as {original.document.name} has the same content")
        elif was_purged:
            notes.append(f"{kept}, as before it was deleted")
    return notes


def labels_of_restored(old: DocumentRow, last: DocumentRow) -> Labels:
    """Return the own labels for a restored version `old`: those of `last`, without any reader that `old` lacked."""
    readers = narrowed(old.given.readers, last.given.readers)
    if readers == last.given.readers and (old.own.readers is None or last.own.readers_by):
        return last.own
    return Labels(last.own.tags, readers, "person")


def label_container(
    db: Db, library_id: int, name: str, request: Labels, groups: Groups, is_part: Callable[[str], object] = bool
) -> Labels:
    """Lock and label an archive or a chat log as a whole, and return the labels that a new part of it gets.

    If a person has restricted every stored part, the groups that those parts share become the readers of the whole.
    """
    name_id, _ = documents.lock_name(db, library_id, name)
    stored = names.labels_of(db, library_id, name)
    parts = [each for each in documents.in_folder(db, library_id, f"{name}/") if is_part(each.name[len(name) + 1 :])]
    whole = stored or Labels()
    own = [part.own for part in [part for part in parts if part.is_live] or parts]
    restricted = [each for each in own if each.readers is not None]
    if restricted and (stored is None or len(restricted) == len(own)):
        shared = restricted[0].readers
        for each in restricted:
            shared = shared_readers(shared, each.readers)
        if shared != whole.readers and (shared or whole.readers is None):
            whole = Labels(whole.tags, shared, restricted[0].readers_by)
    check_may_replace([whole.readers or None, *(part.readers for part in parts)], groups)
    if (whole := request.over(whole)) != stored:
        names.save_labels(db, name_id, whole)
    return whole


def _of_archive_above(db: Db, library_id: int, upload: Upload) -> Labels | None:
    """Return the labels of the archive that an upload's name lies in, even if the file was sent by itself."""
    archive = archive_above(upload.name)
    whole = names.labels_of(db, library_id, archive) if archive else None
    check_may_replace([whole.readers] if whole else [], upload.groups)
    return whole


def _merge_inherited(own: Labels | None, passed: Labels) -> Labels:
    """Merge inherited labels into a name's `own` labels, if it has any. This never opens a restricted document."""
    if own is None:
        return passed
    if passed.readers is None:
        return own.over(Labels(passed.tags))
    return replace(passed, tags={**passed.tags, **own.tags}, readers=narrowed(passed.readers, own.readers))


def _labels_following_content(original: DocumentRow, ruled: Labels, is_gone: bool) -> Labels:
    """Return the labels that follow a file's content to a new path, for which the rules give `ruled`.

    Readers that a person set override only the rule of the old path. So under another rule a copy gets none of them,
    and a moved file keeps them only if they restrict it.
    """
    is_same_rule = ruled.readers in (None, original.ruled.readers)
    follows = is_same_rule or (is_gone and original.own.readers is not None)
    return original.own if follows else Labels(original.own.tags)
