"""Matplotlib figures. `catalogue` lists the kinds, and imports Matplotlib only when one is drawn."""
