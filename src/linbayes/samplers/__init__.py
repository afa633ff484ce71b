"""The `Sampler` protocol, what samplers share, and the one driver that runs them all."""
