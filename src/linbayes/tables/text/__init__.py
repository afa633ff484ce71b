"""Delimited text: working out how it is laid out, and reading it in pieces."""
