"""One file for each sampler, and one driver that runs them all."""
