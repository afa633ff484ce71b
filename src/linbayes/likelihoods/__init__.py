"""Distributions of the errors: the `Likelihood` protocol, and its members."""

# Defining a likelihood makes its name known to the parser and to saved fits.
from linbayes.likelihoods import ar1, normal, student

__all__ = ["ar1", "normal", "student"]
