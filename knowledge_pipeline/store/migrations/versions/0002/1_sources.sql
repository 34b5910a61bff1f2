-- `kp ingest --sync` keeps its files under an origin for each folder, and fills that from the documents.
DELETE FROM kp.seen_files WHERE origin = 'sync';

-- The start of the first listing that did not show the file. It stays set while the file's deletion is held.
ALTER TABLE kp.seen_files ADD missed_at timestamptz;
