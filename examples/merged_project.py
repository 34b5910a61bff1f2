"""Another Dagster project that takes the pipeline in, and builds on its index."""

import os

import dagster as dg
import psycopg

from knowledge_pipeline import build_defs


@dg.asset
def index() -> None:
    """The project's own asset of this name. Under the prefix, the pipeline's is `kb/index`."""


@dg.asset(deps=[dg.AssetKey(["kb", "index"])])
def chunks_by_library() -> dg.MaterializeResult:
    with psycopg.connect(os.environ["KP_DATABASE_URL"]) as db:
        counts = db.execute("SELECT library, count(*) FROM current_chunks GROUP BY library").fetchall()
    return dg.MaterializeResult(metadata=dict(counts))


count_chunks = dg.define_asset_job("count_chunks", [chunks_by_library])
defs = dg.Definitions.merge(
    build_defs(key_prefix="kb"), dg.Definitions([index, chunks_by_library], jobs=[count_chunks])
)
