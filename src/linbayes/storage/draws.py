"""Draws as a table, with one row for each."""

import numpy as np

from linbayes.engine.result import Result
from linbayes.render.frames import Columns


def draw_columns(result: Result) -> Columns:
    """`chain` and `iteration`, both counted from 1, and then the parameters."""
    draws, thin = result.draws, result.chains.thin if result.chains else 1
    _, chains, kept = draws.shape
    place = {
        "chain": np.repeat(np.arange(1, chains + 1), kept),
        "iteration": np.tile(np.arange(1, kept + 1) * thin, chains),
    }
    names = [f"`{name}`" if name in place else name for name in result.names]
    return place | dict(zip(names, draws.reshape(len(draws), -1), strict=True))
