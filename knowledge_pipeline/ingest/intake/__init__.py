"""Turns a file into a version and a task. This covers validation, names, admission and the sources of files."""
