"""Numerical derivatives, for the searches for modes."""

from typing import Any

import numpy as np


def slope_and_curvature(term: Any, at: Any) -> tuple[Any, Any]:
    """The first two derivatives of a smooth function of a logarithm, by central differences."""
    step = 1e-3
    below, middle, above = term(np.add.outer([-step, 0.0, step], at))
    return (above - below) / (2 * step), (above - 2 * middle + below) / step**2
