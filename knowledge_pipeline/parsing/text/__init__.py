"""Parsers for plain text, Markdown, CSV and JSON, and the reader of chat logs."""
