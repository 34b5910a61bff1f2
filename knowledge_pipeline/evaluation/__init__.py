"""Scores search on test questions. Every source of questions shares one runner and one set of measures."""
