"""Everything that is kept: originals in a blob store, all else in Postgres. SQL is written here and nowhere else.

`database.Store` opens the connections. The other modules are plain functions over one of them, a module per table
or group of tables, so that a caller decides what belongs in one transaction.
"""
