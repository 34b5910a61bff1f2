-- `labels` were given to an archive or a chat log of this name as a whole, or are the readers of a deleted document.
-- `withheld_sha` is the content with which a person deleted the name. An archive's member with that content stays out.
ALTER TABLE kp.names ADD labels jsonb, ADD withheld_sha text;
CREATE INDEX ON kp.names (library_id, withheld_sha) WHERE withheld_sha IS NOT NULL;
CREATE INDEX ON kp.names (library_id) WHERE labels -> 'readers' <> 'null';

-- The content of a purged member is not known. It is told from a deleted library's by its archive, which is still there.
UPDATE kp.names n SET withheld_sha = coalesce(
    (SELECT blob_sha FROM kp.documents WHERE name_id = n.id ORDER BY version DESC LIMIT 1), ''
)
FROM (SELECT id, substring(name FROM '(?i)^.*?\.zip(?=/)') AS archive FROM kp.names) named
WHERE named.id = n.id AND last_version > 0 AND archive IS NOT NULL
  AND NOT EXISTS (SELECT FROM kp.documents WHERE name_id = n.id AND retired_at IS NULL)
  AND (
      EXISTS (SELECT FROM kp.documents WHERE library_id = n.library_id AND name ^@ (archive || '/'))
      OR EXISTS (SELECT FROM kp.seen_files WHERE library_id = n.library_id AND name = archive)
  );

-- A member of an archive has a row, with its archive's name. `moved_to` is the version that a renamed file became.
ALTER TABLE kp.seen_files
    ADD archive text,
    ADD has_left boolean NOT NULL DEFAULT false,
    ADD moved_to bigint REFERENCES kp.documents ON DELETE SET NULL;
CREATE INDEX ON kp.seen_files (library_id, archive) WHERE archive IS NOT NULL;
CREATE INDEX ON kp.seen_files (moved_to) WHERE moved_to IS NOT NULL;

-- Each archive is listed again, which gives its members their rows. Those that are stored get one now, so that any
-- that have left it meanwhile are missed.
INSERT INTO kp.seen_files (library_id, origin, name, signature, uri, sha, archive)
SELECT f.library_id, f.origin, d.name, '', f.uri, d.blob_sha, f.name
FROM kp.seen_files f JOIN kp.documents d ON (d.library_id, d.source) = (f.library_id, f.uri)
WHERE f.name ILIKE '%.zip' AND d.name ^@ (f.name || '/') AND d.is_current
ON CONFLICT DO NOTHING;
UPDATE kp.seen_files SET signature = '', sha = NULL WHERE name ILIKE '%.zip';

-- Rules now match more of what they mean, so each source's next sweep applies them to its stored documents.
ALTER TABLE kp.sources ADD are_rules_applied boolean NOT NULL DEFAULT false;
