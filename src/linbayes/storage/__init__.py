"""Saved fits, and their migrations."""
