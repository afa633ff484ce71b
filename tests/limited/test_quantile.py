import pickle

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.core.progress import silent
from linbayes.solvers.quantile.estimate import WhitenedRows, estimate_quantile
from tests.limited.coverage import ERRORS, QUANTILES, coverage
from tests.limited.support import DATA, PEERS

FORMULA = "spread ~ x + z"
NEW = {"x": [0.5, 1.5], "z": [0.0, 1.0]}


def table(fit):
    return np.array([(row.mean, row.sd, row.low, row.high) for row in fit.summary().parameters[:-1]])


@pytest.fixture(scope="module")
def fit():
    return lb.fit(FORMULA, DATA, quantile=0.9, seed=1)


@pytest.fixture(scope="module")
def several():
    return lb.fit(FORMULA, DATA, quantile=[0.9, 0.1, 0.5], seed=1)


@pytest.mark.parametrize("quantile", QUANTILES)
@pytest.mark.parametrize("errors", ERRORS)
def test_intervals_cover(errors, quantile):
    assert 0.93 <= coverage(errors, quantile, 300, 600).mean() <= 0.97


@pytest.mark.parametrize("quantile", QUANTILES)
def test_agrees_with_rq(quantile):
    """The SEs are held against those of the true density, since rq's estimate of that is as noisy as ours."""
    ours, peer = table(lb.fit(FORMULA, DATA, quantile=quantile)), PEERS["quantiles"][str(quantile)]
    assert np.abs((ours[:, 0] - peer["estimate"]) / peer["se"]).max() < 0.6
    x = np.column_stack([np.ones(600), DATA["x"], DATA["z"]])
    loadings = x @ np.linalg.inv(x.T / (0.5 + DATA["x"]) @ x) / stats.norm.pdf(stats.norm.ppf(quantile))
    assert ours[:, 1] == pytest.approx(
        np.sqrt(quantile * (1 - quantile) * (loadings**2).sum(axis=0)), rel=0.35
    )


def test_agrees_with_the_adjusted_laplace_posterior_by_brute_force():
    """Yang, Wang and He's adjustment, at a scale where the working posterior is about as wide as the true one."""
    x, y, q, scale = np.column_stack([np.ones(600), DATA["x"]]), DATA["y"], 0.75, 1.5
    points = np.array(np.meshgrid(np.linspace(0.8, 2.8, 61), np.linspace(0.1, 1.9, 61))).reshape(2, -1)
    residuals = y[:, None] - x @ points
    loss = (residuals * (q - (residuals < 0))).sum(axis=0)
    masses = np.exp((loss.min() - loss) / scale)
    working = np.cov(points, aweights=masses, ddof=0)
    sd = np.sqrt(np.diag(q * (1 - q) * working @ x.T @ x @ working)) / scale
    ours = table(lb.fit("y ~ x", DATA, quantile=q))
    assert np.abs((ours[:, 0] - points @ masses / masses.sum()) / sd).max() < 0.4
    assert ours[:, 1] == pytest.approx(sd, rel=0.2)


def test_a_prior_multiplies_the_t_of_the_estimate():
    flat = lb.fit("y ~ 1", DATA, quantile=0.9)
    row, df = flat.summary()["Intercept"], flat.posterior.estimate.degrees
    points = np.linspace(2, 5, 3001)
    masses = stats.t.pdf(points, df, row.mean, row.sd * np.sqrt(1 - 2 / df)) * stats.norm.pdf(points, 3, 0.1)
    mean = np.average(points, weights=masses)
    fit = lb.fit("y ~ 1", DATA, quantile=0.9, prior="normal(mean=3, sd=0.1)", seed=1)
    expected = mean, np.average((points - mean) ** 2, weights=masses) ** 0.5
    assert table(fit)[0, :2] == pytest.approx(expected, rel=1e-5)
    assert fit.draws["Intercept"].std() == pytest.approx(expected[1], rel=0.03)
    assert any(finding.parameter == "Intercept" for finding in fit.findings)
    assert fit.sensitivity([1, 1000]).to_dict()


@pytest.mark.parametrize("prior", ["flat", "weak"])
def test_units_and_signs_do_not_matter(prior):
    base = table(lb.fit(FORMULA, DATA, quantile=0.9, prior=prior))[1:, :2]
    for unit, quantile in (1e9, 0.9), (1e-9, 0.9), (-1, 0.1):
        data = DATA | {"spread": unit * (DATA["spread"] + 1000), "x": DATA["x"] + 1e6}
        other = table(lb.fit(FORMULA, data, quantile=quantile, prior=prior))[1:, :2]
        assert other / [unit, abs(unit)] == pytest.approx(base, rel=1e-3)


def test_counts_weights_and_offsets():
    counts, roots = np.tile([1, 2, 1], 200), 1 / (0.5 + DATA["x"])
    data = DATA | {"n": counts, "w": roots**2, "root": roots}
    repeated = {name: np.repeat(values, counts) for name, values in DATA.items()}
    for ours, formula, rows in (
        (lb.fit(FORMULA, data, quantile=0.8, counts="n"), FORMULA, repeated),
        (
            lb.fit("spread ~ x", data, quantile=0.8, weights="w"),
            "I(spread * root) ~ 0 + root + I(x * root)",
            data,
        ),
        (lb.fit("spread ~ x + offset(z)", data, quantile=0.8), "I(spread - z) ~ x", data),
    ):
        assert table(ours) == pytest.approx(table(lb.fit(formula, rows, quantile=0.8)), abs=0.005)


def test_a_wild_response_moves_nothing(fit):
    wild = DATA | {"spread": np.where(DATA["spread"] == DATA["spread"].max(), 1e9, DATA["spread"])}
    assert table(lb.fit(FORMULA, wild, quantile=0.9)) == pytest.approx(table(fit), abs=0.005)


def test_groups_of_very_different_spread_keep_their_own():
    g = np.arange(600) % 2
    y = DATA["z"] * np.where(g, 1000, 1)
    both = table(lb.fit("y ~ 0 + factor(g)", {"y": y, "g": g}, quantile=0.9))
    alone = [table(lb.fit("y ~ 1", {"y": y[g == level]}, quantile=0.9))[0] for level in (0, 1)]
    assert both[:, :2] == pytest.approx(np.array(alone)[:, :2], rel=0.05)


def test_ties_and_thin_levels_are_remarked():
    rounded = lb.fit("round(y) ~ 1", DATA, quantile=0.5)
    assert [finding.code for finding in rounded.findings] == ["tied_response"]
    assert table(rounded)[0, 2] < np.median(DATA["y"]) < table(rounded)[0, 3]
    assert "tied_response" in [each.code for each in lb.fit("pmax(y, 1.5) ~ x", DATA, quantile=0.1).findings]
    thin = lb.fit("y ~ g", DATA | {"g": np.where(np.arange(600) < 3, "rare", "common")}, quantile=0.9)
    assert [(each.code, each.parameter) for each in thin.findings] == [("few_rows_beyond", "g[rare]")]


def test_prediction_is_of_the_quantile(fit):
    found, row = fit.predict(NEW), fit.derive("Intercept + 1.5 * x + z")
    assert [found[name][1] for name in found.names] == pytest.approx([row.mean, row.low, row.high])
    assert np.mean(DATA["spread"] < fit.predict()["mean"]) == pytest.approx(0.9, abs=0.01)
    assert "0.9 quantile of spread" in repr(found)


def test_leave_one_out_is_near_refitting():
    data = {name: values[:80] for name, values in DATA.items()} | {"row": np.arange(80)}
    fit = lb.fit(FORMULA, data, quantile=0.5)
    residuals = [
        data["spread"][i] - lb.fit(FORMULA, data, quantile=0.5, subset=f"row != {i}").predict(data)["mean"][i]
        for i in range(80)
    ]
    scale, loo = fit.summary().to_dict()["check_loss"], fit.loo()
    assert loo.p_loo > 2 and loo.to_dict()["method"] == "approximate"
    assert loo.elpd_loo == pytest.approx(np.sum(np.log(0.25 / scale) - np.abs(residuals) / 2 / scale), abs=1)


def test_comparison_is_within_one_quantile(fit):
    assert lb.compare(FORMULA, "spread ~ z", data=DATA, quantile=0.9)[1].elpd_diff < -20
    with pytest.raises(lb.LinbayesError, match=r"0.9 quantile and model 2 of the 0.5 quantile"):
        lb.compare(fit, lb.fit(FORMULA, DATA, quantile=0.5))


def test_several_are_each_as_alone(fit, several):
    assert several.names[3:6] == ("q0.1:x", "q0.5:x", "q0.9:x")
    assert [row.name for row in several.summary(show="x").parameters] == list(several.names[3:6])
    assert several.summary()["q0.9:x"].low == fit.summary()["x"].low
    assert several.derive("q0.9:x + q0.9:z").high == pytest.approx(fit.derive("x + z").high)
    assert several.predict(NEW)["q0.9_high"] == pytest.approx(fit.predict(NEW)["mean_high"])
    assert next(iter(several.plots)) == "quantiles" and len(several.plot().axes) == 3
    for refused in (
        several.loo,
        lambda: several.summary(show_standardized=True),
        lambda: several.plot("residuals"),
    ):
        with pytest.raises(lb.LinbayesError, match="several quantiles"):
            refused()


def test_a_difference_between_quantiles_has_the_known_spread():
    """The interquartile range of n normal values has an SD of 1.573 / sqrt(n)."""
    fit = lb.fit(
        "y ~ 1", {"y": stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)}, quantile="0.25, 0.75", seed=1
    )
    row = fit.derive("q0.75:Intercept - q0.25:Intercept")
    assert (row.mean, row.sd) == pytest.approx((1.349, 0.01573), rel=0.03)


@pytest.mark.parametrize("quantile", [0.9, (0.2, 0.9)])
def test_saved_and_reported(quantile, tmp_path):
    fit = lb.fit("spread ~ x", DATA, quantile=quantile, prior="weak", seed=1)
    fit.save(tmp_path / "fit.linbayes")
    for other in lb.load(tmp_path / "fit.linbayes"), pickle.loads(pickle.dumps(fit)):
        assert other.summary().to_dict() == fit.summary().to_dict()
        assert other.predict(NEW).to_dict() == fit.predict(NEW).to_dict()
    assert fit.diagnose().to_dict() and "qq" not in fit.plots and "predictive" not in fit.plots
    fit.report(tmp_path / "report.html")
    assert "0.9" in (tmp_path / "report.html").read_text()
    for refused in lambda: fit.update(DATA), lambda: fit.predict(NEW, draws=5), fit.to_arviz, fit.outliers:
        with pytest.raises(lb.LinbayesError, match="quantile"):
            refused()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"quantile": 0.995}, "too extreme for 600 rows.*1,000 rows.*from 0.009 to 0.991"),
        ({"quantile": [0.5, 0.001]}, "0.001 quantile is too extreme"),
        ({"quantile": 90}, "between 0 and 1"),
        ({"quantile": 0.5, "errors": "t"}, "No solver supports"),
        ({"quantile": 0.5, "noise_prior": "exponential(rate=1)"}, "No solver supports"),
        ({"quantile": 0.5, "sampler": "gibbs"}, "needs no chains"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit(FORMULA, DATA, **options)


def test_a_falling_transform_names_the_quantiles_of_its_column():
    data = {"y": np.exp(DATA["z"])}
    found = lb.fit("I(-log(y)) ~ 1", data, quantile=[0.1, 0.75]).predict(data, original_units=True)
    direct = lb.fit("log(y) ~ 1", data, quantile=[0.25, 0.9]).predict(data, original_units=True)
    assert found.names == direct.names and found.note == direct.note
    for name in found.names:
        assert found[name] == pytest.approx(direct[name], rel=1e-3)
    one = lb.fit("I(1 / y) ~ 1", data, quantile=0.9).predict(data, original_units=True)
    assert "0.1 quantile of y," in one.note


@pytest.mark.parametrize(("quantile", "remarked"), [(0.38, True), (0.42, True), (0.75, False)])
def test_a_pile_just_under_the_quantile_is_remarked(quantile, remarked):
    y = np.append(np.zeros(140), stats.gamma.ppf((np.arange(260) + 0.5) / 260, 1.5))
    codes = [finding.code for finding in lb.fit("y ~ 1", {"y": y}, quantile=quantile).findings]
    assert ("tied_response" in codes) == remarked


@pytest.mark.parametrize(("quantile", "gap"), [(0.26, 0), (0.4, 0), (0.38, 5)])
def test_intervals_cover_beside_a_pile(quantile, gap):
    """Of two groups, 35% and 25% earn nothing, and the others at least `gap`."""
    rng, covered, treated = np.random.default_rng(0), [], np.arange(400) % 2

    def earnings(ranks, treated):
        share = (ranks - 0.35 + 0.1 * treated) / (0.65 + 0.1 * treated)
        return np.where(share > 0, gap - 6 * np.log1p(-share), 0.0)

    truth = np.diff(earnings(quantile, np.arange(2)), prepend=0)
    z, r = np.linalg.qr(np.column_stack([np.ones(400), treated]))
    for y in earnings(rng.random((80, 400)), treated):
        found = estimate_quantile(
            WhitenedRows(np.column_stack([z, y]), np.ones(400), 0.0, y == 0), quantile, silent
        )
        reach = stats.t.ppf(0.975, found.degrees) * np.linalg.norm(np.linalg.solve(r, found.root), axis=1)
        covered.append(np.abs(np.linalg.solve(r, found.coefficients) - truth) < reach)
    assert np.mean(covered, axis=0).min() >= 0.9


def test_a_long_factor_gives_the_same_from_its_sparse_rows(monkeypatch):
    rng = np.random.default_rng(0)
    data = {"g": np.arange(2400) % 120, "x": rng.normal(size=2400), "w": rng.uniform(1, 3, 2400)}
    data["y"] = np.maximum(data["x"] + rng.normal(size=2400), -0.5)
    sparse = table(lb.fit("y ~ x + factor(g)", data, quantile=0.6, weights="w", checks=False))
    monkeypatch.setattr("linbayes.rows.gathering._SPARSE", 1000)
    dense = table(lb.fit("y ~ x + factor(g)", data, quantile=0.6, weights="w", checks=False))
    assert sparse == pytest.approx(dense, abs=1e-6)
