"""Keeps a library healthy: garbage collection, consistency checks, report counts, test questions and scores."""
