"""Reads a document's tables as typed columns, and filters and aggregates them.

All modules but `cells`, `labels` and `records` import pandas, so callers import them only when they need them.
"""
