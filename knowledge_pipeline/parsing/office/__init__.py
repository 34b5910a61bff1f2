"""Parsers for Word, Excel and PowerPoint files, and their PDF previews."""
