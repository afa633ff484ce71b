"""The summary of the rows, and the priors in the coordinates in which solvers work."""
