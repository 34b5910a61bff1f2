-- `kp ingest --sync` keeps its files under an origin for each folder, and fills that from the documents.
DELETE FROM kp.seen_files WHERE origin = 'sync';
