"""Stores originals in a blob store and everything else in Postgres. SQL is written here and nowhere else.

`database.Store` opens the connections. The other modules are plain functions that take a connection, so the caller
decides what belongs in one transaction. The subpackages group those modules by what they serve.
"""
