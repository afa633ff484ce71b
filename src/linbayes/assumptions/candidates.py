"""The columns of the data that could be groups or times."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linbayes.assumptions.excerpt import Excerpt, codes_of
from linbayes.core.arrays import IntArray
from linbayes.design.design import Design

_FEWEST_PAIRS, _FEWEST_OF_A_COVARIATE = 5, 15
_ROWS_FOR_REPEATS, _MANY_RUNS = 1000, 30
_TIME_NAME = re.compile(r"(?i)^t$|^yr$|time|year|date|day|week|month|quarter|period|wave")


@dataclass(frozen=True)
class Candidates:
    groups: Mapping[str, IntArray]
    """Columns with repeated values, as codes from 0. A missing value is a group of its own."""
    times: list[str]
    """Columns that put all the rows in an order."""
    dated: set[str]
    """Those of either kind that hold dates, or are named as times are."""

    @classmethod
    def of(cls, design: Design, excerpt: Excerpt) -> "Candidates":
        """Fractions count only in the model's own columns, where repeats show a covariate of whole groups."""
        groups, times, kinds = dict[str, IntArray](), [], excerpt.kinds
        dated = {
            name for name, kind in kinds.items() if kind == "date" or (kind == "number" and is_time(name))
        }
        used, response = design.bound_formula.columns, design.bound_formula.response.columns()
        covariates = {each.name for each in design.covariates if each.levels is None} - dated
        # The copies of a row with a count are no group.
        counts = design.bound_formula.row_filter.counts
        once = np.flatnonzero(np.diff(excerpt.fitted["place"], prepend=-1)) if counts else slice(None)
        for name, values in excerpt.columns.items():
            whole = is_whole(name, excerpt)
            if name in (*response, counts) or not (whole or (name in used and _repeats(values[once]))):
                continue
            codes = codes_of(values)
            found, rows = codes.max() + 1, len(codes[once])
            # A few values of a covariate, such as a count of rooms, show a misfit of the mean and not groups.
            fewest = _FEWEST_OF_A_COVARIATE if name in covariates else 3
            if found >= fewest and rows - found >= max(_FEWEST_PAIRS, rows / 50):
                groups[name] = codes
            elif found == rows and whole and kinds[name] != "text" and np.isfinite(span := np.ptp(values)):
                times += [name] * (name in dated or bool(span < 3 * found))
        return cls(groups, times, dated)


def maybe_scattered(design: Design, excerpt: Excerpt) -> list[str]:
    """The columns whose groups, if they have any, a sample of runs shows badly: not counters, nor runs themselves."""
    names = []
    for name, values in excerpt.columns.items():
        if name not in design.bound_formula.columns and is_whole(name, excerpt):
            steps, found = np.diff(values), len(np.unique(values))
            is_seen = found > _MANY_RUNS and (np.mean(steps == 0) > 0.5 or (steps >= 0).all())
            names += [name] * (found > 3 and not is_seen)
    return names


def is_whole(name: str, excerpt: Excerpt) -> bool:
    some = excerpt.columns[name][:50]
    return excerpt.kinds[name] == "date" or not (some > np.floor(some)).any()


def is_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def _repeats(values: np.ndarray) -> bool:
    ordered = np.sort(values[:_ROWS_FOR_REPEATS])
    return bool((ordered[1:] == ordered[:-1]).any())
