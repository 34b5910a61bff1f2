"""Keeps a library in step with a location: its inbox folder, a source, or a folder given to a command.

A sweep lists the location, admits its new and changed files, and then handles those that are gone.
"""
