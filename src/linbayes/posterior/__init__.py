"""The `Posterior` and `Solver` protocols, and all that can be worked out from draws alone."""
