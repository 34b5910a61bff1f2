"""Holds the row and column model that XLSX and CSV share, and formats values as a spreadsheet does."""
