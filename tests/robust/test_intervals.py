"""Robust and clustered intervals against estimatr, and against the definition."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import linbayes as lb
from linbayes.design import chunks
from linbayes.solvers.robust import absorbed, residuals, sandwich
from tests.robust.from_arrays import robust_estimate
from tests.robust.obvious import columns, cr2, panel
from tests.support.shared_data import shared

REFERENCE = Path(__file__).parent / "reference"
DATA = panel()
CONTRASTS = {"x": [1.0, 0.0], "x - 3 * z": [1.0, -3.0]}
CASTLE, BEER = (-0.044268, 0.183065, 36.83), (-1.517219, 0.237260, 7.405)


def by(cluster):
    return {"robust": True} if cluster == "row" else {"cluster": cluster}


def codes_of(cluster, data=DATA):
    return data.get(cluster, np.arange(len(data["y"])))


def assert_is_t(row, centre, error, df, tolerance=1e-7):
    low, high = stats.t.interval(0.95, df, centre, error)
    assert (row.low, row.high) == pytest.approx((low, high), abs=tolerance * (high - low))
    assert row.df == pytest.approx(df, rel=10 * tolerance)


def assert_is_cr2(fit, factors, cluster, weights=None, data=DATA):
    for text, contrast in CONTRASTS.items():
        expected = cr2(
            columns(data, *factors), data["y"], codes_of(cluster, data), contrast, data.get(weights)
        )
        assert_is_t(fit.derive(text), *expected)


@pytest.mark.parametrize("case", json.loads((REFERENCE / "estimatr.json").read_text()))
def test_coefficients_contrasts_and_means_are_those_of_estimatr(case, tmp_path):
    for rest in ("+ factor(g) + factor(t)", "| g + t") if case["effects"] else ("",):
        options = by(case["cluster"]) | {"weights": "w" if case["weighted"] else None}
        fit = lb.fit(f"y ~ x + z {rest}", REFERENCE / "panel.csv", **options)
        fit.save(tmp_path / "fit")
        for each in fit, lb.load(tmp_path / "fit"):
            summary = each.summary(derive=list(case["rows"])[2:])
            for name, (low, high, df) in case["rows"].items():
                row = summary[name]
                assert (row.low, row.high) == pytest.approx((low, high), abs=1e-7 * (high - low))
                assert row.df == pytest.approx(df, rel=1e-7)
            if not rest:
                (mean,) = each.predict({"x": 1, "z": 3}).to_dict()["predictions"]
                assert (mean["mean_low"], mean["mean_high"]) == pytest.approx((low, high), rel=1e-7)


@pytest.mark.parametrize(
    ("file", "formula", "cluster", "name", "expected"),
    [
        ("castle", "l_homicide ~ post | sid + year", "sid", "post", CASTLE),
        ("castle", "l_homicide ~ post + factor(sid) + factor(year)", "sid", "post", CASTLE),
        ("fatalities", "fatal / pop * 10000 ~ beertax | state + year", "state", "beertax", BEER),
        ("fatalities", "fatal / pop * 10000 ~ beertax + state + factor(year)", "state", "beertax", BEER),
        ("hprice1", "price ~ lotsize + sqrft + bdrms", "row", "lotsize", (-0.016281, 0.020416, 1.439)),
    ],
)
def test_published_data(file, formula, cluster, name, expected):
    row = lb.fit(formula, shared(f"structured/{file}.csv"), **by(cluster)).summary()[name]
    assert (row.low, row.high) == pytest.approx(expected[:2], abs=6e-7)
    assert row.df == pytest.approx(expected[2], rel=4e-4)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cluster", ["g", "t", "row"])
@pytest.mark.parametrize("factors", [["firm"], ["t", "firm"], ["g", "firm", "t"]])
def test_absorbed_factors_nested_or_not_equal_their_dummies(factors, cluster, weights):
    fit = lb.fit(f"y ~ x + z | {' + '.join(factors)}", DATA, weights=weights, **by(cluster))
    assert_is_cr2(fit, factors, cluster, weights)
    assert "approximate_sandwich" not in [finding.code for finding in fit.findings]


def test_what_stands_in_for_a_large_crossing_factor_is_stated_and_close(monkeypatch):
    monkeypatch.setattr(absorbed, "_SIDE", 20)
    fit = lb.fit("y ~ x + z | firm + t", DATA, robust=True)
    _, error, df = cr2(columns(DATA, "firm", "t"), DATA["y"], codes_of("row"), [1.0])
    found = fit.summary().to_dict()["robust"]
    assert found["standard_errors"]["x"] == pytest.approx(error, rel=1e-9)
    assert 0.75 * df < found["df"]["x"] < 1.05 * df
    assert any("effects of firm are too many" in finding.message for finding in fit.findings)


def test_weights_beside_a_large_factor_count_as_inverse_variances(monkeypatch):
    monkeypatch.setattr(absorbed, "_SIDE", 20)
    fit, root = lb.fit("y ~ x + z | firm + t", DATA, cluster="g", weights="w"), np.sqrt(DATA["w"])
    assert_is_t(
        fit.derive("x"), *cr2(columns(DATA, "firm", "t") * root[:, None], DATA["y"] * root, DATA["g"], [1.0])
    )
    assert any("inverse variances" in finding.message for finding in fit.findings)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cluster", ["g", "row"])
@pytest.mark.parametrize("factors", [[], ["g", "t"]])
def test_counts_are_repeated_rows(factors, cluster, weights):
    formula = "y ~ x + z" + " | g + t" * bool(factors)
    fit = lb.fit(formula, DATA, counts="n", weights=weights, **by(cluster))
    assert_is_cr2(fit, factors, cluster, weights, {name: np.repeat(v, DATA["n"]) for name, v in DATA.items()})


@pytest.mark.parametrize("weights", [None, "w"])
def test_streamed_sums_in_many_parts_give_the_same(weights, monkeypatch):
    monkeypatch.setattr(residuals, "_HELD_VALUES", 0)
    monkeypatch.setattr(chunks, "_MATRIX_VALUES", 100)
    monkeypatch.setattr(chunks, "_CACHED_VALUES", 100)
    assert_is_cr2(lb.fit("y ~ x + z", DATA, cluster="g", weights=weights), [], "g", weights)
    assert_is_cr2(lb.fit("y ~ x + z", DATA, robust=True, weights=weights), [], "row", weights)
    assert_is_cr2(lb.fit("y ~ x + z | firm + t", DATA, cluster="g"), ["firm", "t"], "g")


@pytest.mark.parametrize(("cluster", "held_values"), [("row", 0), ("g", 0), ("g", 1e9)])
def test_the_series_for_many_light_clusters_agrees_with_the_eigenvalues(cluster, held_values, monkeypatch):
    monkeypatch.setattr(residuals, "_HELD_VALUES", held_values)
    rng, rows = np.random.default_rng(0), 180_000 if cluster == "g" else 60_000
    x = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    x[0, 1] = 15.0
    arrays = x, rng.normal(size=rows) * x[:, 1], [rng.integers(60_000, size=rows)] * (cluster == "g")
    contrasts = np.array([[0.0, 1.0], [1.0, 2.0]])
    quick = robust_estimate(*arrays).spread(contrasts)
    monkeypatch.setattr(sandwich, "MANY_CLUSTERS", np.inf)
    monkeypatch.setattr(sandwich, "_SERIES", 1e-12)
    slow = robust_estimate(*arrays).spread(contrasts)
    assert quick[0] == pytest.approx(slow[0], rel=1e-8)
    assert quick[1] == pytest.approx(slow[1], rel=1e-3)
    assert not np.array_equal(quick[1], slow[1])


@pytest.mark.parametrize("cluster", ["g", "row"])
def test_wide_models_are_exact_by_blocks_and_never_too_narrow_without(cluster, monkeypatch, tmp_path):
    monkeypatch.setattr(sandwich, "WIDEST_FORM", 0)
    fit = lb.fit("y ~ x + z", DATA, weights="w", **by(cluster))
    assert_is_cr2(fit, [], cluster, "w")
    fit.save(tmp_path / "fit")
    if cluster == "g":
        assert_is_cr2(lb.load(tmp_path / "fit"), [], cluster, "w")
    monkeypatch.setattr(sandwich, "_KEPT_VALUES", 0)
    bounded = [lb.fit("y ~ x + z", DATA, weights="w", **by(cluster))]
    for each in bounded + [lb.load(tmp_path / "fit")] * (cluster == "row"):
        assert each.derive("x").df == pytest.approx(fit.derive("x").df, rel=1e-9)
        assert 1 <= each.derive("x - 3 * z").df < fit.derive("x - 3 * z").df
        assert any("lower bound" in finding.message for finding in each.findings)


def test_leverage_near_one_keeps_its_digits():
    data = DATA | {"x": np.append(3e4, DATA["x"][1:]), "z": np.append(DATA["z"][:-1], 2e4)}
    fit = lb.fit("y ~ x + z", data, robust=True)
    for text, contrast in CONTRASTS.items():
        assert_is_t(fit.derive(text), *cr2(columns(data), data["y"], codes_of("row"), contrast), 1e-6)


@pytest.mark.parametrize("rest", ["", "| g"])
def test_units_and_offsets_do_not_matter(rest):
    data = DATA | {"x": np.round(DATA["x"] * 1024) / 1024}
    usual = lb.fit(f"y ~ x + z {rest}", data, cluster="g", weights="w").derive("x")
    moved = data | {"x": data["x"] + 1.7e9, "z": data["z"] * 1e-9, "w": data["w"] * 1e12}
    row = lb.fit(f"y ~ x + z {rest}", moved, cluster="g", weights="w", standardize=True).derive("x")
    assert (row.low, row.high, row.df) == pytest.approx((usual.low, usual.high, usual.df), rel=1e-6)


@pytest.mark.parametrize("factors", [[], ["g", "t"]])
def test_two_ways_add_up_less_their_cells_but_never_to_less_than_one(factors):
    largest = set()
    for data in map(panel, (150, 200, 250)):
        fit = lb.fit("y ~ x + z" + " | g + t" * bool(factors), data, cluster=["g", "t"])
        x, ways = columns(data, *factors), (data["g"], data["t"], data["g"] * 5 + data["t"])
        for text, contrast in CONTRASTS.items():
            centre, errors, dfs = np.transpose([cr2(x, data["y"], way, contrast) for way in ways])
            variances = [*errors[:2] ** 2, errors**2 @ [1, 1, -1]]
            largest.add(int(np.argmax(variances)))
            assert_is_t(fit.derive(text), centre[0], max(variances) ** 0.5, min(dfs[:2]))
    assert largest > {2}


def test_a_normal_prior_multiplies_the_t_of_the_estimate():
    centre, error, df = cr2(DATA["x"][:, None], DATA["y"], DATA["g"], [1.0])
    fit = lb.fit("y ~ 0 + x", DATA, cluster="g", prior="normal(mean=0.2, sd=0.3)")
    grid = np.linspace(-3, 4, 70_001)
    mass = integrate.cumulative_simpson(
        stats.t.pdf(grid, df, centre, error) * stats.norm.pdf(grid, 0.2, 0.3), x=grid, initial=0
    )
    expected = np.interp([0.025, 0.975], mass / mass[-1], grid)
    row, (mean,) = fit.summary()["x"], fit.predict({"x": 1}).to_dict()["predictions"]
    assert (row.low, row.high) == pytest.approx(expected, abs=1e-6)
    assert (mean["mean_low"], mean["mean_high"]) == pytest.approx(expected, abs=1e-3)
    assert "prior_influential" in [finding.code for finding in fit.findings]


def test_a_prior_on_one_coefficient_reaches_another_through_the_sandwich():
    x, sd = columns(DATA), DATA["z"].std(ddof=1)
    (a, sa, df), (b, sb, _), (_, both, _) = (
        cr2(x, DATA["y"], DATA["g"], c) for c in ([1, 0], [0, 1], [1, 1])
    )
    covariance = (both**2 - sa**2 - sb**2) / 2
    likelihood = stats.multivariate_t([a, b], [[sa**2, covariance], [covariance, sb**2]], df)
    first, second = np.linspace(-15, 15, 3001), np.linspace(0.1, 0.9, 81)
    heights = likelihood.pdf(np.dstack(np.meshgrid(first, second, indexing="ij"))) @ stats.norm.pdf(
        second, 0.5, 0.05
    )
    mass = integrate.cumulative_simpson(heights, x=first, initial=0)
    prior = {"z": lb.Normal(mean=0.5 * sd, sd=0.05 * sd)}
    row = lb.fit("y ~ x + z", DATA, cluster="g", prior=prior, standardize=True).summary()["x"]
    assert (row.low, row.high) == pytest.approx(np.interp([0.025, 0.975], mass / mass[-1], first), abs=5e-4)


@pytest.mark.parametrize("prior", [None, "weak"])
def test_each_coefficient_is_drawn_from_its_own_marginal(prior):
    fit = lb.fit("y ~ x + z", DATA, cluster="g", prior=prior, seed=1, iterations=40_000)
    for row in fit.summary().parameters:
        inside = fit.derive(f"{row.name} > {row.low} & {row.name} < {row.high}")
        assert inside.probability == pytest.approx(0.95, abs=4 * (0.05 * 0.95 / 40_000) ** 0.5)
