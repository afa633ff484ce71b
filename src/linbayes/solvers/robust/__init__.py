"""Intervals that assume neither equal variance nor independence within clusters."""
