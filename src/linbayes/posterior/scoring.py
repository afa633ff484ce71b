"""How well a posterior predicts each of its own rows."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.design.matrix import DesignRows
from linbayes.model.rowwise import runs

ROUNDING = 1e-9
"""A leverage within this of 1 is 1."""


class Densities(NamedTuple):
    """For one copy of each row, about log p(y_i | parameters)."""

    elpd: FloatArray
    """log p(y_i | y_-i). NaN for a leverage of 1, and -inf if the other rows fit perfectly."""
    lpd: FloatArray
    """log p(y_i | y)."""
    mean: FloatArray
    variance: FloatArray


class Scorer(ABC):
    """Takes rows of [1 X y] to their densities. A cluster needs it to pickle."""

    caveat: ClassVar[str] = ""
    """What a left-out row is predicted from, where that is not plain."""

    approximation: str = ""
    """In words, if it is neither exact nor from draws."""

    @property
    @abstractmethod
    def values_per_row(self) -> int:
        """Roughly how many numbers it holds at once for each row."""

    @property
    def draws(self) -> int | None:
        """How many it takes to each row. `None` if it is exact."""
        return None

    @property
    def largest_good_k(self) -> float:
        """Above this Pareto k, the draws are too few for the estimate to be trusted."""
        return min(1 - 1 / math.log10(max(self.draws, 10)), 0.7) if self.draws else math.inf

    @abstractmethod
    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        """It may also give the terms of the deviance, `mean` and `at_mean`, and from draws `pareto_k`.

        `discrete` marks any rows whose likelihood is a probability and not a density, as censored rows' is.
        """

    def __call__(self, rows: DesignRows) -> Columns:
        scores: Columns = {}
        size = len(rows.matrix)
        for run in runs(max(size, 1), self.values_per_row):
            found, more = self.densities(rows.at(run))
            columns = more | {
                "elpd_loo": found.elpd,
                "p_loo": found.lpd - found.elpd,
                "elpd_waic": found.lpd - found.variance,
                "p_waic": found.variance,
                # The Kullback-Leibler divergence from the posterior with the row to that without it.
                "influence": found.mean - found.elpd,
            }
            scores = scores or dict(zip(columns, np.empty((len(columns), size)), strict=True))
            for name, values in columns.items():
                scores[name][run] = values
        return scores
