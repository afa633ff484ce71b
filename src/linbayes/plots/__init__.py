"""Matplotlib figures of a posterior. `catalogue` lists the kinds, and imports Matplotlib only to draw one."""
