"""Alembic's entry point. `store.schema` supplies the connection and holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="kp")
with context.begin_transaction():
    context.run_migrations()
