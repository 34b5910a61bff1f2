"""Text analysis: the terms of a chunk or a query, and the places and phrases that a query names."""
