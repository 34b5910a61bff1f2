"""How many workers there are, which Postgres knows by their leases."""

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import scalar


def count_holders(db: Db, token: int) -> int:
    return int(scalar(db.execute("SELECT count(*) FROM kp.live_leases WHERE token = %s", [token])))
