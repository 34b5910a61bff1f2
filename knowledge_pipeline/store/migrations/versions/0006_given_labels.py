"""Labels by who gave them, and archives as folders: the SQL files in the folder `0006`."""

from pathlib import Path

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
