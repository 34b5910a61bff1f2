"""A document's labels: its tags and its readers. Changing them makes no version and encodes nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from knowledge_pipeline.analysis.terms import label_terms
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.store import context, documents, readers
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.readers import Groups

MAX_GROUPS = 1_000
GROUP = re.compile(r"[^,=\x00-\x1f\x7f\ud800-\udfff]{1,200}")


def group_names(given: Sequence[str]) -> tuple[str, ...]:
    """Return the groups, sorted and each once. An entry may list several, separated by commas."""
    entries = [given] if isinstance(given, str) else given
    if not all(isinstance(entry, str) for entry in entries):
        raise UsageError("groups are given by their names, as text")
    names = {normal_name(name.strip()) for entry in entries for name in entry.split(",")}
    for name in names:
        if not GROUP.fullmatch(name):  # an unset shell variable must not open a document
            raise UsageError(f"{name[:40]!r} is no name for a group; use 1 to 200 characters, with no comma or =")
    if len(names) > MAX_GROUPS:
        raise UsageError(f"at most {MAX_GROUPS:,} groups can be named")
    return tuple(sorted(names))


def check_metadata(metadata: Mapping[str, str]) -> None:
    for key, value in metadata.items():
        if not (isinstance(key, str) and isinstance(value, str) and key) or UNSTORABLE.search(key + value):
            raise UsageError(f"metadata must be text, with a key that is not empty; {key!r} is not")


def check_may_replace(db: Db, held: Sequence[DocumentRow], groups: Groups) -> None:
    """Refuse a caller who would replace a document that the caller's groups may not read."""
    if groups is not None and len(readers.readable(db, [each.id for each in held], groups)) < len(held):
        raise IngestError(ErrorCode.NAME_TAKEN, "this name is taken; give the file another name, or a prefix")


def with_readers_of_siblings(part: Upload, siblings: Mapping[str, DocumentRow]) -> Upload:
    """Keep a new part of an archive or of a chat log as private as the parts that are stored already, by name."""
    if part.readers is not None or part.name in siblings:
        return part
    named = [set(each.readers) for each in siblings.values() if each.readers is not None]
    if named and not (common := set.intersection(*named)):
        reason = f"{part.name} is new, and the documents beside it have no reader in common; name its readers"
        raise IngestError(ErrorCode.NAME_TAKEN, reason)
    return replace(part, readers=sorted(common)) if named else part


def relabel(
    db: Db,
    history: Sequence[DocumentRow],
    tags: Mapping[str, str | None],
    given_readers: Sequence[str] | None,
    groups: Groups = None,
) -> None:
    """Set a name's tags, removing those that are None, and replace its readers if some are given.

    An empty list of readers opens the document. The caller holds the name's lock.
    """
    check_metadata({key: value for key, value in tags.items() if value is not None})
    for document in history:
        metadata = {key: value for key, value in {**document.metadata, **tags}.items() if value is not None}
        if document.is_live and metadata != document.metadata:
            documents.save_metadata(db, document.id, metadata)
            context.relabel(db, document.id, label_terms(document.name, metadata))
    if given_readers is not None:
        readers.replace(db, history[0].name_id, group_names(given_readers) or None, groups)
