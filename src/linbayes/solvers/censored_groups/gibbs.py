"""The Gibbs sampler for groups, with the censored responses imputed before each sweep (Chib 1992)."""

from functools import partial

import numpy as np
from scipy.special import log_ndtr

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows
from linbayes.likelihoods.censored import truncated
from linbayes.linalg.factor import triangle
from linbayes.model.rotation import rotate
from linbayes.model.whitening import Whitening
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import Chains
from linbayes.solvers.censored import density
from linbayes.solvers.censored.limits import Limits
from linbayes.solvers.censored.propriety import require_proper
from linbayes.solvers.groups.chains.gibbs import CollapsedGibbs
from linbayes.solvers.groups.chains.kept import Kept
from linbayes.solvers.groups.chains.layout import Layout, Rows
from linbayes.solvers.groups.chains.run import run_gibbs
from linbayes.solvers.groups.chains.sweeps import Inputs, State
from linbayes.solvers.groups.model import GroupModel
from linbayes.tables.batch import Batch

# The whitened columns have length 1 at most, so a direction with a smaller sum of squares in some rows is absent there.
_ABSENT = 1e-12
# Steps along such a direction are up to this many times the SD that one row would leave.
_LONGEST_STEP = 30.0


def run_censored_chains(
    model: GroupModel, limits: Limits, sampling: Sampling, access: RowAccess
) -> tuple[Chains, Kept | None]:
    with single_threaded_blas():
        layout = Layout(model)
        rows, signs = _read_rows(layout, limits, access)
        imputer = _Imputer(layout, rows, signs)

        def adapt(gibbs: CollapsedGibbs) -> CollapsedGibbs:
            sweep = gibbs.sweep

            def imputing(inputs: Inputs, state: State, path: FloatArray, rng: np.random.Generator) -> None:
                for step in range(len(path)):
                    imputer(state, rng)
                    sweep(inputs, state, path[step : step + 1], rng)

            gibbs.sweep = imputing
            gibbs.seconds_per_iteration += 1e-4 + 2e-7 * np.count_nonzero(signs)
            return gibbs

        return run_gibbs(layout, rows, sampling, access, adapt=adapt)


class _Imputer:
    """Imputed values hold back whatever only censored rows tell of, so that first moves with them integrated out."""

    def __init__(self, layout: Layout, rows: Rows, signs: FloatArray) -> None:
        (level,), plain = layout.levels, signs == 0
        codes, self._prior, self._x = rows.codes[level.name], layout.prior_rows, rows.xy[:-1]
        self._censored, self._signs, self._codes = np.flatnonzero(signs), signs[~plain], codes[~plain]
        self._z, self._xy = rows.z[0, ~plain] * self._signs, rows.xy[:, ~plain] * self._signs
        self._hidden = np.setdiff1d(codes, codes[plain])
        """The groups whose rows are all censored."""
        self._members = np.flatnonzero(np.isin(self._codes, self._hidden))
        self._places = np.searchsorted(self._hidden, self._codes[self._members])
        squares, directions = np.linalg.eigh(self._x[:, plain] @ self._x[:, plain].T)
        self._unseen = directions.T[squares < _ABSENT]
        self._log_longest = np.log(_LONGEST_STEP * np.sqrt(layout.observations))

    def __call__(self, state: State, rng: np.random.Generator) -> None:
        (sd, sigma), effects = state.root.diagonal(), state.standardized[0]
        means = state.coefficients @ self._xy[:-1] + sd * self._z * effects[self._codes]
        # A row is censored if its error, in units of sigma and with its sign, is below its margin.
        margins = (self._xy[-1] - means) / sigma
        if len(self._hidden):
            self._move_hidden(effects, sd / sigma, margins, rng)
        for direction in self._unseen:
            self._move_unseen(state, direction, margins, rng)
        errors = truncated(margins, 1 - rng.random(len(margins)), None)
        state.residuals[self._censored] = sigma * self._signs * errors

    def _move_hidden(
        self, effects: FloatArray, ratio: float, margins: FloatArray, rng: np.random.Generator
    ) -> None:
        """Metropolis for each such group's standardized effect, proposed from its prior."""
        changes = rng.standard_normal(len(self._hidden)) - effects[self._hidden]
        old = margins[self._members]
        new = old - ratio * self._z[self._members] * changes[self._places]
        gains = np.bincount(self._places, log_ndtr(new) - log_ndtr(old))
        taken = gains + rng.standard_exponential(len(gains)) > 0
        effects[self._hidden] += changes * taken
        margins[self._members] = np.where(taken[self._places], new, old)

    def _move_unseen(
        self, state: State, direction: FloatArray, margins: FloatArray, rng: np.random.Generator
    ) -> None:
        """Metropolis for the coefficients, by a step of any size along a direction that moves no uncensored row."""
        step = direction * rng.standard_normal() * np.exp(rng.random() * self._log_longest)
        new, change = margins - step @ self._xy[:-1], step * state.root[-1, -1]
        before = self._prior @ np.append(state.coefficients, -1.0)
        after = before + self._prior[:, :-1] @ change
        gain = np.sum(log_ndtr(new) - log_ndtr(margins)) + (before @ before - after @ after) / 2
        if gain + rng.standard_exponential() > 0:
            state.coefficients[:] += change
            state.residuals[:] -= change @ self._x
            margins[:] = new


def _read_rows(layout: Layout, limits: Limits, access: RowAccess) -> tuple[Rows, FloatArray]:
    """With their signs, unless they leave the posterior improper. Each copy of a censored row is a row."""
    model, name, shift = layout.model, layout.levels[0].name, layout.model.sums.factor.shift
    parts = access.source.map(partial(_columns, limits, name), access.scan)
    matrix, weights, counts, codes, signs = map(np.concatenate, zip(*parts, strict=True))
    xy, roots, plain = (
        (matrix - shift) @ model.to_working(shift) @ layout.whiten,
        np.sqrt(weights),
        signs == 0,
    )
    whitening = Whitening(model.fixed, rotate(model.fixed))
    values = whitening.rows(matrix, weights)
    factor = triangle(values[plain] * np.sqrt(counts[plain, None]))
    censored = density.Rows(values[~plain] * signs[~plain, None], counts[~plain])
    require_proper(access.source.design, whitening, factor, counts[plain].sum(), censored)
    each = np.arange(len(signs)).repeat(np.where(plain, 1, counts.round().astype(int)))
    rows = Rows(
        roots[None, each], (xy.T * roots)[:, each], {name: codes[each]}, np.where(plain, counts, 1.0)[each]
    )
    return rows, signs[each]


def _columns(limits: Limits, grouping: str, batch: Batch, rows: DesignRows) -> tuple[np.ndarray, ...]:
    (rows, signs), ones = limits.censor(rows), np.ones(len(rows.matrix))
    counts = ones if rows.counts is None else rows.counts
    return rows.matrix, ones * rows.precisions, counts, rows.side[grouping], signs
