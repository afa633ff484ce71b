"""Samplers for Student-t errors, which need the rows themselves."""
