"""Reads a document's tables as typed columns, and filters and aggregates them.

All but `cells`, `labels` and `records` import pandas, so they are themselves imported on use.
"""
