"""The assets: those with a partition for each document, and those that cover whole libraries."""
