-- A deleted library keeps its row and its names, so that a version number is never reused.
CREATE TABLE kp.libraries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    settings jsonb NOT NULL,
    active_generation_id bigint,
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz
);

CREATE TABLE kp.workspaces (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    settings jsonb NOT NULL
);

CREATE TABLE kp.bindings (
    workspace_id bigint NOT NULL REFERENCES kp.workspaces ON DELETE CASCADE,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    priority integer NOT NULL,
    PRIMARY KEY (workspace_id, library_id)
);

CREATE TABLE kp.blobs (
    sha text PRIMARY KEY,
    size bigint NOT NULL,
    ref_count integer NOT NULL CHECK (ref_count >= 0)
);

-- The row that is locked for any change to a name's versions.
CREATE TABLE kp.names (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    name text NOT NULL,
    last_version integer NOT NULL DEFAULT 0,
    UNIQUE (library_id, name)
);

-- A row per version. It is live until a later version retires it or it is deleted.
CREATE TABLE kp.documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    name_id bigint NOT NULL REFERENCES kp.names,
    name text NOT NULL,
    version integer NOT NULL,
    partition_key text NOT NULL,
    blob_sha text NOT NULL REFERENCES kp.blobs,
    source text,
    metadata jsonb NOT NULL,
    contents jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    is_current boolean NOT NULL DEFAULT false,
    published_at timestamptz,
    retired_at timestamptz,
    is_deleted boolean NOT NULL DEFAULT false,
    -- What the pipeline made of it, and the settings and code versions that it was made with.
    summary jsonb,
    recipe jsonb,
    -- What Dagster's settings_current check last said.
    reported_stale boolean NOT NULL DEFAULT false,
    UNIQUE (name_id, version),
    CHECK (NOT (is_current AND retired_at IS NOT NULL))
);
CREATE UNIQUE INDEX ON kp.documents (name_id) WHERE is_current;
CREATE INDEX ON kp.documents USING hash (partition_key);
CREATE INDEX ON kp.documents (library_id, name);
CREATE INDEX ON kp.documents (blob_sha);
CREATE INDEX ON kp.documents USING gin (metadata jsonb_path_ops) WHERE is_current;

-- The work owed to a document, a row per kind of run.
CREATE TABLE kp.tasks (
    document_id bigint NOT NULL REFERENCES kp.documents ON DELETE CASCADE,
    kind text NOT NULL CHECK (kind IN ('text', 'visual', 'preview')),
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'processing', 'done', 'failed')),
    -- The lease of the command that will run it, or of the run that does.
    holder bigint,
    -- Rises with every attempt, so that an earlier attempt that is still alive can write nothing.
    attempt integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    deaths integer NOT NULL DEFAULT 0,
    step text,
    done integer NOT NULL DEFAULT 0,
    total integer NOT NULL DEFAULT 0,
    encoded integer NOT NULL DEFAULT 0,
    error jsonb,
    -- What each asset last reported, to repeat while the document is fresh.
    reports jsonb NOT NULL DEFAULT '{}',
    -- Between publishing and telling Dagster so. A run that dies there would leave a red partition behind.
    unreported boolean NOT NULL DEFAULT false,
    is_owed boolean GENERATED ALWAYS AS (state IN ('pending', 'processing') OR unreported) STORED,
    PRIMARY KEY (document_id, kind)
);
CREATE INDEX ON kp.tasks (kind, document_id) WHERE is_owed;

CREATE VIEW kp.live_leases AS
SELECT (classid::bigint << 32) | objid::bigint AS token
FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- A document's status follows from its row and its tasks, so the two cannot disagree.
CREATE VIEW kp.document_states AS
SELECT d.*, l.name AS library, b.size,
    CASE
        WHEN d.is_deleted THEN 'deleted'
        WHEN d.published_at IS NULL AND (d.retired_at IS NOT NULL OR 'failed' IN (t.state, v.state)) THEN 'failed'
        WHEN d.published_at IS NULL AND t.state = 'processing' THEN 'processing'
        WHEN d.published_at IS NULL THEN 'pending'
        WHEN v.state <> 'done' OR d.summary -> 'notes' @> '[{"code": "partial"}]' THEN 'partial'
        ELSE 'ready'
    END AS status,
    coalesce(t.error, v.error) AS error,
    t.state AS text_state, v.state AS visual_state, p.state AS preview_state, p.error AS preview_error,
    coalesce(t.step, v.step) AS step,
    CASE WHEN t.step IS NULL THEN coalesce(v.done, 0) ELSE t.done END AS done,
    CASE WHEN t.step IS NULL THEN coalesce(v.total, 0) ELSE t.total END AS total,
    t.encoded
FROM kp.documents d
JOIN kp.libraries l ON l.id = d.library_id
JOIN kp.blobs b ON b.sha = d.blob_sha
JOIN kp.tasks t ON t.document_id = d.id AND t.kind = 'text'
LEFT JOIN kp.tasks v ON v.document_id = d.id AND v.kind = 'visual'
LEFT JOIN kp.tasks p ON p.document_id = d.id AND p.kind = 'preview';
