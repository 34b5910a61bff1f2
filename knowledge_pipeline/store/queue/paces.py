"""Measures how many seconds recent runs took for each unit of work, so that plans can estimate their duration."""

from typing import LiteralString

from knowledge_pipeline.store.database import Db

DOCUMENT_CHUNKS = 10  # a document's fixed cost is about that of this many chunks
# The units of work are `page`, `llm_call`, `chunk of <model>`, and `indexed chunk` for all other stages.
RECENT: LiteralString = """
    WITH stages AS (
        SELECT key AS stage, value -> 'facts' AS facts, (value #> '{facts,seconds}')::float AS seconds
        FROM (
            SELECT * FROM kp.tasks WHERE kind = 'text' AND state = 'done' AND since IS NOT NULL
            ORDER BY since DESC LIMIT 500
        ) t, jsonb_each(reports)
    ), counted AS (
        SELECT seconds, work, units FROM stages LEFT JOIN LATERAL (
            SELECT 'page', (facts -> 'pages')::integer WHERE stage = 'pages' AND facts @> '{"parsed": true}'
            UNION ALL SELECT 'chunk of ' || (facts ->> 'model'), (facts -> 'encoded')::integer
            WHERE stage = 'dense_embeddings'
            UNION ALL SELECT 'llm_call', (facts -> 'chunks')::integer
            WHERE stage = 'chunks' AND facts @> '{"strategy": "contextual"}'
        ) w(work, units) ON units > 0
    )
    SELECT * FROM (
        SELECT coalesce(work, 'indexed chunk') AS work, sum(seconds) / coalesce(
            sum(units), (SELECT sum((facts -> 'chunks')::integer + %(document)s) FROM stages WHERE stage = 'chunks')
        ) AS seconds
        FROM counted GROUP BY 1
    ) p WHERE seconds IS NOT NULL ORDER BY 1
"""
UPSERT: LiteralString = "ON CONFLICT (work) DO UPDATE SET seconds = excluded.seconds"


def remember(db: Db) -> None:
    """Save the current paces before a backfill overwrites the reports that they come from with cache hits."""
    db.execute(f"INSERT INTO kp.paces {RECENT} {UPSERT}", {"document": DOCUMENT_CHUNKS})


def save(db: Db, work: str, seconds: float) -> None:
    db.execute(f"INSERT INTO kp.paces VALUES (%s, %s) {UPSERT}", [work, seconds])


def known(db: Db) -> dict[str, float]:
    rows = [*db.execute("SELECT * FROM kp.paces"), *db.execute(RECENT, {"document": DOCUMENT_CHUNKS})]
    return {row["work"]: row["seconds"] for row in rows}
