"""Parsers for e-mail messages, saved as EML or as Outlook MSG."""
