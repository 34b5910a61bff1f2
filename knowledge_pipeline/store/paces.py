"""The seconds that this installation's recent runs took for each unit of work."""

from typing import LiteralString

from knowledge_pipeline.store.database import Db

# The work is `page`, `llm_call`, `chunk of <model>`, or `document` for all other stages.
RECENT: LiteralString = """
    WITH stages AS (
        SELECT document_id, key AS stage, value -> 'facts' AS facts, (value #> '{facts,seconds}')::float AS seconds
        FROM (
            SELECT * FROM kp.tasks WHERE kind = 'text' AND state = 'done' AND since IS NOT NULL
            ORDER BY since DESC LIMIT 500
        ) t, jsonb_each(reports)
    ), counted AS (
        SELECT document_id, seconds, work, units FROM stages LEFT JOIN LATERAL (
            SELECT 'page', (facts -> 'pages')::integer WHERE stage = 'pages' AND facts @> '{"parsed": true}'
            UNION ALL SELECT 'chunk of ' || (facts ->> 'model'), (facts -> 'encoded')::integer
            WHERE stage = 'dense_embeddings'
            UNION ALL SELECT 'llm_call', (facts -> 'chunks')::integer
            WHERE stage = 'chunks' AND facts @> '{"strategy": "contextual"}'
        ) w(work, units) ON units > 0
    )
    SELECT coalesce(work, 'document') AS work,
        sum(seconds) / coalesce(sum(units), count(DISTINCT document_id)) AS seconds
    FROM counted WHERE seconds IS NOT NULL GROUP BY 1 ORDER BY 1
"""


def remember(db: Db) -> None:
    """A backfill overwrites its documents' reports, even if it finds all of its work in the caches."""
    db.execute(f"INSERT INTO kp.paces {RECENT} ON CONFLICT (work) DO UPDATE SET seconds = excluded.seconds")


def known(db: Db) -> dict[str, float]:
    return {row["work"]: row["seconds"] for query in ("SELECT * FROM kp.paces", RECENT) for row in db.execute(query)}
