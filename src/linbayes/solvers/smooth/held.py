"""Smooths in any other model. Given their SDs they are a normal prior, which every solver takes.

A pilot fit of the same model with almost no penalty shows what the rows say of the penalised coefficients, under the
model's own errors and group effects. With that taken as a normal likelihood, the coefficients integrate out, and the
SDs are held at the mode of their logs' posterior. For normal errors that is close to REML (Wood 2011).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Design, RowCounts
from linbayes.model.data import DataSummary
from linbayes.model.noise import log_noise_prior
from linbayes.model.smooths import WIDER, Smoothness
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.single_model import ModelPosterior
from linbayes.posterior.solver import Solver
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan

# If the mode lies above a pilot's SDs, there is another pilot.
_MOST_PILOTS = 3
_NUDGE = 1e-5


@dataclass(frozen=True)
class HeldSmoothness(Solver):
    """The posterior is that of `inner`, with the SDs in its problem's `held`."""

    inner: Solver

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        self.inner.check(request, design, rows)

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        return self.inner.summarize(source, scan)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        return self.inner.restore(problem, state)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        # The pilot has a seed of its own, so that an exact posterior does not depend on the user's.
        trial = replace(problem, request=problem.request.but(sampling=Sampling(seed=0)), held=())
        for _ in range(_MOST_PILOTS):
            pilot = cast(ModelPosterior, self.inner.solve(trial, access))
            with single_threaded_blas():
                held = _Evidence(pilot).mode()
            if all(found.held_sd < tried.sd for found, tried in zip(held, pilot.model.smooths, strict=True)):
                break
            trial = replace(trial, held=tuple(replace(each, held_sd=WIDER * each.held_sd) for each in held))
        return self.inner.solve(replace(problem, held=held), access)


class _Evidence:
    """The log likelihood of the penalised coefficients z, in units of the pilot's SDs: score'z - z' information z / 2.

    Several quantiles each have their own copy of a coefficient, and share its SD.
    """

    def __init__(self, pilot: ModelPosterior) -> None:
        self._smooths = smooths = pilot.model.smooths
        self._wide = wide = np.array([each.sd for each in smooths])
        owners = np.repeat(np.arange(len(smooths)), [len(each.columns) for each in smooths])
        names = [pilot.names_for(pilot.model.names[column]) for each in smooths for column in each.columns]
        copies, units = [pilot.parameters.places(copy) for copy in zip(*names, strict=True)], wide[owners]
        covariance, rows = pilot.working_covariance(), pilot.estimates(DEFAULT_LEVEL)
        covariance = block_diag(*(covariance[np.ix_(copy, copy)] / np.outer(units, units) for copy in copies))
        means = np.ravel([[rows[place].mean for place in copy] / units for copy in copies])
        if not np.isfinite(covariance + means).all():
            raise DataError(
                "Part of a smooth rests on a single row or cluster, so the residuals cannot show how smooth it is. "
                "Give it a smaller k, or use a spline of fixed smoothness, such as ns(x, 5)."
            )
        variances, axes = np.linalg.eigh(covariance)
        precisions = 1 / variances.clip(1e-14 * variances.max())
        self._information = axes * (precisions - 1).clip(0) @ axes.T
        self._score = axes * precisions * (precisions > 1) @ axes.T @ means
        self._owners, self._copies = np.tile(owners, len(copies)), len(copies)

    def mode(self) -> tuple[Smoothness, ...]:
        """It is sought from the pilot's SDs, and from straight lines."""
        starts = np.zeros(len(self._wide)), -np.log1p(np.bincount(self._owners, self._information.diagonal()))
        bounds = [(-80, 30)] * len(self._wide)
        found = (minimize(lambda t: self._at(t)[:2], start, jac=True, bounds=bounds) for start in starts)
        best = min(found, key=lambda each: each.fun).x
        each = zip(self._smooths, self._at(best)[2].tolist(), np.exp(best / 2).tolist(), strict=True)
        return tuple(Smoothness(s.name, s.has_line + degrees, s.sd * ratio) for s, degrees, ratio in each)

    def _at(self, t: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Where the variances are exp(t) times the pilot's: minus the log density, its gradient, and the degrees."""
        sds = np.exp(t / 2)[self._owners]
        precision = np.eye(len(sds)) + self._information * np.outer(sds, sds)
        covariance, score = np.linalg.inv(precision), sds * self._score
        mean, logs = covariance @ score, t + 2 * np.log(self._wide)
        each = zip(logs[:, None] + [0, _NUDGE], self._smooths, strict=True)
        prior, beside = np.transpose([log_noise_prior(u, smooth.prior.terms) for u, smooth in each])
        degrees, squares = (
            np.bincount(self._owners, x) / self._copies for x in (1 - covariance.diagonal(), mean**2)
        )
        deviance = (np.linalg.slogdet(precision)[1] - mean @ score) / self._copies
        return deviance / 2 - prior.sum(), (degrees - squares) / 2 - (beside - prior) / _NUDGE, degrees
