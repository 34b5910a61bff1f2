"""Writes a library's report and its export, and posts to the webhook.

`tables`, `page` and `spreadsheet` import pandas, so callers import them only when they need them.
"""
