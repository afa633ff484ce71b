"""Ridge, lasso and horseshoe priors."""
