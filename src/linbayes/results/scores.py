"""How well one or more models predict each row, and the sums of that, which merge across batches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import quoted
from linbayes.model.data import DataSummary
from linbayes.posterior.deviance import Deviance
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.render import numbers
from linbayes.results.marked_rows import Marked

POINTWISE = ("elpd_loo", "p_loo", "elpd_waic", "p_waic", "influence")
# The other two follow from these, and columns that depend on each other are several times slower to fold.
_SUMMED = ("elpd_loo", "p_loo", "waic_less_loo")


@dataclass(frozen=True)
class Criteria:
    """One model's totals. A number that does not exist is NaN."""

    elpd_loo: float
    se: float
    p_loo: float
    elpd_waic: float
    se_waic: float
    p_waic: float
    dic: float
    p_dic: float

    @property
    def looic(self) -> float:
        return -2 * self.elpd_loo

    @property
    def waic(self) -> float:
        return -2 * self.elpd_waic

    def totals(self) -> dict[str, Any]:
        """As JSON holds them."""
        values = {each.name: getattr(self, each.name) for each in fields(Criteria)}
        return as_json(values | {"looic": self.looic, "waic": self.waic})


@dataclass(frozen=True)
class LooTotals:
    """Sums over consecutive rows for several models. `read` counts the rows that were not used too."""

    read: int
    summary: DataSummary | None
    """Of [1, then the `_SUMMED` of each model], over the rows where all are defined."""
    sums: FloatArray
    """For each model, over the same rows: the mean log likelihood, that at the mean, and the log Jacobian."""
    alone: Marked
    improper: Marked
    unreliable: tuple[Marked, ...]
    largest_k: FloatArray

    @classmethod
    def of(
        cls,
        scores: Sequence[Columns],
        scorers: Sequence[Scorer],
        row_numbers: np.ndarray,
        counts: FloatArray | None,
        read: int,
    ) -> "LooTotals":
        matrix = np.empty((1 + len(_SUMMED) * len(scores), len(row_numbers)))
        matrix[0] = 1.0
        for model, columns in enumerate(scores):
            loo, p_loo, gap = (matrix[_column(model, name)] for name in _SUMMED)
            loo[:], p_loo[:] = columns["elpd_loo"], columns["p_loo"]
            np.subtract(columns["elpd_waic"], loo, out=gap)
            if "jacobian" in columns:
                loo += columns["jacobian"]
        alone = improper = Marked()
        if not (defined := np.isfinite(elpd := matrix[1 :: len(_SUMMED)]).all(axis=0)).all():
            lonely = np.isnan(elpd.sum(axis=0))
            alone, improper = Marked.of(lonely, row_numbers), Marked.of(~defined & ~lonely, row_numbers)
            matrix = np.ascontiguousarray(matrix[:, defined])
            counts = None if counts is None else counts[defined]
        sums, copies = np.tile([np.nan, np.nan, 0.0], (len(scores), 1)), 1 if counts is None else counts
        for model, columns in enumerate(scores):
            for place, name in enumerate(("mean", "at_mean", "jacobian")):
                if name in columns:
                    sums[model, place] = np.sum(columns[name][defined] * copies)
        shapes = [columns.get("pareto_k") for columns in scores]
        return cls(
            read,
            DataSummary.of(matrix.T, None, counts) if matrix.size else None,
            sums,
            alone,
            improper,
            tuple(
                Marked() if k is None else Marked.of(k > scorer.largest_good_k, row_numbers)
                for k, scorer in zip(shapes, scorers, strict=True)
            ),
            np.array([-np.inf if k is None else np.fmax.reduce(k, initial=-np.inf) for k in shapes]),
        )

    def merge(self, later: "LooTotals") -> "LooTotals":
        both = self.summary and later.summary and self.summary.merge(later.summary)
        return LooTotals(
            self.read + later.read,
            both or self.summary or later.summary,
            self.sums + later.sums,
            self.alone.merge(later.alone, self.read),
            self.improper.merge(later.improper, self.read),
            tuple(a.merge(b, self.read) for a, b in zip(self.unreliable, later.unreliable, strict=True)),
            np.maximum(self.largest_k, later.largest_k),
        )

    @property
    def defined(self) -> DataSummary:
        if self.summary is None:
            raise LinbayesError(
                "Leave-one-out is undefined for every row: none can be predicted from the others. "
                "Use fewer terms, or a proper prior such as weak."
            )
        return self.summary

    def criteria(self, model: int, posterior: Posterior) -> Criteria:
        totals = self.defined.factor.means * self.defined.observations
        loo, p_loo, gap = (_column(model, name) for name in _SUMMED)
        mean, at_mean, jacobian = self.sums[model].tolist()
        skips_rows = self.alone.count or self.improper.count
        deviance = (None if skips_rows else posterior.deviance()) or Deviance(-2 * mean, -2 * at_mean)
        r = self.defined.factor.r[1:]
        values = totals[loo], self._error(r[:, loo]), totals[p_loo]
        waic = totals[loo] + totals[gap], self._error(r[:, loo] + r[:, gap]), totals[p_loo] - totals[gap]
        return Criteria(*map(float, (*values, *waic, deviance.dic - 2 * jacobian, deviance.p_dic)))

    def error_of_difference(self, model: int, other: int) -> float:
        """The standard error of the difference between two models' elpd_loo."""
        r = self.defined.factor.r[1:]
        return self._error(r[:, _column(model, "elpd_loo")] - r[:, _column(other, "elpd_loo")])

    def findings(self, labels: Sequence[str], scorers: Sequence[Scorer]) -> Iterator[Finding]:
        """`labels` say which model is meant, as in " under model 2"."""
        for caveat in dict.fromkeys(scorer.caveat for scorer in scorers if scorer.caveat):
            yield Finding("conditions_on", caveat)
        left_out = "The totals are over the other rows."
        if self.alone.count:
            yield Finding(
                "leverage_one",
                f"Leave-one-out is undefined for {self.alone}, of leverage 1: a coefficient with a flat prior "
                f"rests on such a row alone, as with a level that occurs once. {left_out}",
                serious=True,
            )
        if self.improper.count:
            yield Finding(
                "others_fit_perfectly",
                f"Leave-one-out is undefined for {self.improper}: the other rows fit perfectly, or millions of "
                f"times better, which leaves no estimate of sigma2. Is the response a mistake? {left_out}",
                serious=True,
            )
        for label, scorer, marked, k in zip(labels, scorers, self.unreliable, self.largest_k, strict=True):
            if marked.count:
                yield Finding(
                    "pareto_k",
                    f"Pareto k is above {scorer.largest_good_k:.2g} for {marked}{label} (at most {k:.2f}). Such a "
                    "row moves the posterior too far for these draws to follow, so elpd_loo is likely too high.",
                    serious=True,
                )

    def _error(self, centred: FloatArray) -> float:
        """The root of the number of observations times the sample variance, from a column of the factor."""
        spread, count = float(np.linalg.norm(centred)), self.defined.observations
        return spread * math.sqrt(count / (count - 1)) if count > 1 else math.nan


def _column(model: int, name: str) -> int:
    return 1 + len(_SUMMED) * model + _SUMMED.index(name)


def scorer_of(posterior: Posterior) -> Scorer:
    posterior.require("leave_one_out", f"Leave-one-out is undefined for {quoted(posterior.request.formula)}")
    return posterior.scorer()


def tenths(*values: float) -> list[str]:
    return [numbers.decimals(value, 1) for value in values]
