"""Bayesian linear regression from a data file and a formula."""
