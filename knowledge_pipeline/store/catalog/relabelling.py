"""Derives a version's readers and tags from the labels it was given. Nothing else writes `readers` or `metadata`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from knowledge_pipeline.analysis.dates import span_of
from knowledge_pipeline.store.catalog.labels import Labels, Readers, shared_readers
from knowledge_pipeline.store.catalog.readers import as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, jsonb


@dataclass(frozen=True, slots=True)
class _Version:
    id: int
    own: Labels
    ruled: Labels
    stated: dict[str, str]
    readers: Readers
    metadata: dict[str, str]
    is_published: bool
    is_live: bool
    deleted_at: datetime | None


def save(db: Db, document_id: int, own: Labels, ruled: Labels) -> None:
    """Store the labels that a version was given. The caller then calls `derive`."""
    query = "UPDATE kp.documents SET own_labels = %s, rule_labels = %s WHERE id = %s"
    db.execute(query, [jsonb(own), jsonb(ruled), document_id])


def derive(db: Db, name_id: int) -> dict[int, dict[str, str]]:
    """Compute the readers and tags of each version of a name, and return the tags of the versions whose tags changed.

    A person's labels override a source's rules, which override the tags that the file states. A version also loses each
    reader that a later version lacks, unless the later one was dropped before it was published.
    """
    query = """
        SELECT id, own_labels AS own, rule_labels AS ruled, coalesce(summary -> 'metadata', '{}') AS stated,
            readers, metadata, deleted_at, published_at IS NOT NULL AS is_published, retired_at IS NULL AS is_live
        FROM kp.documents WHERE name_id = %s ORDER BY version DESC
    """
    versions = all_of(_Version, db.execute(query, [name_id]))
    is_deleted = not any(version.is_live for version in versions)
    last_deletion = max((version.deleted_at for version in versions if version.deleted_at), default=None)
    later_readers: Readers = None
    retagged = {}
    for version in versions:
        given = version.own.over(version.ruled).over(Labels(version.stated))
        readers = shared_readers(given.readers, later_readers)
        if version.is_published or version.is_live or (is_deleted and version.deleted_at == last_deletion):
            later_readers = readers
        if (readers, given.metadata) != (version.readers, version.metadata):
            query = "UPDATE kp.documents SET readers = %s, metadata = %s, tag_times = %s WHERE id = %s"
            tags = given.metadata
            db.execute(query, [as_parameter(readers), jsonb(tags), jsonb(tag_times(tags)), version.id])
        if given.metadata != version.metadata:
            retagged[version.id] = given.metadata
    return retagged


def tag_times(tags: Mapping[str, str]) -> dict[str, list[datetime]]:
    """Return the start and end of each tag that is a time. Filters compare times as written, so zones are dropped."""
    return {key: [edge.replace(tzinfo=None) for edge in span] for key, text in tags.items() if (span := span_of(text))}
