"""Normal errors under flat and normal priors: the exact posterior, and the Gibbs and Metropolis samplers."""
