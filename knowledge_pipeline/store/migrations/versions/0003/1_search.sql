-- `kind` is text, table or code where a section's type has replaced that in `chunk_type`, and otherwise null.
-- `preamble` is searched with the content and never shown, such as the headings above it.
-- `page_labels` are the numbers that the file prints on each of the chunk's pages, or null where it prints none.
-- `page_row` is its row in kp.page_rows. A minor chunk is a contents page, a reference list or repeated boilerplate.
ALTER TABLE kp.chunks
    ADD kind text,
    ADD preamble text,
    ADD page_labels text[],
    ADD page_row integer,
    ADD is_minor boolean NOT NULL DEFAULT false,
    ADD heading_terms bigint[];

UPDATE kp.chunks SET kind = CASE WHEN table_json IS NULL THEN 'text' ELSE 'table' END
WHERE chunk_type NOT IN ('text', 'table', 'code') OR (chunk_type = 'table') = (table_json IS NULL);

DO $$
DECLARE
    generation bigint;
BEGIN
    FOR generation IN SELECT id FROM kp.generations WHERE dimension IS NOT NULL LOOP
        EXECUTE format(
            'ALTER TABLE kp.search_%1$s ADD kind text;
            UPDATE kp.search_%1$s SET kind = c.kind FROM kp.chunks c
            WHERE c.generation_id = %1$s AND c.id = chunk_id AND c.kind IS NOT NULL;
            CREATE INDEX ON kp.search_%1$s (kind) WHERE kind IS NOT NULL',
            generation
        );
    END LOOP;
END $$;

-- Texts with the same digest are copies of each other: they differ at most in spaces and line breaks.
CREATE FUNCTION kp.digest(content text) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(replace(replace(content, ' ', ''), E'\n', ''), 0);
-- The digest comes first, or the planner would scan this index for a chunk of a generation that it has no statistics on.
CREATE INDEX ON kp.chunks (kp.digest(content), generation_id);

-- The terms and the mean vector of a page's chunks. In a format without pages, a row stands for a section.
CREATE TABLE kp.page_rows (
    generation_id bigint NOT NULL,
    name_id bigint NOT NULL,
    page_row integer NOT NULL,
    length integer NOT NULL,
    chunk_ids uuid[] NOT NULL,
    term_ids bigint[] NOT NULL,
    term_counts smallint[] NOT NULL,
    embedding halfvec NOT NULL,
    PRIMARY KEY (generation_id, name_id, page_row)
) WITH (toast_tuple_target = 8160);

-- The terms by which a query can name a document. `field` says where the term stands.
CREATE TABLE kp.identity_terms (
    generation_id bigint NOT NULL,
    term_id bigint NOT NULL,
    name_id bigint NOT NULL,
    field smallint NOT NULL,
    PRIMARY KEY (generation_id, term_id, field, name_id)
);
CREATE INDEX ON kp.identity_terms (name_id);

CREATE OR REPLACE VIEW current_chunks AS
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
    d.readers
FROM kp.chunks c
JOIN kp.documents d ON d.id = c.document_id
JOIN kp.libraries l ON l.id = d.library_id AND l.active_generation_id = c.generation_id,
coalesce((d.contents -> 'page_offset')::integer, 0) AS page_offset,
LATERAL (SELECT page_labels[1] AS label_from, page_labels[cardinality(page_labels)] AS label_to) labels;
