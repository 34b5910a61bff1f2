"""Editions: a document's date and status, the series that it belongs to, and the time that a question means."""
