"""Writes a library's report and its export, and posts the notice of a failed run.

`tables`, `page` and `spreadsheet` import pandas, so they are themselves imported on use.
"""
