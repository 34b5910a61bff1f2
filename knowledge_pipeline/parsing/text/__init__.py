"""Parsers for text formats such as Markdown, CSV, JSON, XML and LaTeX, and the reader of chat logs."""
