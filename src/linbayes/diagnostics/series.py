"""What the diagnostics share: taking units out of draws, and working through many parameters."""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.memory import free_memory
from linbayes.core.threads import core_count, map_in_order, single_threaded_blas

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")

# Draws are taken this many at a time, so that the many passes over them stay in the cache.
VALUES_AT_ONCE = 100_000
WORKING_COPIES = 16
"""The most copies of one parameter's draws that any diagnostic holds at once."""
# Bytes that any machine can spare, so that asking the system is a waste of time.
_SMALL = 50_000_000


def fits_in_memory(values: int) -> bool:
    """Whether this many more floats can be held, with a tenth of the free memory to spare."""
    return 8 * values < _SMALL or (free := free_memory()) is None or 8 * values < 0.9 * free


def by_parameter(measure: Callable[[FloatArray], Record], draws: FloatArray) -> Record:
    """Measure a few parameters at a time, and join the records, whose arrays lead with the parameter.

    All cores work if there is memory for them. Draws too few or too constant for a number give NaN, without a warning.
    """

    def quietly(start: int) -> Record:
        with np.errstate(all="ignore"):
            return measure(draws[start : start + step])

    step = max(1, VALUES_AT_ONCE // max(1, draws.shape[1] * draws.shape[2]))
    each = map_in_order if fits_in_memory(core_count() * WORKING_COPIES * draws[:step].size) else map
    with single_threaded_blas():
        first, *others = each(quietly, range(0, max(1, len(draws)), step))
    if not others:
        return first
    joined = (np.concatenate([getattr(r, field.name) for r in (first, *others)]) for field in fields(first))
    return type(first)(*joined)


def without_units(draws: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each parameter's draws moved into [-1, 1], with the origin and the unit that did it.

    Squares of these neither overflow nor vanish, and constant draws become exactly 0.
    """
    low, high = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
    unit = high / 2 - low / 2
    origin = low + unit
    scaled = draws - origin[:, None, None]
    scaled /= np.where(unit > 0, unit, 1.0)[:, None, None]
    return scaled, origin, unit


def sorted_quantiles(ordered: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Quantiles of sorted rows, interpolated as R does by default. The shape is (row, probability)."""
    places = (ordered.shape[-1] - 1) * probabilities
    below = np.floor(places).astype(int)
    low, high = ordered[..., below], ordered[..., np.minimum(below + 1, ordered.shape[-1] - 1)]
    return low + (places - below) * (high - low)
