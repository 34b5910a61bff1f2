"""The way from a file to search rows, with no knowledge of Dagster or HTTP.

`intake` stores a file as a version with a task. `queue` claims the task and runs the `stages`, which are the assets.
`versions` publishes, refreshes, deletes and verifies what is stored.
"""
