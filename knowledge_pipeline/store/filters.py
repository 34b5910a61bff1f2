"""The filter of a search, as SQL. Every query that a search makes takes its conditions from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from psycopg import sql

from knowledge_pipeline.store.rows import jsonb

SCAN_CHUNK_TYPE = "scan"


@dataclass(frozen=True, slots=True)
class Filter:
    """A chunk passes if it has one of the types or kinds, and its document is one of those and has all the metadata."""

    chunk_types: Sequence[str] = ()
    documents: Sequence[str] = ()
    metadata: Mapping[str, str | list[str]] = field(default_factory=dict)

    @property
    def limits_documents(self) -> bool:
        return bool(self.documents or self.metadata)

    @property
    def allows_scans(self) -> bool:
        return not self.chunk_types or SCAN_CHUNK_TYPE in self.chunk_types

    def on_documents(self) -> sql.Composable:
        """Return the condition for any row of one library that has the column `name_id`."""
        if not self.limits_documents:
            return sql.SQL("true")
        return sql.SQL(
            """
            name_id IN (
                SELECT name_id FROM kp.documents
                WHERE library_id = %(library_id)s AND is_current AND metadata @> %(metadata)s
                  AND (cardinality(%(documents)s::text[]) = 0 OR name = ANY(%(documents)s::text[]))
            )
            """
        )

    def on_chunks(self) -> sql.Composable:
        """Return the condition for a search row or a row of `kp.chunks`."""
        if not self.chunk_types:
            return self.on_documents()
        of_type = sql.SQL("{} AND (chunk_type = ANY(%(chunk_types)s) OR kind = ANY(%(chunk_types)s))")
        return of_type.format(self.on_documents())

    def parameters(self, library_id: int) -> dict[str, object]:
        """Return the values that the two conditions refer to."""
        return {
            "library_id": library_id,
            "chunk_types": list(self.chunk_types),
            "documents": list(self.documents),
            "metadata": jsonb(dict(self.metadata)),
        }
