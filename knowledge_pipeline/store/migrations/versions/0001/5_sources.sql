-- The folders and buckets that libraries follow. A URL never holds credentials.
CREATE TABLE kp.sources (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    url text NOT NULL,
    options jsonb NOT NULL,
    swept_at timestamptz,
    -- What was wrong with the last listing that ended.
    error jsonb,
    UNIQUE (library_id, url)
);

-- A listing of a followed place that one sweep could not finish. An inbox folder's library may not exist yet.
CREATE TABLE kp.listings (
    library text NOT NULL,
    origin text NOT NULL,
    progress jsonb NOT NULL,
    PRIMARY KEY (library, origin)
);

-- Files of a followed place, such as the inbox, as they were last dealt with.
CREATE TABLE kp.seen_files (
    library_id bigint NOT NULL REFERENCES kp.libraries,
    origin text NOT NULL,
    name text NOT NULL,
    signature text NOT NULL,
    uri text,
    sha text,
    error jsonb,
    -- Raised when a listing that outlasts its sweep has shown the file.
    listed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (library_id, origin, name)
);
CREATE INDEX ON kp.seen_files (library_id, name);
