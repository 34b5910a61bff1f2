"""Reads a document's tables as typed columns, and filters and aggregates them.

`sheet` and `query` import pandas, so they are themselves imported on use.
"""
