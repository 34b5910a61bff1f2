"""Changes the labels of stored versions, and writes the notes that report such a change."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from knowledge_pipeline.analysis.terms import label_terms
from knowledge_pipeline.editions.catalog import retag
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.ingest.intake.names import path_of
from knowledge_pipeline.ingest.labels.rules import rule_labels, updated_rule_labels
from knowledge_pipeline.store.catalog import documents, readers, relabelling
from knowledge_pipeline.store.catalog.documents import DocumentRow, last_of
from knowledge_pipeline.store.catalog.labels import Labels, Readers, shared_readers
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import context
from knowledge_pipeline.store.intake import sources
from knowledge_pipeline.store.intake.sources import SourceRow

MAX_LINK_CANDIDATES = 100  # this many documents with the same content are checked for being links


@dataclass(frozen=True, slots=True)
class Relabelled:
    """Counts the documents whose readers or tags the rules changed, and those whose readers a person overrides."""

    readers: int = 0
    tags: int = 0
    overruled: int = 0


def relabel(db: Db, history: Sequence[DocumentRow], changed: Sequence[DocumentRow]) -> None:
    """Store the labels of the `changed` versions, and derive those in effect. The caller holds the name's lock."""
    before = {document.id: (document.own, document.ruled) for document in history}
    if not (differing := [each for each in changed if (each.own, each.ruled) != before[each.id]]):
        return
    for document in differing:
        relabelling.save(db, document.id, document.own, document.ruled)
    for document_id, tags in relabelling.derive(db, history[0].name_id).items():
        context.relabel(db, document_id, label_terms(history[0].shown_name, tags))
        retag(db, next(each for each in history if each.id == document_id), tags)


def set_by_hand(db: Db, history: Sequence[DocumentRow], request: Labels, groups: Groups) -> None:
    """Apply a request's labels to all versions of a name. Versions that the caller may not read get only its tags."""
    visible = readers.readable(db, [document.id for document in history], groups)
    changed = []
    for document in history:
        own = (request if document.id in visible else Labels(request.tags)).over(document.own)
        given = {*document.ruled.tags, *(document.summary.metadata if document.summary else ())}
        tags = {key: value for key, value in own.tags.items() if value is not None or key in given}
        changed.append(replace(document, own=replace(own, tags=tags)))
    relabel(db, history, changed)


def reset_readers_to_rules(db: Db, history: Sequence[DocumentRow], groups: Groups) -> None:
    """Drop the readers that a person set, so that the source's current rules decide them again."""
    ruled = _rules_of_each(sources.of_library(db, history[0].library_id), history)
    if not ruled:
        raise UsageError(f"{history[0].name} is in no source of its library; name its readers, or open it")
    visible = readers.readable(db, ruled, groups)
    handed = (each for each in history if each.id in visible)
    relabel(db, history, [replace(each, own=Labels(each.own.tags), ruled=ruled[each.id]) for each in handed])


def links_to(db: Db, document: DocumentRow, groups: Groups) -> list[DocumentRow]:
    """Return the documents whose files are links to this one's."""

    def file_of(each: DocumentRow) -> Path | None:
        return path_of(each.source) if each.source and each.source.startswith("file://") else None

    if not (file := file_of(document)) or file.is_symlink():
        return []
    twins = documents.with_content(db, document.library_id, document.blob_sha, document.name, MAX_LINK_CANDIDATES)
    visible = readers.readable(db, [each.id for each in twins], groups)
    links = ((each, link) for each in twins if each.id in visible and (link := file_of(each)) and link.is_symlink())
    return [each for each, link in links if os.path.realpath(link) == os.path.realpath(file)]


def apply_rules(db: Db, library_id: int, source: SourceRow) -> Relabelled:
    """Apply a source's current rules to its stored documents. The caller holds the library's exclusive lock."""
    followed, roots = sources.of_library(db, library_id), [source.url]
    if source.url.startswith("file://"):
        roots.append(Path(os.path.realpath(path_of(source.url))).as_uri())
    changed_readers = changed_tags = overruled = 0
    for name in documents.names_from(db, library_id, [root.rstrip("/") + "/" for root in roots]):
        history = documents.versions(db, library_id, name)
        ruled = _rules_of_each(followed, history)
        changed = [replace(each, ruled=updated_rule_labels(ruled.get(each.id), each.ruled)) for each in history]
        relabel(db, history, changed)
        before, after = last_of(history), last_of(changed)
        if before and after:
            changed_readers += before.given.readers != after.given.readers
            changed_tags += before.given.metadata != after.given.metadata
            overruled += after.is_live and bool(after.ruled.readers_by) and after.given.readers != after.ruled.readers
    sources.mark_rules_applied(db, source)
    return Relabelled(changed_readers, changed_tags, overruled)


def check_may_replace(existing: Sequence[Readers], groups: Groups) -> None:
    """Refuse a caller who would replace a document that none of the caller's groups may read."""
    if groups is not None and any(each is not None and not set(each) & set(groups) for each in existing):
        raise IngestError(ErrorCode.NAME_TAKEN, "this name is taken; give the file another name, or a prefix")


def notes_on_change(before: Labels, after: Labels) -> list[str]:
    notes = []
    if before.readers != after.readers:
        notes.append(f"readers_changed: from {describe_readers(before.readers)} to {describe_readers(after.readers)}")
    if tags := _changed_tags(before.metadata, after.metadata):
        notes.append(f"tags_changed: {', '.join(tags)}")
    return notes


def notes_on_earlier(history: Sequence[DocumentRow], sha: str, groups: Readers) -> tuple[str, ...]:
    """Return a note if new content for these groups takes readers away from the version that still answers."""
    answering = (each for each in history if each.is_current and each.blob_sha != sha)
    left = ((each, shared_readers(each.given.readers, groups)) for each in answering)
    return tuple(narrowed_note(each.version, now) for each, now in left if now != each.given.readers)


def narrowed_note(version: int, groups: Readers) -> str:
    until = "until the newer version, which has other readers, is published or discarded"
    return f"readers_narrowed: version {version} answers {describe_readers(groups)} {until}"


def describe_readers(groups: Readers) -> str:
    return "everyone" if groups is None else ", ".join(groups) or "nobody"


def _changed_tags(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    changed = (key for key in sorted(before.keys() | after.keys()) if before.get(key) != after.get(key))
    return [
        (f"{key}={after[key]}" if key in after else f"no {key}") + (f" (was {before[key]})" if key in before else "")
        for key in changed
    ]


def _rules_of_each(followed: Sequence[SourceRow], history: Sequence[DocumentRow]) -> dict[int, Labels]:
    """Return the labels that the rules give each version. An upload over a source's file follows that file's rule."""
    ruled, last = {}, None
    for document in reversed(history):
        if last := rule_labels(followed, document.source, document.name) or last:
            ruled[document.id] = last
    return ruled
