"""The code location that `workspace.yaml` loads."""

import dagster as dg

from knowledge_pipeline.integration import build_defs
from knowledge_pipeline.settings import load_settings

# With the in-process executor, a backfill from the UI loads the model once for each range of partitions.
defs = dg.Definitions.merge(build_defs(load_settings().key_prefix), dg.Definitions(executor=dg.in_process_executor))
