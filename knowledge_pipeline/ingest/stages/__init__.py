"""The table of stages, their cache, and a file for each asset."""
