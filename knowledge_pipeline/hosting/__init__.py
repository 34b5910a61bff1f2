"""Runs Dagster on the pipeline's own instance, for `kp up`, `kp worker` and the commands that wait for documents.

This package may reach into Dagster, because the instance is ours. The definitions never import it.
"""
