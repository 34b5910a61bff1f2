"""Plans changes to a library, backfills each, and prints what was planned beside what happened.

    python -m benchmarks.plan LIBRARY [KEY=VALUE ...]

The library is in the store of KP_DATA_DIR, which should be a copy: the changes stay, and its tables are rewritten to
measure them. Each argument is one change, made after the one before. The seconds are those of `kp backfill`.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from psycopg import sql

from knowledge_pipeline.api import changes
from knowledge_pipeline.api.libraries import change_settings
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import Store, open_store
from knowledge_pipeline.store.rows import scalar

CHANGES = ["chunk_size=250", "chunk_strategy=parent_child", "chunk_size=900", "chunk_strategy=semantic"]


def stored_bytes(store: Store) -> int:
    """Return the size of the schema's tables and indexes, with no dead rows."""
    tables = "SELECT oid, relname FROM pg_class WHERE relnamespace = 'kp'::regnamespace AND relkind = 'r'"
    with store.connect() as db:
        for row in db.execute(tables).fetchall():
            db.execute(sql.SQL("VACUUM FULL {}").format(sql.Identifier("kp", row["relname"])))
        return int(scalar(db.execute(f"SELECT sum(pg_total_relation_size(oid)) FROM ({tables}) t")))


def main(name: str, given: list[str]) -> None:
    store = open_store(load_settings())
    size = stored_bytes(store)
    print("| Change | Chunks planned, encoded | Bytes planned, stored | Seconds planned, taken |")
    for each in given or CHANGES:
        change = dict([each.split("=", 1)])
        plan = changes.plan(store, name, change)
        change_settings(store, name, change)
        started = time.monotonic()
        command = [str(Path(sys.executable).with_name("kp")), "backfill", "-l", name, "--json"]
        lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
        seconds, encoded = time.monotonic() - started, sum(json.loads(line)["embedded"] or 0 for line in lines)
        before, size = size, stored_bytes(store)
        counts = f"{plan.chunks_to_encode}, {encoded} | {plan.size_change_bytes:,}, {size - before:,}"
        print(f"| {each[:60]} | {counts} | {plan.seconds}, {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
