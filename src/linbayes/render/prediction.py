"""Predictions as blocks."""

from collections.abc import Mapping

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.render import numbers
from linbayes.render.blocks import Grid


def prediction_grid(columns: Mapping[str, FloatArray], total: int, response: str, level: float) -> Grid:
    """The first rows of `total`: the centre and its interval, and then the interval for a new observation."""
    centre = "mean" if "mean" in columns else "median"
    table = np.array([columns[key] for key in (centre, f"{centre}_low", f"{centre}_high", "low", "high")])
    with np.errstate(invalid="ignore"):
        spreads = (table[2] - table[1]) / 4
    known = spreads[np.isfinite(spreads)]
    spread = float(np.median(known)) if known.size else 0.0
    rows = [
        [f"{row:,}", *numbers.to_spread(values, spread)] for row, values in enumerate(table.T.tolist(), 1)
    ]
    ends, name = numbers.interval_headers(level), centre.capitalize()
    headers = ["Row", name, *(f"{name} {end}" for end in ends), *(f"New {end}" for end in ends)]
    notes = [f"New: the {numbers.percent(level)} interval for one new observation."]
    if len(rows) < total:
        notes.append(f"These are the first {len(rows):,} of {total:,} rows.")
    return Grid(headers, rows, f"Predictions of {response}", notes)
