"""Distributions of the errors: the `Likelihood` protocol, and its members."""

# Defining a likelihood makes its name known to the parser and to saved fits.

__all__ = ["normal", "student"]
