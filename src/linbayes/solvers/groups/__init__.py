"""Multilevel models: regression with normal effects for groups of rows, which are integrated out."""
