CREATE INDEX ON kp.documents (library_id, jsonb_hash_extended(recipe, 0), reported_stale, id) WHERE is_current;
CREATE INDEX ON kp.documents (library_id) WHERE reported_stale AND NOT is_current;
CREATE INDEX ON kp.documents (library_id) WHERE retired_at IS NULL AND NOT is_current;
CREATE INDEX ON kp.seen_files (library_id) WHERE error IS NOT NULL;

-- The queue is read by library, from its head. A task whose end was not recorded gets its document's date.
ALTER TABLE kp.tasks ADD library_id bigint;
UPDATE kp.tasks t SET library_id = d.library_id, since = coalesce(t.since, d.published_at, d.created_at)
FROM kp.documents d WHERE d.id = t.document_id;
ALTER TABLE kp.tasks ALTER library_id SET NOT NULL, ALTER since SET NOT NULL;
DROP INDEX kp.tasks_kind_document_id_idx, kp.tasks_since_idx;
CREATE INDEX ON kp.tasks (kind, library_id, (attempt = 0), document_id) WHERE is_owed;
CREATE INDEX ON kp.tasks (since, document_id) WHERE NOT is_owed;
CREATE INDEX ON kp.tasks (library_id, since, document_id) WHERE NOT is_owed;

-- Without these the planner expects unread pages in nearly every document, and each search reads them all.
CREATE STATISTICS kp.unread_pages ON (summary -> 'unread_pages') FROM kp.documents;
ANALYZE kp.documents;
