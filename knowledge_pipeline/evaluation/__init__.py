"""Scores search on questions: one type of question, one runner and one set of scores."""
