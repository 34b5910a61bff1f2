"""Brings every index to one layout, from its stored chunks and vectors and with no model.

An index of format 0001 gets today's terms and half precision. It keeps its key, so a backfill still replaces it.
Every document's identity gets its subject, and the counts by which a query's word is trusted to name it.
"""

from collections.abc import Sequence
from typing import Any, cast

import psycopg
from alembic import op
from psycopg import sql

from knowledge_pipeline.analysis.subject import subject_of
from knowledge_pipeline.analysis.terms import label_terms, term_counts

revision = "0007"
down_revision = "0006"

Db = psycopg.Connection[Any]
LABEL, TITLE, OPENING, YEAR = 1, 2, 3, 4
MAX_HALF_DIMENSION = 4_000
MAX_TERM_COUNT = 2**15 - 1


def upgrade() -> None:
    db = cast(Db, op.get_bind().connection.driver_connection)
    db.execute(
        """
        DROP TABLE kp.page_rows;
        ALTER TABLE kp.chunks DROP page_row;
        -- `mentions` of the document's `chunks` hold the term.
        ALTER TABLE kp.identity_terms ADD mentions integer NOT NULL DEFAULT 0, ADD chunks integer NOT NULL DEFAULT 0;
        """
    )
    query = "SELECT id, dimension, key LIKE '%:1', is_half FROM kp.generations WHERE dimension IS NOT NULL"
    for generation, dimension, has_old_terms, is_half in db.execute(query).fetchall():
        table = sql.Identifier("kp", f"search_{generation}")
        if not is_half:
            _halve(db, table, dimension)
        query = "SELECT DISTINCT name_id, document_id FROM kp.chunks WHERE generation_id = %s"
        for name, document in db.execute(query, [generation]).fetchall():
            query = """
                SELECT id, content, section_title, preamble FROM kp.chunks
                WHERE document_id = %s AND generation_id = %s ORDER BY ordinal
            """
            chunks = db.execute(query, [document, generation]).fetchall()
            if has_old_terms:
                _rewrite_terms(db, table, generation, chunks)
            _rewrite_identity(db, table, generation, name, document, [content for _, content, *_ in chunks])
        if has_old_terms:
            _recount(db, table, generation)
        if not is_half:
            _add_graph(db, table, dimension)
    db.execute("ALTER TABLE kp.generations DROP is_half")


def _halve(db: Db, table: sql.Identifier, dimension: int) -> None:
    query = """
        SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE indrelid = %s::regclass AND amname = 'hnsw'
    """
    for (graph,) in db.execute(query, [table.as_string(db)]).fetchall():
        db.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier("kp", graph)))
    db.execute(sql.SQL("ALTER TABLE {} ALTER embedding TYPE halfvec({})").format(table, dimension))


def _add_graph(db: Db, table: sql.Identifier, dimension: int) -> None:
    half = sql.SQL("(embedding::halfvec({})) halfvec_ip_ops")
    binary = sql.SQL("(binary_quantize(embedding)::bit({})) bit_hamming_ops")
    operand = (half if dimension <= MAX_HALF_DIMENSION else binary).format(dimension)
    db.execute(sql.SQL("CREATE INDEX ON {0} USING hnsw ({1}); ANALYZE {0}").format(table, operand))


def _rewrite_terms(db: Db, table: sql.Identifier, generation: int, chunks: Sequence[tuple[Any, ...]]) -> None:
    """Format 0001 stored no preamble. It was the section's title, unless the content began with that."""
    rows, headings = [], []
    for chunk, content, title, preamble in chunks:
        lead = preamble or (title if title and title not in content else "")
        counts = term_counts(f"{lead}\n{content}")
        ids = sorted(counts)
        rows.append((ids, [min(counts[term], MAX_TERM_COUNT) for term in ids], sum(counts.values()), chunk))
        headings.append((list(term_counts(title or "")), generation, chunk))
    query = sql.SQL("UPDATE {} SET term_ids = %s, term_counts = %s, length = %s WHERE chunk_id = %s").format(table)
    db.cursor().executemany(query, rows)
    db.cursor().executemany("UPDATE kp.chunks SET heading_terms = %s WHERE generation_id = %s AND id = %s", headings)


def _rewrite_identity(
    db: Db, table: sql.Identifier, generation: int, name: int, document: int, texts: Sequence[str]
) -> None:
    """A title is not among the chunks, so its terms stay as they are."""
    query = "DELETE FROM kp.identity_terms WHERE generation_id = %s AND name_id = %s RETURNING term_id, field"
    rows = [row for row in db.execute(query, [generation, name]) if row[1] == TITLE]
    (labels,) = db.execute("SELECT shown_name, metadata FROM kp.documents WHERE id = %s", [document])
    subject = subject_of(texts)
    for field, terms in {LABEL: label_terms(*labels), OPENING: subject.names, YEAR: subject.year}.items():
        rows += [(term, field) for term in terms]
    statement = sql.SQL(
        """
        INSERT INTO kp.identity_terms SELECT %s, term, %s, field, coalesce(mentions, 0), %s
        FROM unnest(%s::bigint[], %s::smallint[]) AS given(term, field) LEFT JOIN (
            SELECT unnest(term_ids) AS term, count(*) AS mentions FROM {} WHERE name_id = %s GROUP BY 1
        ) counted USING (term)
        """
    ).format(table)
    db.execute(statement, [generation, name, len(texts), [row[0] for row in rows], [row[1] for row in rows], name])


def _recount(db: Db, table: sql.Identifier, generation: int) -> None:
    statements = sql.SQL(
        """
        UPDATE kp.generations SET total_length = (SELECT coalesce(sum(length), 0) FROM {table}) WHERE id = {id};
        DELETE FROM kp.terms WHERE generation_id = {id};
        INSERT INTO kp.terms SELECT {id}, unnest(term_ids), count(*) FROM {table} GROUP BY 2;
        """
    )
    db.execute(statements.format(table=table, id=generation))
