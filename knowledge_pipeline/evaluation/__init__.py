"""Scores chunk strategies and search modes on labelled queries, through the product's own index and search."""
