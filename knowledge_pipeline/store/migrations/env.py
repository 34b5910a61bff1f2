"""Alembic's entry point. `store.schema` supplies the connection and holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="kp")
with context.begin_transaction():
    # A migration may rewrite every row. A server's limit for ordinary statements must not keep the store shut.
    context.execute("SET LOCAL statement_timeout = 0")
    context.run_migrations()
