-- The groups that may read a version, or a refused file's name. Null means everyone who may read the library.
-- No version has a reader that a later version of its name lacks.
ALTER TABLE kp.documents ADD readers text[];
ALTER TABLE kp.seen_files ADD readers text[];
CREATE INDEX ON kp.documents (library_id) WHERE readers IS NOT NULL;

-- An application's token may pass its end user's groups in place of its own.
ALTER TABLE kp.tokens ADD groups text[] NOT NULL DEFAULT '{}', ADD is_application boolean NOT NULL DEFAULT false;

-- The one check of readers. The operator's groups are null.
CREATE FUNCTION kp.may_read(readers text[], groups text[]) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN groups IS NULL OR readers IS NULL OR readers && groups;
