"""What is written out about a whole library: its report, its export, and the notice of a failed run.

`tables`, `page` and `spreadsheet` import pandas, so they are themselves imported on use.
"""
