"""Normal errors whose covariance has unknowns of its own: a spread that changes, or autocorrelation."""
