-- The questions that a library is scored on. `key` hashes the query and its documents.
CREATE TABLE kp.questions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    key text NOT NULL,
    body jsonb NOT NULL,
    UNIQUE (library_id, key)
);

-- The documents that answer a question, each with the content that it had then.
CREATE TABLE kp.question_documents (
    question_id bigint NOT NULL REFERENCES kp.questions ON DELETE CASCADE,
    name_id bigint NOT NULL REFERENCES kp.names ON DELETE CASCADE,
    blob_sha text NOT NULL
);
CREATE INDEX ON kp.question_documents (question_id);
CREATE INDEX ON kp.question_documents (name_id);

-- The chunks of every generation, so that one which is not live can be searched and scored.
CREATE VIEW kp.cited_chunks AS
SELECT l.name AS library, d.name AS document_name, d.version, d.source, d.metadata,
    c.id AS chunk_id, c.ordinal AS chunk_index, c.chunk_type, d.summary ->> 'page_kind' AS page_kind,
    c.page_from, c.page_to, c.section_title, c.content, c.parent_text, c.table_json, c.boxes, c.ocr,
    d.published_at AS updated_at, d.id AS document_id, d.partition_key,
    coalesce(c.kind, c.chunk_type) AS kind,
    -- Confirmed page numbers come first, then those that the file prints. Front matter with neither is counted
    -- from the start of the file.
    CASE
        WHEN label_from IS NOT NULL AND label_to IS NOT NULL AND (page_offset = 0 OR c.page_from < 1)
            THEN concat_ws(CASE WHEN label_from ~ '-' THEN ' to ' ELSE '-' END,
                label_from, nullif(label_to, label_from))
        WHEN c.page_from >= 1 THEN concat_ws('-', c.page_from, nullif(c.page_to, c.page_from))
        ELSE concat_ws('-', c.page_from + page_offset, nullif(c.page_to, c.page_from) + page_offset) || ' of the file'
    END AS page_label,
    d.readers, c.generation_id, l.active_generation_id
FROM kp.chunks c
JOIN kp.documents d ON d.id = c.document_id
JOIN kp.libraries l ON l.id = d.library_id,
coalesce((d.contents -> 'page_offset')::integer, 0) AS page_offset,
LATERAL (SELECT page_labels[1] AS label_from, page_labels[cardinality(page_labels)] AS label_to) labels;

CREATE OR REPLACE VIEW current_chunks AS
SELECT library, document_name, version, source, metadata, chunk_id, chunk_index, chunk_type, page_kind, page_from,
    page_to, section_title, content, parent_text, table_json, boxes, ocr, updated_at, document_id, partition_key, kind,
    page_label, readers
FROM kp.cited_chunks WHERE generation_id = active_generation_id;
