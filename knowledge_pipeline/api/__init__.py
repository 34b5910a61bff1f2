"""Implements each operation once, for the command line, the HTTP service and Python programs.

`knowledge_pipeline` exports the public part. Dagster is imported only when there is a run to start.
"""
