"""Bayes factors for terms under the default priors of Rouder, Morey, Speckman and Province (2012)."""
