"""Smooths: integrating over their SDs, or holding those at their mode for another solver."""
