"""Text to trees. Formulas, priors, subsets and derived quantities share one expression grammar."""
