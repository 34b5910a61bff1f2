"""Parses files into pages of typed blocks. Each format has one parser, listed in `formats`.

A parser's error message has no subject (`needs a password; ...`); `dispatch` puts the file's name before it.
Importing the table is cheap, because each parser imports its libraries on first use.
"""
