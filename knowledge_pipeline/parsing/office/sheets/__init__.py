"""The row and column model that XLSX and CSV share, and values as a spreadsheet shows them."""
