"""From a file to search rows, with no knowledge of Dagster or HTTP.

`admission` stores a file and records the work that it is owed. `text`, `visual` and `preview` hold one function per
asset, `attempts` runs them for one document, and `publishing` makes the result visible in one transaction.
"""
