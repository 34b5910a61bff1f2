"""Writes the index: its generations, chunks, search rows and scan pages."""
