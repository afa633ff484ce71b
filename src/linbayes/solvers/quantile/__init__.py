"""Quantile regression: a smoothed minimum of the check loss, and a posterior from its sandwich."""
