"""Runs the multilevel samplers on their own, and gives the slow and obvious posterior to hold them against."""

from functools import reduce
from itertools import combinations

import numpy as np
from scipy import stats

import linbayes.likelihoods.student  # noqa: F401  It makes "t" known to the parser.
from linbayes.core.progress import silent
from linbayes.design.learn import learn_design
from linbayes.model.building import build_model
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.scan import LocalScan
from linbayes.rows.source import RowSource
from linbayes.solvers.groups.chains.run import effects_given, run_group_chains
from linbayes.solvers.groups.model import group_model
from linbayes.solvers.groups.sums import group_sums
from linbayes.tables.open import open_table


class Run:
    def __init__(self, formula, data, seed=1, **options):
        request, scan = Request.of(formula, options | {"seed": seed}), LocalScan()
        table = open_table(data, request.reading)
        self.design, columns = learn_design(request, table, scan)
        source = RowSource(self.design, table, columns)
        sums = reduce(
            lambda a, b: a.merge(b), source.map(lambda _, rows: group_sums(self.design, rows), scan)
        )
        self.model = group_model(request, self.design, build_model(request, self.design, sums))
        self.chains, self.kept = run_group_chains(
            self.model, request.sampling, RowAccess(lambda: source, scan, silent)
        )
        self.draws = dict(zip(self.chains.names, self.chains.draws, strict=True))
        self.rows = next(source.map(lambda _, rows: rows, scan))

    def effects(self, most=1000):
        draws = self.chains.draws.reshape(len(self.draws), -1)
        return effects_given(self.model, draws, self.kept, most, seed=0)

    def loads(self, rows=slice(None)):
        side = self.rows.side
        return {term.key: (side[term.grouping][rows], side[term.key][rows]) for term in self.model.terms}


def prior_points(terms, uniform, sd_prior, eta):
    """From a stream of uniform columns: the SDs and correlations, each term's covariances, and the log weights.

    The correlations are uniform over a cube, and weighted by the LKJ density as it is defined.
    """
    values, covariances, logs = {}, [], 0.0
    for term in terms:
        sds = np.column_stack([sd_prior.ppf(next(uniform)) for _ in term.columns])
        values |= zip(term.sd_names, sds.T, strict=True)
        matrices = np.tile(np.eye(sds.shape[1]), (len(sds), 1, 1))
        for name, (i, j) in zip(term.pairs, combinations(range(sds.shape[1]), 2), strict=False):
            values[name] = matrices[:, i, j] = matrices[:, j, i] = 2 * next(uniform) - 1
        sound = np.linalg.eigvalsh(matrices)[:, 0] > 0
        matrices[~sound] = np.eye(sds.shape[1])
        logs = logs + np.where(sound, (eta - 1) * np.linalg.slogdet(matrices)[1], -np.inf)
        covariances.append(matrices * sds[:, None] * sds[:, :, None])
    return values, covariances, logs


def integrated(run, sd_prior, sigma_prior, eta, precision=0.0, nu_prior=None, power=15):
    """Posterior means and variances by quasi-Monte Carlo over the prior, with the dense covariance of all the rows.

    SDs, sigma2 and nu are on the log scale. "sum" is the sum of the first row's effects. The coefficients have the
    prior N(0, 1 / precision). With a `nu_prior`, each row's latent weight is among the coordinates.
    """
    rows = (
        run.rows
        if run.rows.counts is None
        else run.rows.at(np.arange(len(run.rows.counts)).repeat(run.rows.counts.astype(int)))
    )
    x, y, size = rows.matrix[:, int(not run.design.has_intercept) : -1], rows.matrix[:, -1], len(rows.matrix)
    uniform = iter(stats.qmc.Sobol(20 + size, seed=0).random_base2(power).T)
    variance = sigma_prior.ppf(next(uniform)) ** 2
    values, covariances, logs = prior_points(run.model.terms, uniform, sd_prior, eta)
    values["sigma2"], between, errors = variance, 0.0, variance[:, None] / (rows.precisions * np.ones(size))
    if nu_prior:
        values["nu"] = nu = nu_prior.ppf(next(uniform))
        errors /= np.column_stack([stats.gamma.ppf(next(uniform), nu / 2) * 2 / nu for _ in y])
    for term, covariance in zip(run.model.terms, covariances, strict=True):
        z, codes = rows.side[term.key], rows.side[term.grouping]
        between = between + z @ covariance @ z.T * (codes == codes[:, None])
    total = between + errors[:, None] * np.eye(size)
    columns = np.concatenate(
        [np.tile(np.column_stack([x, y]), (len(total), 1, 1)), between[:, :, :1]], axis=2
    )
    products, count = columns.swapaxes(1, 2) @ np.linalg.solve(total, columns), x.shape[1]
    spread = np.linalg.inv(products[:, :count, :count] + precision * np.eye(count))
    slopes = spread @ products[:, :count, count:]
    left = products[:, count:, count:] - products[:, count:, :count] @ slopes
    logs = logs + (np.linalg.slogdet(spread)[1] - np.linalg.slogdet(total)[1] - left[:, 0, 0]) / 2
    moments = {name: (v if name.startswith("cor(") else np.log(v), 0.0) for name, v in values.items()}
    moments |= {name: (slopes[:, j, 0], spread[:, j, j]) for j, name in enumerate(run.design.columns)}
    moments["sum"] = left[:, 0, 1], between[:, 0, 0] - left[:, 1, 1]
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    return {
        name: (weights @ m, weights @ (v + m**2) - (weights @ m) ** 2) for name, (m, v) in moments.items()
    }
