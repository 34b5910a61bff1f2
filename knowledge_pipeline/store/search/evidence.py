"""Reads the evidence that ranks a search's candidates: their term counts, their text and their documents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from psycopg import sql
from psycopg.rows import tuple_row

from knowledge_pipeline.store.caches.vectors import Vector, with_vectors
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.context import Field
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.rows import scalar
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.search.legs import TERM_COUNT

# The count of each of the query's terms, in the query's order. `ids` and `counts` are unpacked by `|| '{}'` and
# `OFFSET 0`, so that it happens once a row and not once a term.
COUNTS = sql.SQL("ARRAY(SELECT {} FROM unnest(%(terms)b::bigint[]) AS term)").format(
    TERM_COUNT.format(term=sql.Identifier("term"))
)


class ChunkEvidence(NamedTuple):
    """`phrases` counts the quoted phrases that it holds. Chunks that show the same text have the same `digest`.

    `focused_cosine` is to the query without the name of the document that it asks about. A scan page has the defaults.
    """

    id: UUID
    name_id: int = 0
    ordinal: int = 0
    length: int = 0
    counts: Sequence[int] = ()
    heading_terms: Sequence[int] = ()
    cosine: float | None = None
    focused_cosine: float | None = None
    is_minor: bool = False
    is_table: bool = False
    phrases: int = 0
    digest: int | None = None
    headings: str | None = None
    content: str = ""


class DocumentEvidence(NamedTuple):
    """`name` is masked if its library masks. An interim report's name and title have periods, but none ends a year."""

    name: str
    chunks: int
    date: str | None = None
    is_draft: bool = False
    is_interim: bool = False


class IdentityTerm(NamedTuple):
    """`mentions` of the document's `chunks` hold the term. `passes` says whether the document passes the filter."""

    term_id: int
    name_id: int
    field: Field
    mentions: int
    chunks: int
    passes: bool


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads one generation, and only what passes the filter."""

    db: Db
    generation: Generation
    filter: Filter

    def chunks(
        self, ids: Collection[UUID], terms: Sequence[int], phrases: Sequence[str], vectors: Sequence[Vector | None]
    ) -> list[ChunkEvidence]:
        """`phrases` are regular expressions. `vectors` are the query's own and its focused one."""
        query = """
            SELECT chunk_id, s.name_id, ordinal, length, {counts}, coalesce(heading_terms, '{{}}'),
                -(embedding <#> (SELECT %(vector)b::vector::halfvec)),
                -(embedding <#> (SELECT %(focused)b::vector::halfvec)),
                is_minor, table_json IS NOT NULL,
                (SELECT count(*) FROM unnest(%(phrases)s::text[]) AS phrase WHERE content ~ phrase),
                kp.digest(coalesce(parent_text, content)), coalesce(preamble, section_title), content
            FROM (
                SELECT chunk_id, name_id, length, embedding, term_ids || '{{}}' AS ids, term_counts || '{{}}' AS counts
                FROM {table} WHERE chunk_id = ANY(%(ids)b::uuid[]) AND {on_chunks} OFFSET 0
            ) s, LATERAL (SELECT * FROM kp.chunks WHERE generation_id = %(generation)s AND id = chunk_id OFFSET 0) c
            ORDER BY s.name_id, ordinal
        """
        values = {"ids": list(ids), "terms": list(terms), "phrases": list(phrases)}
        found = self._rows(query, **values, vector=vectors[0], focused=vectors[1]) if ids else []
        return list(map(ChunkEvidence._make, found))

    def with_phrase(self, phrase: str, terms: Collection[int], limit: int) -> list[UUID]:
        """Find chunks that hold the phrase. Any such chunk has all the `terms`, which the index looks up."""
        query = """
            SELECT chunk_id FROM (
                SELECT chunk_id FROM {table} WHERE term_ids @> %(held)s::bigint[] AND {on_chunks} OFFSET 0
            ) s JOIN kp.chunks ON generation_id = %(generation)s AND id = chunk_id
            WHERE content ~ %(phrase)s LIMIT %(limit)s
        """
        return [chunk for (chunk,) in self._rows(query, phrase=phrase, held=list(terms), limit=limit)]

    def at_pages(
        self, names: Collection[int], labels: Sequence[str], positions: Sequence[int], limit: int
    ) -> dict[UUID, bool]:
        """Find the chunks on the pages that a query names, and say of each whether that is the likeliest reading.

        A number is likeliest to be the printed one, and may also be the physical one. Position -1 is the last page.
        """
        query = """
            SELECT id, is_likeliest FROM (
                SELECT c.id, c.name_id, c.chunk_type, c.kind, c.ordinal,
                    CASE
                        WHEN summary ->> 'page_kind' = 'document' THEN c.ordinal = 0 AND 1 = ANY(%(positions)s)
                        WHEN shift <> 0 AND page_from >= 1 THEN printed && %(numbers)s::integer[]
                        WHEN page_labels[1] IS NULL THEN shift = 0 AND physical && %(numbers)s::integer[]
                        ELSE ARRAY(SELECT lower(unnest(page_labels))) && %(labels)s::text[]
                    END OR summary ->> 'page_kind' <> 'document' AND (
                        physical && %(positions)s::integer[]
                        OR -1 = ANY(%(positions)s) AND (summary -> 'pages')::integer = page_to + shift
                    ) AS is_likeliest,
                    summary ->> 'page_kind' <> 'document' AND physical && %(numbers)s::integer[] AS is_physical
                FROM kp.chunks c JOIN kp.documents d ON d.id = c.document_id,
                    coalesce((d.contents -> 'page_offset')::integer, 0) AS shift,
                    LATERAL (
                        SELECT ARRAY(SELECT generate_series(page_from, page_to)) AS printed,
                            ARRAY(SELECT generate_series(page_from + shift, page_to + shift)) AS physical
                    ) pages
                WHERE generation_id = %(generation)s AND c.name_id = ANY(%(names)s::bigint[])
            ) placed WHERE (is_likeliest OR is_physical) AND {on_chunks}
            ORDER BY is_likeliest DESC, array_position(%(names)s::bigint[], name_id), ordinal LIMIT %(limit)s
        """
        numbers = [int(label) for label in labels if label.isdigit()]
        values = {"names": list(names), "labels": list(labels), "numbers": numbers, "positions": list(positions)}
        return dict(self._rows(query, **values, limit=limit))

    def identities(self, terms: Collection[int], at_most: int) -> list[IdentityTerm]:
        """Find the readable documents whose identity has each term: up to `at_most` rows for a term."""
        query = """
            SELECT term, name_id, field, mentions, chunks, {on_documents}
            FROM unnest(%(terms)b::bigint[]) AS term, LATERAL (
                SELECT name_id, field, mentions, chunks FROM kp.identity_terms
                WHERE generation_id = %(generation)s AND term_id = term AND {readable} LIMIT %(at_most)s
            ) named
        """
        return list(map(IdentityTerm._make, self._rows(query, terms=list(terms), at_most=at_most))) if terms else []

    def identities_of(self, names: Collection[int], terms: Collection[int]) -> list[IdentityTerm]:
        query = """
            SELECT term_id, name_id, field, mentions, chunks, true FROM kp.identity_terms
            WHERE generation_id = %(generation)s AND term_id = ANY(%(terms)b::bigint[])
              AND field = ANY(%(fields)s::smallint[]) AND name_id = ANY(%(names)b::bigint[])
        """
        values = {"terms": list(terms), "names": list(names), "fields": list(map(int, Field))}
        return list(map(IdentityTerm._make, self._rows(query, **values))) if names and terms else []

    def held(self, names: Collection[int], terms: Collection[int]) -> list[tuple[int, int]]:
        """Return each pair of a `name_id` and a term in which the document has the term, in any chunk or label.

        The planner would answer `EXISTS` by reading all of the generation's terms.
        """
        query = """
            SELECT name, term FROM unnest(%(terms)b::bigint[]) AS term, unnest(%(names)b::bigint[]) AS name
            WHERE (
                SELECT true FROM kp.identity_terms WHERE generation_id = %(generation)s AND term_id = term
                AND field = ANY(%(fields)s::smallint[]) AND name_id = name LIMIT 1
            ) OR CASE WHEN (SELECT true FROM kp.terms WHERE generation_id = %(generation)s AND term_id = term)
                THEN (SELECT true FROM {table} WHERE name_id = name AND term_ids @> ARRAY[term] LIMIT 1) END
        """
        values = {"names": list(names), "terms": list(terms), "fields": list(map(int, Field))}
        return self._rows(query, **values) if names and terms else []

    def _rows(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        statement = sql.SQL(query).format(
            table=self.generation.table,
            counts=COUNTS,
            on_chunks=self.filter.on_chunks(),
            on_documents=self.filter.on_documents(),
            readable=Filter(groups=self.filter.groups).on_documents(),  # its one parameter is the filter's first
        )
        values |= self.filter.parameters(self.generation.library_id) | {"generation": self.generation.id}
        with with_vectors(self.db).cursor(row_factory=tuple_row, binary=True) as cursor:
            return cursor.execute(statement, values, prepare=False).fetchall()


def documents_of(db: Db, names: Collection[int]) -> dict[int, DocumentEvidence]:
    query = """
        SELECT name_id, shown_name, (summary -> 'chunks')::integer, date, (dating -> 'is_draft')::boolean IS TRUE,
            (dating -> 'labels' -> 0 IS NOT NULL AND NOT dating @? '$.labels[*].end ? (@ like_regex "-01-01$")') IS TRUE
        FROM kp.documents WHERE name_id = ANY(%b::bigint[]) AND is_current
    """
    with db.cursor(row_factory=tuple_row) as cursor:
        return {name: DocumentEvidence(*rest) for name, *rest in cursor.execute(query, [list(names)], prepare=False)}


def names_in_scope(db: Db, library_id: int, keep: Filter, limit: int) -> list[int]:
    """Return the `name_id` of up to `limit` current documents that pass the filter."""
    query = sql.SQL(
        """
        SELECT array(
            SELECT name_id FROM kp.documents WHERE library_id = %(library_id)s AND is_current AND {} LIMIT %(limit)s
        )
        """
    ).format(keep.on_versions())
    names: list[int] = scalar(db.execute(query, keep.parameters(library_id) | {"limit": limit}, binary=True))
    return names
