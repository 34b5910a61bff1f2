"""The Postgres server itself: the private cluster, other people's servers, the schema and its privileges."""
