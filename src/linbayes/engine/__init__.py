"""A request and data to a posterior: the only place where the stages are joined."""
