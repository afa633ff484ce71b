"""The columns of the data that could be groups or times."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linbayes.assumptions.excerpt import Excerpt
from linbayes.core.arrays import IntArray
from linbayes.design.design import Design

_FEWEST_PAIRS, _FEWEST_OF_A_COVARIATE = 5, 15
_ROWS_FOR_REPEATS = 1000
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
            name for name in kinds if kinds[name] == "date" or (kinds[name] == "number" and is_time(name))
        }
        used, response = design.bound_formula.columns, design.bound_formula.response.columns()
        covariates = {each.name for each in design.covariates if each.levels is None} - dated
        for name, values in excerpt.columns.items():
            whole = kinds[name] == "date" or not np.any(values[:50] % 1 > 0)
            if name in response or not (whole or (name in used and _repeats(values))):
                continue
            found, codes = np.unique(values, return_inverse=True, equal_nan=False)
            # A few values of a covariate, such as a count of rooms, show a misfit of the mean and not groups.
            fewest = _FEWEST_OF_A_COVARIATE if name in covariates else 3
            if len(found) >= fewest and len(values) - len(found) >= max(_FEWEST_PAIRS, len(values) / 50):
                groups[name] = codes
            elif len(found) == len(values) and whole and kinds[name] != "text" and np.isfinite(found[-1]):
                times += [name] * (name in dated or bool(np.ptp(found) < 3 * len(found)))
        return cls(groups, times, dated)


def is_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def _repeats(values: np.ndarray) -> bool:
    return not np.diff(np.sort(values[:_ROWS_FOR_REPEATS])).all()
