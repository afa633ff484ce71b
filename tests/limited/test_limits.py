"""Limits that miss the rows they were meant to censor."""

import numpy as np
import pytest

import linbayes as lb


def samples(limits):
    rng = np.random.default_rng(1)
    x, lod = rng.normal(size=400), rng.choice(limits, 400)
    level = np.exp(x + rng.normal(size=400) - 1)
    return {"x": x, "lod": lod, "y": np.maximum(level, lod), "flag": level <= lod}


@pytest.mark.parametrize("limits", [[0.3], [0.3, 0.5], np.linspace(0.2, 0.6, 5000)])
@pytest.mark.parametrize("digits", [3, 6])
def test_a_rounded_limit_is_refused(limits, digits):
    data = samples(limits)
    data["rounded"] = np.log(data["lod"]).round(digits)
    with pytest.raises(lb.DataError, match=r"just inside censored_below.*row"):
        lb.fit("log(y) ~ x", data, censored_below="rounded")
    with pytest.raises(lb.DataError, match="just inside censored_above"):
        lb.fit("I(-log(y)) ~ x + offset(x)", data, censored_above="-rounded")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ x", {"censored_below": "log(lod)"}),
        ("log(y) ~ x", {"censored_below": "ifelse(flag, log(y), -1e9)"}),
        ("I(-log(y)) ~ x", {"censored_above": "ifelse(flag, -log(y), 1e9)"}),
        ("sqrt(y) ~ x", {"censored_below": "sqrt(lod)"}),
    ],
)
def test_sound_limits_censor_the_flagged_rows(formula, options):
    data = samples([0.3, 1.0])
    assert lb.fit(formula, data, seed=1, **options).summary().to_dict()["rows_censored"] == data["flag"].sum()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ x", {"censored_below": "lod"}),
        ("log(y) ~ x", {"censored_below": "ifelse(flag, y, -1e9)"}),
        ("I(-log(y)) ~ x", {"censored_above": "lod"}),
    ],
)
def test_a_limit_in_the_units_of_a_transformed_column_is_refused(formula, options):
    with pytest.raises(lb.DataError, match="units of the column 'y'"):
        lb.fit(formula, samples([0.3, 0.5]), **options)


@pytest.mark.parametrize(("cell", "side"), [("<0.3", "below"), ("≥ 50", "above")])
def test_a_cell_that_gives_a_limit_is_not_advised_away(cell, side, tmp_path):
    lines = ["y,x", *(f"{cell if row == 20 else row + 0.5},{row % 7}" for row in range(40))]
    (path := tmp_path / "assay.csv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(lb.DataError, match=f"would bias the fit.*--censored-{side}"):
        lb.fit("y ~ x", path)


def test_the_advice_for_the_log_of_a_censored_zero_keeps_its_rows():
    y = np.exp(np.random.default_rng(0).normal(size=100))
    data = {"y": np.where(y < 0.5, 0.0, y), "limit": np.full(100, 0.5)}
    with pytest.raises(lb.LinbayesError, match=r"keep its rows: write log\(pmax\(y, limit\)\)"):
        lb.fit("log(y) ~ 1", data, censored_below="log(limit)")
    fit = lb.fit("log(pmax(y, limit)) ~ 1", data, censored_below="log(limit)", seed=1)
    assert fit.summary().to_dict()["rows_censored"] == np.sum(y < 0.5)
