DROP VIEW kp.document_states;

-- The labels that a person gave a version, and those of a source's rules. `readers` and `metadata` follow from them.
ALTER TABLE kp.documents ADD own_labels jsonb NOT NULL DEFAULT '{}', ADD rule_labels jsonb NOT NULL DEFAULT '{}';

-- All stored labels count as a person's, but for the tags that a file states. The Python step then finds the rules'.
UPDATE kp.documents d SET
    own_labels = jsonb_build_object(
        'readers', readers, 'readers_by', CASE WHEN readers IS NOT NULL THEN 'person' END,
        'tags', (
            SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(d.metadata) WHERE NOT EXISTS (
                SELECT FROM kp.documents v WHERE v.name_id = d.name_id AND v.summary -> 'metadata' -> key = value
            )
        )
    )
WHERE readers IS NOT NULL OR metadata <> '{}';

-- A stated tag that was removed, or that waits to be masked, must not come back from the summary.
UPDATE kp.documents SET summary = jsonb_set(summary, '{metadata}', (
    SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(summary -> 'metadata') WHERE metadata ? key
))
WHERE summary -> 'metadata' <> '{}';

-- `kp ingest --sync` recorded the readers that it gave.
UPDATE kp.documents d SET own_labels = own_labels || '{"readers_by": "sync"}' FROM kp.seen_files f
WHERE (f.library_id, f.name, f.readers) = (d.library_id, d.name, d.readers) AND f.origin ^@ 'sync:';

-- A document's status follows from its row and its tasks, so the two cannot disagree.
CREATE VIEW kp.document_states AS
SELECT d.*, l.name AS library, b.size, own_labels AS own, rule_labels AS ruled,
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

-- A sweep looks among these for the earlier name of each new file.
CREATE INDEX ON kp.documents (library_id)
    WHERE own_labels @> '{"readers_by": "person"}' AND readers IS NOT NULL AND source IS NOT NULL;
