"""Dates and series of editions: the SQL files in the folder `0008`, and one step in Python."""

from pathlib import Path

from alembic import op
from psycopg.rows import tuple_row

from knowledge_pipeline.store.catalog.relabelling import tag_times
from knowledge_pipeline.store.rows import jsonb

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
    _read_tag_times()


def _read_tag_times() -> None:
    db = op.get_bind().connection.driver_connection
    assert db, "the migration has a connection"
    with db.cursor("tagged", row_factory=tuple_row) as tagged:
        tagged.execute("SELECT id, metadata FROM kp.documents WHERE metadata <> '{}'")
        while rows := tagged.fetchmany(1000):
            found = [(jsonb(times), key) for key, tags in rows if (times := tag_times(tags))]
            db.cursor().executemany("UPDATE kp.documents SET tag_times = %s WHERE id = %s", found)
