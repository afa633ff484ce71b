"""Absorbed effects must give what the same model with dummies gives, and what dense least squares gives."""

import pickle

import numpy as np
import pandas as pd
import pytest

import linbayes as lb
from linbayes.solvers.absorbed import effects, equations, sums
from linbayes.tables import opened

NUMBERS = ["mean", "sd", "low", "high"]


def panel(rows=400, seed=1):
    """Firms 0 to 19 and 20 to 39 share no `side`; `sector` is nested in firm; the last firms have one row."""
    rng = np.random.default_rng(seed)
    firm, year = np.append(rng.integers(0, 40, rows - 3), [40, 41, 42]), rng.integers(2000, 2006, rows)
    x = rng.normal(size=rows) + firm / 20
    data = {
        "firm": firm,
        "year": year,
        "x": x,
        "z": rng.normal(size=rows),
        "k": rng.choice(list("abc"), rows),
    }
    data |= {"sector": firm // 8, "side": rng.integers(0, 4, rows) + 4 * (firm >= 20), "age": year - firm % 7}
    data |= {"w": rng.uniform(0.3, 3, rows), "n": rng.integers(1, 4, rows), "size": np.sqrt(firm + 1.0)}
    return pd.DataFrame(data | {"y": x + np.sin(firm) + year / 5 + rng.normal(size=rows)})


DATA = panel()


@pytest.fixture(params=["direct", "iterative"])
def method(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(equations, "_MOST_SOLVED_DIRECTLY", 0)
        monkeypatch.setattr(equations, "_densest", lambda cross: cross)
        monkeypatch.setattr(sums, "_is_dense", lambda larger, smaller: smaller < 6)


def table(fit, names):
    rows = {row["name"]: row for row in fit.summary().to_dict()["parameters"]}
    return np.array([[rows[name][key] for key in NUMBERS] for name in names])


def both(factors, prior=None, terms="x + z", data=DATA, **options):
    """The second has dummies, with a flat prior."""
    dummies = " + ".join(f"factor({name})" for name in factors)
    priors = dict.fromkeys(["x", "z"], prior) if prior else None
    return (
        lb.fit(f"y ~ {terms} | {' + '.join(factors)}", data, prior=prior, seed=1, **options),
        lb.fit(f"y ~ {terms} + {dummies}", data, prior=priors, seed=1, **options),
    )


@pytest.mark.parametrize("options", [{}, {"weights": "w", "counts": "n"}])
@pytest.mark.parametrize(
    "factors",
    ["firm", "year firm", "firm side", "sector firm year", "firm year age side", "side year sector age"],
)
def test_slopes_and_degrees_of_freedom_are_those_of_least_squares(factors, options, method):
    fit = lb.fit(f"y ~ x + z | {factors.replace(' ', ' + ')}", DATA, **options)
    counts = DATA.n.to_numpy() if options else np.ones(len(DATA))
    root = np.sqrt(counts * (DATA.w.to_numpy() if options else 1))
    dummies = np.hstack([pd.get_dummies(DATA[name]).to_numpy(float) for name in factors.split()])
    matrix = np.column_stack([DATA.x, DATA.z, dummies]) * root[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(matrix, DATA.y * root, rcond=1e-10)
    squares = np.sum((DATA.y * root - matrix @ slopes) ** 2)
    assert fit.summary().to_dict()["absorbed"]["degrees_of_freedom"] == rank - 2
    expected = [*slopes[:2], squares / (counts.sum() - rank - 2)]
    np.testing.assert_allclose(table(fit, ["x", "z", "sigma2"])[:, 0], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("prior", "options"),
    [
        (None, {"weights": "w", "counts": "n"}),
        (None, {"terms": "x * k + z + offset(w)", "subset": "year > 2000"}),
        ("normal(mean=0.5, sd=0.05)", {"weights": "w"}),
        ("normal(sd=0.1)", {"standardize": True, "noise_prior": "half_normal(scale=1)"}),
        ("conjugate(sd=0.1)", {}),
        ("weak", {}),
        ("g", {}),
    ],
)
def test_every_result_is_that_of_dummies(prior, options):
    ours, theirs = both(["year", "firm"], prior, **options)
    names = ["x", "z", "sigma2"]
    np.testing.assert_allclose(table(ours, names), table(theirs, names), rtol=1e-7)
    new = DATA.assign(x=DATA.x[::-1].to_numpy(), year=DATA.year[::-1].to_numpy())
    pd.testing.assert_frame_equal(ours.predict(new).to_pandas(), theirs.predict(new).to_pandas(), rtol=1e-7)
    one, other = ours.loo(), theirs.loo()
    pd.testing.assert_frame_equal(one.to_pandas(), other.to_pandas(), rtol=1e-6, atol=1e-7)
    pd.testing.assert_frame_equal(pd.DataFrame(one.influential), pd.DataFrame(other.influential), rtol=1e-6)
    assert one.dic == pytest.approx(other.dic, rel=1e-9)


@pytest.mark.parametrize("prior", [None, "normal(sd=0.1)"])
def test_the_effects_are_the_coefficients_of_dummies(prior, method):
    ours = lb.fit("y ~ x | year + firm", DATA, prior=prior, weights="w")
    theirs = lb.fit(
        "y ~ 0 + factor(firm) + factor(year) + x", DATA, prior=prior and {"x": prior}, weights="w"
    )
    found = ours.group_effects().to_pandas()
    assert (found.loc[0, NUMBERS] == 0).all() and found.rows[0] == np.sum(DATA.year == 2000)
    names = (found.grouping + "[" + found.group + "]")[1:]
    np.testing.assert_allclose(found[NUMBERS][1:], table(theirs, names), rtol=1e-6)


def test_predictive_draws_share_their_effects():
    fit = lb.fit("y ~ x | firm + year", DATA[:70], seed=1)
    new = DATA.iloc[[0, 0, 1, 2]].assign(x=[0, 5, 1, 2])
    draws = fit.predict(new, draws=40_000).to_pandas().filter(like="draw_").to_numpy()
    every = pd.concat([DATA[:70], new])
    matrix = np.column_stack([every.x, pd.get_dummies(every.firm), pd.get_dummies(every.year)]).astype(float)
    shares = matrix[70:] @ np.linalg.pinv(matrix[:70])
    expected = table(fit, ["sigma2"])[0, 0] * (np.eye(4) + shares @ shares.T)
    np.testing.assert_allclose(np.cov(draws), expected, atol=0.04 * expected.max())
    np.testing.assert_allclose(draws.mean(axis=1), shares @ DATA.y[:70], atol=0.05)


def test_an_absorbed_covariate_is_named_and_left_out(method):
    fit = lb.fit("y ~ size + x + I(x + year) + age | firm + year", DATA)
    messages = {f.parameter: f.message for f in fit.findings if f.code == "aliased"}
    assert all("does not vary apart from firm and year" in messages[name] for name in ("size", "age"))
    assert "apart from the absorbed effects, it is a multiple of x," in messages["I(x + year)"]
    plain = lb.fit("y ~ x | firm + year", DATA)
    np.testing.assert_allclose(table(fit, ["x", "sigma2"]), table(plain, ["x", "sigma2"]), rtol=1e-8)
    found = fit.predict(DATA[:2].assign(size=[DATA["size"][0], 99]))
    np.testing.assert_allclose(found["mean"], [plain.predict(DATA[:1])["mean"][0], np.nan])


def test_rows_that_the_fit_cannot_predict_say_why(method):
    fit = lb.fit("y ~ x | firm + side", DATA)
    found = fit.predict({"x": [0] * 4, "firm": [1, 1, 77, None], "side": [1, 5, 1, 1]})
    assert np.isnan(found["mean"]).tolist() == [False, True, True, True]
    said = " ".join(finding.message for finding in found.findings)
    assert "'77' of 'firm'" in said and "missing 'firm'" in said and "combination of firm and side" in said
    with pytest.raises(lb.DataError, match="needs the column 'side'"):
        fit.predict({"x": [0], "firm": [1]})


@pytest.mark.parametrize("factors", ["firm", "year + firm", "side + firm + year"])
def test_updating_a_saved_fit_equals_one_fit(factors, method, tmp_path):
    formula, data = f"y ~ x + size + k | {factors}", DATA.sort_values("firm")
    lb.fit(formula, data[:40], weights="w").save(tmp_path / "fit.linbayes")
    fit = lb.load(tmp_path / "fit.linbayes").update(data[40:250]).update(data[250:])
    fit, whole = pickle.loads(pickle.dumps(fit)), lb.fit(formula, data, weights="w")
    assert fit.names == whole.names
    np.testing.assert_allclose(table(fit, fit.names), table(whole, fit.names), rtol=1e-7)
    pd.testing.assert_frame_equal(fit.predict(DATA).to_pandas(), whole.predict(DATA).to_pandas(), rtol=1e-6)


def test_batches_offsets_and_huge_effects_cost_no_digits(monkeypatch, method):
    data = panel(20_000).sort_values("year")
    expected = table(lb.fit("y ~ x + z | firm + year", data), ["x", "z", "sigma2"])
    monkeypatch.setattr(opened, "PART_VALUES", 1)
    for moved in (
        data.assign(x=data.x + 1e8),
        data.assign(y=data.y + 1e3 * data.firm, z=data.z + 1e4 * data.year),
    ):
        found = table(lb.fit("y ~ x + z | firm + year", moved), ["x", "z", "sigma2"])
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_too_many_levels_for_a_covariance_give_means_and_no_false_intervals(monkeypatch):
    exact = lb.fit("y ~ x | firm + year", DATA).predict(DATA)
    monkeypatch.setattr(effects, "MOST_FACTORED", 0)
    fit = lb.fit("y ~ x | firm + year", DATA)
    found = fit.predict(DATA)
    np.testing.assert_allclose(found["mean"], exact["mean"])
    assert np.isnan(found["mean_low"]).all() and fit.group_effects().to_pandas().sd.isna().all()
    with pytest.raises(lb.LinbayesError, match="covariance is not worked out"):
        fit.loo()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x | z", {}, "seldom repeat, not groups. Instrumental"),
        ("y ~ x | round(1e9 * z)", {}, "use up all 400 rows"),
        ("size ~ x | firm", {}, "give the response exactly"),
        ("y ~ x | firm", {"sampler": "gibbs"}, "no use for the sampler gibbs"),
        ("y ~ x | firm", {"prior": "lasso"}, "absorbed effects"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit(formula, DATA, **options)


@pytest.mark.parametrize("prior", ["flat", "normal(mean=1, sd=0.2)"])
def test_singletons_change_no_criterion(prior):
    rng = np.random.default_rng(0)
    data = {"g": np.append(np.arange(40) // 4, [10, 11]), "x": rng.normal(size=42), "y": rng.normal(size=42)}
    data["w"] = rng.uniform(1, 3, 42)
    fits = (lb.fit("y ~ x | g", data, prior=prior, weights="w", subset=rows) for rows in ("g < 12", "g < 10"))
    scores, without = (fit.loo() for fit in fits)
    assert scores.observations == pytest.approx(40)
    assert scores.totals() == pytest.approx(without.totals(), rel=1e-6)
