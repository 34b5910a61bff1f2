DROP VIEW kp.document_states;

-- A deleted version can be restored for some days after deleted_at. For those deleted before, the days start now.
ALTER TABLE kp.documents ADD deleted_at timestamptz;
UPDATE kp.documents SET deleted_at = now() WHERE is_deleted;
ALTER TABLE kp.documents DROP is_deleted;
ALTER TABLE kp.documents ADD is_deleted boolean NOT NULL GENERATED ALWAYS AS (deleted_at IS NOT NULL) STORED;

-- These recipes do not record the stages' versions. An empty list of stages makes each document stale once.
-- The summary lists the scan pages that nothing read, in place of a note about them.
UPDATE kp.documents SET
    recipe = recipe || '{"stages": ""}',
    summary = summary || jsonb_build_object(
        'unread_pages', CASE WHEN recipe @> '{"ocr": true}' THEN '[]' ELSE summary -> 'scan_pages' END,
        'notes', jsonb_path_query_array(summary, '$.notes[*] ? (@.code != "scans_not_searchable")')
    )
WHERE summary IS NOT NULL;

-- A document's status follows from its row and its tasks, so the two cannot disagree.
CREATE VIEW kp.document_states AS
SELECT d.*, l.name AS library, b.size,
    CASE
        WHEN d.is_deleted THEN 'deleted'
        WHEN d.published_at IS NULL AND d.retired_at IS NOT NULL THEN 'failed'
        WHEN is_unpublished AND 'failed' IN (t.state, v.state) THEN 'failed'
        WHEN is_unpublished AND t.state = 'processing' THEN 'processing'
        WHEN is_unpublished THEN 'pending'
        WHEN v.state <> 'done' OR d.summary -> 'notes' @> '[{"code": "partial"}]' THEN 'partial'
        ELSE 'ready'
    END AS status,
    coalesce(t.error, v.error) AS error,
    t.state AS text_state, v.state AS visual_state, p.state AS preview_state, p.error AS preview_error,
    coalesce(t.step, v.step) AS step,
    CASE WHEN t.step IS NULL THEN coalesce(v.done, 0) ELSE t.done END AS done,
    CASE WHEN t.step IS NULL THEN coalesce(v.total, 0) ELSE t.total END AS total,
    t.encoded,
    CASE WHEN d.retired_at IS NULL THEN least(t.retry_at, v.retry_at) END AS retry_at,
    awaits_masking,
    -- The version that stands for its name in listings.
    d.retired_at IS NULL AND NOT EXISTS (
        SELECT FROM kp.documents n WHERE n.name_id = d.name_id AND n.version > d.version AND n.retired_at IS NULL
    ) AS is_newest,
    -- The visual model finds a page that has no text.
    CASE WHEN v.state <> 'failed' THEN '[]' ELSE coalesce(d.summary -> 'unread_pages', '[]') END AS unread_pages
FROM kp.documents d
JOIN kp.libraries l ON l.id = d.library_id
JOIN kp.blobs b ON b.sha = d.blob_sha
JOIN kp.tasks t ON t.document_id = d.id AND t.kind = 'text'
LEFT JOIN kp.tasks v ON v.document_id = d.id AND v.kind = 'visual'
LEFT JOIN kp.tasks p ON p.document_id = d.id AND p.kind = 'preview',
LATERAL (SELECT d.is_current AND d.recipe @> '{"index": "withdrawn"}') m(awaits_masking),
LATERAL (SELECT d.published_at IS NULL OR awaits_masking) u(is_unpublished);

-- A search that finds nothing counts these.
CREATE INDEX ON kp.documents (library_id)
WHERE is_current AND (recipe @> '{"index": "withdrawn"}' OR summary -> 'unread_pages' <> '[]');
