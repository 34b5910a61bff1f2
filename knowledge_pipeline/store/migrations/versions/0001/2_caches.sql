-- A stage's output, keyed by a hash of its input, its settings and its code version.
CREATE TABLE kp.artefacts (
    key text PRIMARY KEY,
    kind text NOT NULL,
    blob_sha text NOT NULL REFERENCES kp.blobs ON DELETE CASCADE,
    payload bytea NOT NULL
);
CREATE INDEX ON kp.artefacts (blob_sha);
ALTER TABLE kp.artefacts ALTER payload SET STORAGE EXTERNAL; -- it is compressed already

-- Dense vectors by profile and exact text. name_id is the name that first needed one; a purge goes by it.
CREATE TABLE kp.vectors (
    profile text NOT NULL,
    passage bytea NOT NULL,
    name_id bigint,
    embedding vector NOT NULL,
    PRIMARY KEY (profile, passage)
);
CREATE INDEX ON kp.vectors (name_id);
