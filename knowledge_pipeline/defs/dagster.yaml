# Dagster keeps its runs and events in Postgres: in KP_DAGSTER_DATABASE_URL, else beside KP_DATABASE_URL,
# else in the private cluster, which this starts.
storage:
  custom:
    module: knowledge_pipeline.defs.storage
    class: PooledPostgresStorage

# One run of each kind at a time. The default is ten, each with its own copy of the model.
concurrency:
  pools:
    granularity: run
    default_limit: 1

# A step retries its own documents; running a whole range again would mend nothing more.
run_retries:
  enabled: false
  retry_on_asset_or_op_failure: false

run_queue:
  dequeue_interval_seconds: 1

run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 45
  cancel_timeout_seconds: 45

sensors:
  use_threads: true
  num_workers: 4

retention:
  sensor:
    purge_after_days:
      skipped: 1
      success: 30
      failure: 30

nux:
  enabled: false

telemetry:
  enabled: false
