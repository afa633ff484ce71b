"""The ways to find a posterior. Only `catalogue` is imported from outside."""
