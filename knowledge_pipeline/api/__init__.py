"""What the command line, the HTTP service and Python programs can do, each operation once.

`knowledge_pipeline` exports the public part. Dagster is imported only when there is a run to start.
"""
