"""A table for the values that the definitions keep between runs."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("CREATE TABLE kp.dagster_state (name text PRIMARY KEY, value jsonb)")
