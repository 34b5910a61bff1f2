-- A library's index under one embedding profile and tokenizer. Its search rows are in kp.search_<id>,
-- which is made when the first vector shows the dimension.
CREATE TABLE kp.generations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    key text NOT NULL,
    profile jsonb NOT NULL,
    late boolean NOT NULL,
    dimension integer,
    row_count bigint NOT NULL DEFAULT 0,
    total_length bigint NOT NULL DEFAULT 0,
    UNIQUE (library_id, key)
);
ALTER TABLE kp.libraries ADD FOREIGN KEY (active_generation_id) REFERENCES kp.generations ON DELETE SET NULL;

-- How many of a generation's chunks hold each term.
CREATE TABLE kp.terms (
    generation_id bigint NOT NULL,
    term_id bigint NOT NULL,
    row_count integer NOT NULL,
    PRIMARY KEY (generation_id, term_id)
) WITH (fillfactor = 80);

-- The chunks of current documents.
CREATE TABLE kp.chunks (
    generation_id bigint NOT NULL,
    id uuid NOT NULL,
    name_id bigint NOT NULL,
    document_id bigint NOT NULL REFERENCES kp.documents,
    ordinal integer NOT NULL,
    chunk_type text NOT NULL,
    content text NOT NULL,
    section_title text,
    page_from integer NOT NULL,
    page_to integer NOT NULL,
    parent_text text,
    table_json jsonb,
    boxes jsonb NOT NULL,
    parts jsonb NOT NULL,
    ocr boolean NOT NULL,
    PRIMARY KEY (generation_id, id)
);
CREATE INDEX ON kp.chunks (name_id);
CREATE INDEX ON kp.chunks (document_id);

-- A scan page's multi-vector, and the few pooled vectors by which it is shortlisted.
CREATE TABLE kp.page_vectors (
    blob_sha text NOT NULL REFERENCES kp.blobs ON DELETE CASCADE,
    model text NOT NULL,
    page integer NOT NULL,
    patches halfvec[] NOT NULL,
    pooled halfvec[] NOT NULL,
    PRIMARY KEY (blob_sha, model, page)
);

-- The scan pages that search may return.
CREATE TABLE kp.visual_pages (
    id uuid PRIMARY KEY,
    library_id bigint NOT NULL,
    name_id bigint NOT NULL,
    document_id bigint NOT NULL REFERENCES kp.documents,
    blob_sha text NOT NULL,
    model text NOT NULL,
    page integer NOT NULL,
    FOREIGN KEY (blob_sha, model, page) REFERENCES kp.page_vectors
);
CREATE INDEX ON kp.visual_pages (library_id);
CREATE INDEX ON kp.visual_pages (name_id);
CREATE INDEX ON kp.visual_pages (blob_sha);

-- The way in for SQL users. A view over joins cannot be written to.
CREATE VIEW current_chunks AS
SELECT l.name AS library, d.name AS document_name, d.version, d.source, d.metadata,
    c.id AS chunk_id, c.ordinal AS chunk_index, c.chunk_type, d.summary ->> 'page_kind' AS page_kind,
    c.page_from, c.page_to, c.section_title, c.content, c.parent_text, c.table_json, c.boxes, c.ocr,
    d.published_at AS updated_at, d.id AS document_id, d.partition_key
FROM kp.chunks c
JOIN kp.documents d ON d.id = c.document_id
JOIN kp.libraries l ON l.id = d.library_id AND l.active_generation_id = c.generation_id;
