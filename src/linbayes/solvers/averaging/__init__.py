"""Bayesian model averaging under the g-prior."""
