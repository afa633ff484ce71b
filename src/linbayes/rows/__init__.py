"""Passes over the rows behind a fit: on threads or on Dask, and checked against what was fitted."""
