"""Turns a file into search rows. Nothing here knows of Dagster or HTTP.

`intake` stores a file as a version with a task, and `labels` decides its readers and tags. `queue` claims the task and
runs the `stages`, which are the assets. `versions` publishes, refreshes, deletes and verifies what is stored.
"""
