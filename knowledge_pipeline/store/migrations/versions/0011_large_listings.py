"""An index on parts of names, and counts by readers: the SQL files in the folder `0011`."""

from pathlib import Path

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
