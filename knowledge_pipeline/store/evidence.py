"""Reads the evidence that ranks a search's candidates: their term counts, their pages and their documents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from psycopg import sql
from psycopg.rows import tuple_row

from knowledge_pipeline.store.context import Field
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.legs import TERM_COUNT
from knowledge_pipeline.store.rows import scalar
from knowledge_pipeline.store.vectors import Vector, with_vectors

# The count of each of the query's terms, in the query's order. `ids` and `counts` are unpacked by `|| '{}'` and
# `OFFSET 0`, so that it happens once a row and not once a term.
COUNTS = sql.SQL("ARRAY(SELECT {} FROM unnest(%(terms)b::bigint[]) AS term)").format(
    TERM_COUNT.format(term=sql.Identifier("term"))
)


class ChunkEvidence(NamedTuple):
    """`phrases` counts the quoted phrases that it holds. Chunks that show the same text have the same `digest`."""

    chunk_id: UUID
    name_id: int
    page_row: int | None
    length: int
    counts: list[int]
    heading_terms: list[int] | None
    cosine: float | None
    focused_cosine: float | None
    is_minor: bool
    is_table: bool
    is_fragment: bool  # neither a table nor text that ends a sentence
    phrases: int
    digest: int


class PageEvidence(NamedTuple):
    """`cosine` is the mean of the focused cosines of its chunks."""

    name_id: int
    page_row: int
    length: int
    counts: list[int]
    cosine: float | None


class ChunkText(NamedTuple):
    """A chunk's text, and the context that it is searched in."""

    document_name: str
    headings: str | None
    content: str


class IdentityTerm(NamedTuple):
    term_id: int
    name_id: int
    field: Field


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads one generation for one query, and only what passes the filter. `phrases` are regular expressions.

    `focused` is the query's vector with less weight on the name of the document that it asks about.
    """

    db: Db
    generation: Generation
    filter: Filter
    terms: Sequence[int]
    phrases: Sequence[str]
    vector: Vector | None = None
    focused: Vector | None = None

    def chunks(self, ids: Collection[UUID]) -> list[ChunkEvidence]:
        query = """
            SELECT chunk_id, s.name_id, page_row, length, {counts}, heading_terms,
                -(embedding <#> %(vector)b::vector), -(embedding <#> %(focused)b::vector),
                is_minor, table_json IS NOT NULL, table_json IS NULL AND right(content, 3) !~ '[.!?。！？]\\W*$',
                (SELECT count(*) FROM unnest(%(phrases)s::text[]) AS phrase WHERE content ~ phrase),
                kp.digest(coalesce(parent_text, content))
            FROM (
                SELECT chunk_id, name_id, length, embedding, term_ids || '{{}}' AS ids, term_counts || '{{}}' AS counts
                FROM {table} WHERE chunk_id = ANY(%(ids)b::uuid[]) AND {on_chunks} OFFSET 0
            ) s, LATERAL (SELECT * FROM kp.chunks WHERE generation_id = %(generation)s AND id = chunk_id OFFSET 0) c
        """
        return list(map(ChunkEvidence._make, self._rows(query, ids=list(ids)))) if ids else []

    def texts(self, ids: Collection[UUID]) -> dict[UUID, ChunkText]:
        query = """
            SELECT c.id, d.name, coalesce(preamble, section_title), content
            FROM kp.chunks c JOIN kp.documents d ON d.id = c.document_id
            WHERE generation_id = %(generation)s AND c.id = ANY(%(ids)b::uuid[])
        """
        return {chunk: ChunkText(*text) for chunk, *text in self._rows(query, ids=list(ids))}

    def pages(self, keys: Collection[tuple[int, int]]) -> list[PageEvidence]:
        """Read the pages that have these keys, each a `name_id` and a `page_row`."""
        names, rows = [name for name, _ in keys], [row for _, row in keys]
        condition = "(name_id, page_row) IN (SELECT * FROM unnest(%(names)b::bigint[], %(rows)b::integer[]))"
        return self._pages(condition, names=names, rows=rows) if keys else []

    def pages_of(self, names: Collection[int], at_most: int) -> list[PageEvidence]:
        """Read the first pages of each of these documents."""
        condition = "name_id = ANY(%(names)b::bigint[]) AND page_row < %(at_most)s"
        return self._pages(condition, names=list(names), at_most=at_most) if names else []

    def chunks_on(self, keys: Collection[tuple[int, int]]) -> list[UUID]:
        query = """
            SELECT unnest(chunk_ids) FROM kp.page_rows WHERE generation_id = %(generation)s
            AND (name_id, page_row) IN (SELECT * FROM unnest(%(names)b::bigint[], %(rows)b::integer[]))
        """
        names, rows = [name for name, _ in keys], [row for _, row in keys]
        return [chunk for (chunk,) in self._rows(query, names=names, rows=rows)] if keys else []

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
        """Find the documents whose identity has each term: up to `at_most` for a term, the surest fields first."""
        query = """
            SELECT term, name_id, field FROM unnest(%(asked)b::bigint[]) AS term, LATERAL (
                SELECT name_id, field FROM kp.identity_terms
                WHERE generation_id = %(generation)s AND term_id = term AND {on_documents}
                ORDER BY field, name_id LIMIT %(at_most)s
            ) named
        """
        return list(map(IdentityTerm._make, self._rows(query, asked=list(terms), at_most=at_most)))

    def identities_of(self, names: Collection[int], terms: Collection[int]) -> list[IdentityTerm]:
        query = """
            SELECT term_id, name_id, field FROM kp.identity_terms
            WHERE generation_id = %(generation)s AND term_id = ANY(%(asked)b::bigint[])
              AND field = ANY(%(fields)s::smallint[]) AND name_id = ANY(%(names)b::bigint[])
        """
        values = {"asked": list(terms), "names": list(names), "fields": list(map(int, Field))}
        return list(map(IdentityTerm._make, self._rows(query, **values))) if names and terms else []

    def _pages(self, condition: str, **values: object) -> list[PageEvidence]:
        query = f"""
            SELECT name_id, page_row, length, {{counts}}, -(embedding <#> (SELECT %(focused)b::vector::halfvec)) FROM (
                SELECT name_id, page_row, length, embedding,
                    term_ids || '{{{{}}}}' AS ids, term_counts || '{{{{}}}}' AS counts
                FROM kp.page_rows WHERE generation_id = %(generation)s AND {condition} OFFSET 0
            ) unpacked
        """
        return list(map(PageEvidence._make, self._rows(query, **values)))

    def _rows(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        statement = sql.SQL(query).format(
            table=self.generation.table,
            counts=COUNTS,
            on_chunks=self.filter.on_chunks(),
            on_documents=self.filter.on_documents(),
        )
        values |= self.filter.parameters(self.generation.library_id)
        values |= {"generation": self.generation.id, "terms": list(self.terms), "phrases": list(self.phrases)}
        vectors = {"vector": self.vector, "focused": self.focused}
        with with_vectors(self.db).cursor(row_factory=tuple_row, binary=True) as cursor:
            return cursor.execute(statement, values | vectors, prepare=False).fetchall()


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
