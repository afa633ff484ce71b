"""Priors, likelihoods and the exact posterior. No chains."""
