"""Reads the index: filters, search legs, the evidence for ranking, and citations."""
