"""Seeded posteriors with many modes, against integration. A run must be right or fail its verdict."""

import itertools
import warnings
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import special, stats

import linbayes as lb
from tests.support.calibration import standard_errors_off
from tests.support.simulation import codes

MOST_ERRORS = 4.5


@dataclass
class Case:
    """Groups with their own coefficients, each a `Group`, and the rows and formula that hold them all."""

    groups: list
    formula: str = "y ~ 0 + g"
    df: float | None = 4
    prior_sd: float | None = None
    log_variances: tuple = (-1.6, 1.6)
    options: dict = field(default_factory=dict)

    def fit(self, **options):
        data = {
            "g": np.concatenate([[f"g{at:03}"] * len(group.y) for at, group in enumerate(self.groups)]),
            "x": np.concatenate([group.x for group in self.groups]),
            "y": np.concatenate([group.y for group in self.groups]),
        }
        prior = f"normal(mean=0, sd={self.prior_sd})" if self.prior_sd else "flat"
        errors = f"t({self.df})" if self.df else "t"
        with warnings.catch_warnings(action="ignore", category=lb.ConvergenceWarning):
            return lb.fit(self.formula, data, errors=errors, prior=prior, seed=1, **self.options | options)

    def moments(self):
        """The means and SDs of each group's coefficients. Given sigma2 and nu, the groups are independent."""
        nus = [self.df] if self.df else 1 + np.exp(np.arange(-5, 3, 0.4))
        heights, moments = [], []
        for u, nu in itertools.product(np.arange(*self.log_variances, 0.08), nus):
            given = {key: group.integrate(u, nu, self.prior_sd) for key, group in self._distinct().items()}
            each = [given[id(group)] for group in self.groups]
            prior = 0 if self.df else np.log(nu) - nu / 10 + np.log(nu - 1)
            heights.append(prior + sum(height for height, _ in each))
            moments.append(np.concatenate([powers for _, powers in each], axis=1))
        mass = special.softmax(heights)
        assert mass.reshape(-1, len(nus))[[0, -1]].sum() < 1e-4
        mean, square = np.tensordot(mass, moments, 1)
        return mean, np.sqrt(square - mean**2)

    def _distinct(self):
        return {id(group): group for group in self.groups}


@dataclass
class Group:
    """Rows whose mean is `coefficient * x`, or a line in x if `nodes` has two columns. The nodes are evenly spaced."""

    x: np.ndarray
    y: np.ndarray
    nodes: np.ndarray

    def integrate(self, u, nu, prior_sd):
        columns = np.column_stack([self.x**0, self.x])[:, -self.nodes.shape[1] :]
        squares = (self.y - self.nodes @ columns.T) ** 2 * np.exp(-u)
        constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - (np.log(nu) + u) / 2
        height = (constant - (nu + 1) / 2 * np.log1p(squares / nu)).sum(axis=1)
        if prior_sd:
            height -= (self.nodes**2).sum(axis=1) / prior_sd**2 / 2
        mass = np.exp(height - height.max())
        return height.max() + np.log(mass.sum()), np.array(
            [mass @ self.nodes, mass @ self.nodes**2]
        ) / mass.sum()


def around(*centres, reach=12.0, step=0.2):
    cells = [np.arange(round((c - reach) / step), round((c + reach) / step)) for c in centres]
    return step * np.unique(np.concatenate(cells))[:, None]


def anchor(rng, rows=300, x=None, nodes=None):
    """Well-behaved rows, which fix sigma2."""
    nodes = around(0, reach=0.45, step=0.03) if nodes is None else nodes
    return Group(np.ones(rows) if x is None else x, rng.normal(size=rows), nodes)


def clusters(rng, centres, rows=2, noise=0.5):
    y = np.repeat(centres, rows) + noise * rng.normal(size=np.sum(np.broadcast_to(rows, len(centres))))
    return Group(np.ones(len(y)), y, around(*centres, np.mean(centres), reach=16))


def split_groups(rng, count, centres=(0, 30), **options):
    return Case([anchor(rng, 300 + 10 * count), *(clusters(rng, centres) for _ in range(count))], **options)


def crossing_lines(rng):
    def plane(*axes):
        return np.array(list(itertools.product(*(axis[:, 0] for axis in axes))))

    x, groups = np.tile([-1.5, -0.5, 0.5, 1.5], 2), []
    nodes = np.vstack(
        [plane(around(a, reach=4, step=0.3), around(b, reach=4, step=0.3)) for a, b in [(0, 40), (5, -40)]]
    )
    for _ in range(5):
        groups.append(
            Group(x, np.where(np.arange(8) < 4, 40 * x, 5 - 40 * x) + 0.4 * rng.normal(size=8), nodes)
        )
    small = around(0, reach=0.35, step=0.05)
    return Case([anchor(rng, 300, rng.normal(size=300), plane(small, small)), *groups], "y ~ 0 + g + g:x")


def leverage_clusters(rng):
    """In each group three rows near the origin lie on one slope, and three far from it on another."""
    x = np.repeat([1.0, 1.3], 3)
    groups = [Group(x, x * np.repeat([0, 25], 3) + 0.5 * rng.normal(size=6), around(0, 25)) for _ in range(4)]
    far = np.repeat([1.0, 15.0], [5, 2])
    nodes = around(0, 6, reach=5, step=0.02)
    groups += [
        Group(far, far * np.repeat([0, 6], [5, 2]) + 0.5 * rng.normal(size=7), nodes) for _ in range(4)
    ]
    return Case([anchor(rng), *groups], "y ~ 0 + g:x")


def broad_or_split(rng, rows, count=8, gap=30, df=4):
    """A large sigma2 that covers both clusters of every group competes with 2^count modes of a small one."""
    groups = [clusters(rng, (0, gap)) for _ in range(count)]
    for group in groups:
        group.nodes = around(gap / 2, reach=3 * gap)
    plain = anchor(rng, rows, nodes=around(0, reach=gap / 2, step=0.05))
    return Case([plain, *groups], df=df, log_variances=(-1.6, 2 * np.log(gap) + 1))


def unlike_widths(rng):
    """Two groups can follow three rows near the origin, or two that fix the slope 25 times as well."""
    x, nodes = np.repeat([1.0, 25.0], [3, 2]), around(0, 280, reach=12, step=0.015)
    far = [Group(x, x * np.repeat([0, 280], [3, 2]) + 0.5 * rng.normal(size=5), nodes) for _ in range(2)]
    return Case([anchor(rng), *far, *(clusters(rng, (0, 30)) for _ in range(4))], "y ~ 0 + g:x", df=2)


def wide(rng):
    """So many coefficients that the search has only three starts."""
    plain = Group(np.ones(12), stats.norm.ppf(np.arange(0.5, 12) / 12), around(0, reach=3, step=0.1))
    return Case([*[plain] * 260, *(clusters(rng, (0, 30)) for _ in range(6))], options={"iterations": 600})


CASES = {
    "2^4 modes": lambda rng: split_groups(rng, 4),
    "2^10 modes": lambda rng: split_groups(rng, 10),
    "3^6 modes": lambda rng: split_groups(rng, 6, centres=(-40, 0, 40)),
    "a gap of 10,000 sigma": lambda rng: split_groups(rng, 6, centres=(0, 1e4)),
    "one chain": lambda rng: split_groups(rng, 10, options={"iterations": 5000}),
    "estimated nu": lambda rng: Case(
        [anchor(rng, 150), *(clusters(rng, (0, 50), rows=4) for _ in range(5))], df=None
    ),
    "a split reference level": lambda rng: Case(split_groups(rng, 6).groups[::-1], "y ~ g"),
    "large groups": lambda rng: Case(
        [anchor(rng), *(clusters(rng, (0, 30), 12, 0.1) for _ in range(5))], df=2
    ),
    "crossing lines": crossing_lines,
    "modes of unlike widths": unlike_widths,
    "a broad mode against many narrow": lambda rng: broad_or_split(rng, 105, count=14, gap=300),
    "prior against data": lambda rng: Case(
        [anchor(rng), *(Group(np.ones(3), 21 + 0.3 * rng.normal(size=3), around(0, 21)) for _ in range(8))],
        prior_sd=2.5,
    ),
    "wide": wide,
}


def draws_by_group(case, fit):
    """The draws of the coefficients that `Case.moments` gives, in its order."""
    draws = fit.posterior.draws[: fit.names.index("sigma2")]
    if case.formula == "y ~ g":
        return np.concatenate([draws[:1], draws[:1] + draws[1:]])
    return draws.reshape(-1, len(case.groups), *draws.shape[1:]).swapaxes(0, 1).reshape(draws.shape)


@pytest.mark.parametrize("name", CASES)
def test_auto_converges_on_the_means_and_sds_of_integration(name):
    case = CASES[name](np.random.default_rng(0))
    fit = case.fit()
    assert fit.verdict.converged
    assert standard_errors_off(draws_by_group(case, fit), *case.moments()).max() < MOST_ERRORS


def two_against_one(rng):
    """Under Cauchy errors the mode at a lone row falls only as the square of its distance."""
    lopsided = clusters(rng, (0, 2000), rows=(2, 1))
    lopsided.nodes = around(1000, reach=1100)
    return Case([anchor(rng, 2000), lopsided], df=1, log_variances=(-1.6, -0.3))


@pytest.mark.parametrize(
    ("make", "seed"), [*((leverage_clusters, seed) for seed in range(3)), (two_against_one, 0)]
)
def test_light_modes_that_hold_much_of_a_variance_are_weighed_or_fail_the_verdict(make, seed):
    case = make(np.random.default_rng(seed))
    fit = case.fit(iterations=20_000)
    if fit.verdict.converged:
        assert standard_errors_off(draws_by_group(case, fit), *case.moments()).max() < MOST_ERRORS
    else:
        assert "so far out that it adds visibly to the variance" in fit.verdict.message


def mirrored(rng, groups, rows, slopes, gap):
    """Each group has a pair of rows at y = +-gap / 2, and every other row has a twin with the sign of y changed."""
    x, y = (
        rng.normal(size=(groups + rows, slopes)),
        np.append(np.full(groups, gap / 2), rng.normal(size=rows)),
    )
    data = {f"x{j}": np.tile(column, 2) for j, column in enumerate(x.T)}
    return data | {
        "y": np.append(y, -y),
        "g": np.tile([f"g{at:02}" for at in range(groups)] + ["z"] * rows, 2),
    }


@pytest.mark.parametrize(("groups", "rows", "slopes", "gap"), [(12, 150, 3, 100), (8, 4000, 5, 1e4)])
def test_with_covariates_and_contrasts_a_symmetric_posterior_has_mean_0(groups, rows, slopes, gap):
    fit = lb.fit(
        "y ~ .", mirrored(np.random.default_rng(0), groups, rows, slopes, gap), errors="t(4)", seed=1
    )
    coefficients = [fit.summary()[name] for name in fit.names if name != "sigma2"]
    assert fit.verdict.converged and "several_modes" in codes(fit)
    assert max(abs(row.mean) / row.mcse for row in coefficients) < MOST_ERRORS
    assert fit.summary()["g[g01]"].sd == pytest.approx(gap / np.sqrt(2), rel=0.06)


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize("name", ["2^10 modes", "a gap of 10,000 sigma", "crossing lines"])
def test_the_textbook_sampler_fails_its_verdict(name, chains):
    fit = CASES[name](np.random.default_rng(0)).fit(sampler="gibbs", iterations=1000, chains=chains)
    assert not fit.verdict.converged and "separate modes" in fit.verdict.message
