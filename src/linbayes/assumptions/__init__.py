"""Checks of a model's own assumptions, on an excerpt of its rows. docs/assumptions.md describes them."""
