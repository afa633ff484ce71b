"""Columns that only a prior could tell apart from the others."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.echelon import Echelon
from linbayes.model.coordinates import Coordinates

# A column that makes up less of an aliased one than this is rounding error.
_NEGLIGIBLE_SHARE = 1e-8


@dataclass(frozen=True)
class Alias:
    """A design column that is left out because it is the sum of `multiples` of other design columns."""

    column: int
    multiples: dict[int, float]


def find_aliases(
    echelon: Echelon, order: IntArray, candidates: int, coordinates: Coordinates, sizes: FloatArray
) -> tuple[Alias, ...]:
    """The dependent columns among the first `candidates` of the echelon form, whose columns are `order`.

    `sizes` has two rows, for each design column's spread and for its rounding error, in its own units.
    """
    spread, rounding = sizes
    pivots = echelon.pivots[echelon.pivots < candidates]
    leading = Echelon(echelon.r[: len(pivots)], pivots)
    aliases = []
    for place in np.setdiff1d(np.arange(candidates), pivots, assume_unique=True):
        column = int(order[place])
        null = np.zeros(len(order))
        null[order[pivots]], null[column] = leading.combination(place), -1.0
        multiples = coordinates.to_original(null) * coordinates.scale[column]
        multiples[column] = 0.0
        noise = _NEGLIGIBLE_SHARE * spread[column] + 100 * (rounding[column] + np.abs(multiples) @ rounding)
        parts = np.flatnonzero(np.abs(multiples) * spread > noise)
        aliases.append(Alias(column, {int(part): float(multiples[part]) for part in parts}))
    return tuple(sorted(aliases, key=lambda alias: alias.column))
