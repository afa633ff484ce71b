"""What every layer shares: errors, findings, parameters, priors, limits, threads and files."""
