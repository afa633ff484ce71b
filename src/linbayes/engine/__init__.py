"""A request and data to a result: the only place where the stages are joined."""
