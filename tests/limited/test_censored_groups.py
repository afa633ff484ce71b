"""Censoring with group intercepts, against integration on a grid."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_ndtr, ndtr

import linbayes as lb
from tests.support.calibration import standard_errors_off

# Sound code fails one of the 100 or so comparisons once in a thousand runs.
STANDARD_ERRORS = 4.5
FORMULA, TOP = "y ~ x + (1 | g)", 3.5


def simulated():
    """All the rows of group 0 are censored. Those that are censored below hold a code, and not their limit."""
    rng = np.random.default_rng(1)
    g, x, w = np.repeat(np.arange(8), 6), rng.normal(size=48), rng.uniform(0.5, 2, 48)
    limit, n = rng.choice([-0.5, 0.3], 48), rng.integers(1, 3, 48).astype(float)
    y = 1 + x + np.array([-7, -1.5, -1, 0, 0.3, 1, 1.5, 2.5])[g] + rng.normal(size=48) / np.sqrt(w)
    return {"g": g, "x": x, "w": w, "n": n, "limit": limit, "y": np.where(y <= limit, -999, y)}


DATA = simulated()
LIMITS = {"censored_below": "limit", "censored_above": TOP, "seed": 1}
SD_PRIOR = {"group_prior": "half_normal(scale=2)"}


class Grid:
    """One axis has the pairs (slope, sigma), another (intercept, SD), and a third the level of a group."""

    def __init__(self, data, slopes, prior_sd=np.inf, weights=1.0, counts=1.0):
        def pairs(first, second):
            return (each.ravel() for each in np.meshgrid(first, second))

        self.b, self.sigma = pairs(slopes, np.geomspace(0.4, 3, 19))
        self.a, self.sd = pairs(np.linspace(-6, 6, 33), np.geomspace(0.3, 9, 21))
        self.level, self.g = np.linspace(-25, 12, 223), data["g"]
        x, y, limit, w = (
            v[:, None, None] for v in (data["x"], data["y"], data["limit"], weights * np.ones(48))
        )
        scale = self.sigma[:, None] / np.sqrt(w)
        z = (np.clip(y, limit, TOP) - x * self.b[:, None] - self.level) / scale
        censored = (data["y"] <= data["limit"]) | (data["y"] >= TOP)
        self.rows = -(z**2) / 2 - np.log(scale * np.sqrt(2 * np.pi))
        self.rows[censored] = log_ndtr((np.where(y >= TOP, -1, 1) * z)[censored])
        self.logs = np.tensordot((self.g == np.arange(8)[:, None]) * counts, self.rows, 1)
        self.kernel = stats.norm.pdf(self.level[:, None], self.a, self.sd)
        self.groups = np.exp(self.logs) @ self.kernel + 1e-300
        prior = np.log(self.sd) - self.sd**2 / 8 - (self.a**2 + self.b[:, None] ** 2) / prior_sd**2 / 2
        heights = np.log(self.groups).sum(axis=0) + prior
        self.masses = np.exp(heights - heights.max())
        self.masses /= self.masses.sum()

    def moments(self):
        values = self.a, self.b[:, None], self.sigma[:, None] ** 2, self.sd
        mean, squares = (np.array([np.sum(self.masses * v**power) for v in values]) for power in (1, 2))
        return mean, np.sqrt(squares - mean**2)

    def of_group(self, group, without=0.0):
        """Masses over (slope, sigma) and the level. `without` is a log likelihood to leave out."""
        if group not in self.g:
            masses = self.masses @ self.kernel.T
        else:
            masses = np.exp(self.logs[group] - without) * ((self.masses / self.groups[group]) @ self.kernel.T)
        return masses / masses.sum()


@pytest.fixture(scope="module")
def fit():
    return lb.fit(FORMULA, DATA, **LIMITS, **SD_PRIOR)


@pytest.fixture(scope="module")
def grid():
    return Grid(DATA, np.linspace(-0.5, 2.5, 25))


def test_flat_prior(fit, grid):
    assert fit.verdict.converged
    assert standard_errors_off(fit.posterior.draws, *grid.moments()).max() < STANDARD_ERRORS


def test_normal_prior_with_weights_counts_and_an_offset():
    data = DATA | {"y": DATA["y"] + DATA["w"]}
    options = {"censored_below": "limit + w", "censored_above": f"{TOP} + w", "weights": "w", "counts": "n"}
    fit = lb.fit(f"{FORMULA} + offset(w)", data, prior="normal(mean=0, sd=1)", seed=1, **options, **SD_PRIOR)
    grid = Grid(DATA, np.linspace(0, 2, 25), 1.0, DATA["w"], DATA["n"])
    assert standard_errors_off(fit.posterior.draws, *grid.moments()).max() < STANDARD_ERRORS


def test_a_column_that_only_censored_rows_have():
    data = DATA | {"x": 1.0 * ((DATA["y"] == -999) & (np.arange(48) % 2 == 0))}
    with pytest.raises(lb.PriorError, match="of x are all censored"):
        lb.fit(FORMULA, data, **LIMITS)
    fit = lb.fit(FORMULA, data, prior="normal(mean=0, sd=4)", **LIMITS, **SD_PRIOR)
    grid = Grid(data, np.linspace(-20, 2, 34), 4.0)
    assert fit.verdict.converged
    assert standard_errors_off(fit.posterior.draws, *grid.moments()).max() < STANDARD_ERRORS


def test_a_limit_that_no_row_reaches_gives_the_exact_posterior_under_weak():
    data = DATA | {"y": DATA["y"].clip(-1)}
    exact = lb.fit(FORMULA, data, prior="weak").summary()
    fit = lb.fit(FORMULA, data, prior="weak", censored_above=1e6, seed=1)
    mean, sd = np.array([(exact[name].mean, exact[name].sd) for name in fit.names]).T
    assert standard_errors_off(fit.posterior.draws, mean, sd).max() < STANDARD_ERRORS
    assert "nothing_censored" in [each.code for each in fit.findings]


@pytest.mark.parametrize("group", [0, 2, 7, 99])
def test_effects_and_predictions(fit, grid, group):
    masses, sigma = grid.of_group(group), grid.sigma[:, None]
    line = grid.level + 0.5 * grid.b[:, None]
    a, b, pdf = (0.3 - line) / sigma, (TOP - line) / sigma, stats.norm.pdf
    expected = {
        "mean": line,
        "observed_mean": line + sigma * (a * ndtr(a) + pdf(a) + b * ndtr(-b) - pdf(b)),
        "probability_censored": ndtr(a) + ndtr(-b),
    }
    found = fit.predict({"x": [0.5], "g": [group], "limit": [0.3]}, draws=200)
    # The effects are kept for about 1,000 draws, which are worth 500 or more.
    bound = STANDARD_ERRORS / np.sqrt(500)
    for name, values in expected.items():
        mean = np.sum(masses * values)
        assert abs(found[name][0] - mean) < bound * np.sqrt(np.sum(masses * (values - mean) ** 2))
    assert abs(masses[line < found["mean_low"][0]].sum() - 0.025) < bound * np.sqrt(0.025 * 0.975)
    assert found.draws.min() >= 0.3 and found.draws.max() <= TOP
    if group < 8:
        (effects,) = fit.posterior.group_effects(0.95)
        effect = np.sum(masses * grid.level) - grid.moments()[0][0]
        assert abs(effects.mean[group] - effect) < bound * effects.sd[group]


def test_leave_one_out(fit, grid):
    exact = [
        np.log(np.sum(grid.of_group(g, row) * np.exp(row))) for g, row in zip(grid.g, grid.rows, strict=True)
    ]
    gaps = fit.loo().pointwise["elpd_loo"] - exact
    assert np.median(np.abs(gaps)) < 0.03 and abs(gaps.sum()) < 1
    with pytest.raises(lb.LinbayesError, match="cannot be integrated out under censoring"):
        fit.loo(by="g")


def test_counted_saved_and_reported(fit, tmp_path):
    record, below, above = fit.summary().to_dict(), np.sum(DATA["y"] == -999), np.sum(DATA["y"] >= TOP)
    assert record["censoring"] == {"below": "limit", "above": TOP, "rows_below": below, "rows_above": above}
    assert (record["group_counts"], record["groups_censored"]) == ({"g": 8}, 1)
    fit.save(tmp_path / "fit.linbayes")
    for other in lb.load(tmp_path / "fit.linbayes"), pickle.loads(pickle.dumps(fit)):
        assert other.summary().to_dict() == record
        assert other.predict(DATA).to_dict() == fit.predict(DATA).to_dict()
        assert other.loo(DATA).elpd_loo == fit.loo().elpd_loo
    fit.report(tmp_path / "report.html")
    assert "whose response is censored at or below limit" in (tmp_path / "report.html").read_text()
    with pytest.raises(lb.LinbayesError, match="censoring needs all the rows"):
        fit.update(DATA)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x + (x | g)", {}, "only one group term"),
        (f"{FORMULA} + (1 | n)", {}, "only one group term"),
        (FORMULA, {"errors": "t(5)"}, "No solver supports.*works with normal errors"),
        (FORMULA, {"sampler": "metropolis"}, "auto or gibbs"),
        (FORMULA, {"censored_below": 50, "censored_above": None}, "Every row is censored"),
        (FORMULA, {"censored_below": "ifelse(g < 7, 3.4, -5)", "group_prior": "flat"}, "Too few groups"),
        ("ifelse(y > limit, 1 + g / 8, -9) ~ x + (1 | g)", {}, "fit the uncensored rows exactly"),
    ],
)
def test_refusals(formula, options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit(formula, DATA, **LIMITS | options)


def test_batches_change_nothing(monkeypatch):
    """The first batch has no uncensored row."""
    data = {name: values.repeat(np.where(DATA["g"] == 0, 700, 100)) for name, values in DATA.items()}
    options = LIMITS | {"iterations": 100, "prior": "weak"}
    with pytest.warns(lb.ConvergenceWarning):
        whole = lb.fit(FORMULA, data, **options).posterior
        monkeypatch.setattr("linbayes.tables.opened.PART_VALUES", 1)
        parts = lb.fit(FORMULA, data, **options).posterior
    assert parts.facts() == whole.facts() and parts.moment_orders() == whole.moment_orders()
    assert parts.draws == pytest.approx(whole.draws, rel=1e-5)


@pytest.mark.parametrize("groups", ["", " + (1 | g)"])
def test_a_limit_in_the_raw_columns_units_is_refused(groups):
    data = DATA | {"value": np.exp(3 + DATA["x"]).clip(max=30)}
    with pytest.raises(lb.DataError, match="log"):
        lb.fit(f"log(value) ~ w{groups}", data, censored_above=30)
