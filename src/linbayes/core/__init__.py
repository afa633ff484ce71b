"""What every layer shares: errors, findings, progress, limits and the request that describes a run."""
