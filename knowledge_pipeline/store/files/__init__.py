"""Files outside Postgres: the blob store, our own folders and remote file systems."""
