"""Columns that only a prior could tell apart from the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import Design
from linbayes.linalg.echelon import Echelon, reduce_to_echelon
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


def columns_to_leave_out(aliases: Sequence[Alias], design: Design, spread: FloatArray) -> list[int]:
    """Which of the dependent columns to give up: those of the term with the fewest cells, and else the last.

    A covariate that is constant within schools says nothing that their dummies do not. Were a dummy left out
    instead, the covariate would get that one school's difference from the reference as its effect. A term is
    never given up for the sake of an interaction that it is part of, as an empty cell might ask.
    """
    term_of = {column: term for term in design.terms for column in term.columns}

    def is_contested(alias: Alias) -> bool:
        own, others = term_of.get(alias.column), [term_of[c] for c in alias.multiples if c in term_of]
        return bool(own and any(t.cells < own.cells and not t.variables < own.variables for t in others))

    contested = list(filter(is_contested, aliases))
    # Each row is a combination of columns that is 0. Any set of pivot columns of these can be left out.
    null = np.zeros((len(contested), len(spread)))
    for row, alias in zip(null, contested, strict=True):
        row[[alias.column, *alias.multiples]] = -1.0, *alias.multiples.values()
        row *= spread / np.abs(row * spread).max()
    involved = dict.fromkeys(
        term_of[c] for c in np.flatnonzero(null.any(axis=0))[::-1].tolist() if c in term_of
    )
    chosen: list[int] = []
    for term in sorted(involved, key=lambda term: term.cells):
        if len(chosen) < len(contested):
            ahead = chosen + [
                c for other in involved if term.variables < other.variables for c in other.columns
            ]
            columns = np.array([*ahead, *term.columns[::-1]])
            pivots = reduce_to_echelon(null[:, columns], np.full(len(columns), _NEGLIGIBLE_SHARE)).pivots
            chosen += columns[pivots[pivots >= len(ahead)]].tolist()
    return [*chosen, *{alias.column for alias in aliases} - {alias.column for alias in contested}]
