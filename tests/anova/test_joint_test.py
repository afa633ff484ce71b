import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import linbayes as lb
from linbayes.cli.main import run
from linbayes.posterior.joint import drawn_zero_tail

REFERENCE = Path(__file__).parent / "reference"
TRIAL = pl.read_csv(REFERENCE / "trial.csv").with_row_index("row", 1)
TRIAL = TRIAL.with_columns(cell=pl.format("cell{}", pl.col("row") % 31))


def test_under_the_flat_prior_it_is_the_f_test():
    expected = stats.f_oneway(*(part["y"] for part in TRIAL.partition_by("item")))
    fit = lb.fit("y ~ item", TRIAL, checks=False)
    for names in ["item"], ["item[*]"], [fit.terms["item"]], fit.terms["item"]:
        assert fit.test(*names).probability == pytest.approx(expected.pvalue, rel=1e-9)
    absorbed, dummies = (lb.fit(f"y ~ a + x {sign} s", TRIAL, checks=False).test("a") for sign in "|+")
    assert absorbed.probability == pytest.approx(dummies.probability)


@pytest.mark.parametrize("case", json.loads((REFERENCE / "clubsandwich.json").read_text()))
def test_with_a_sandwich_it_is_clubsandwichs_htz(case):
    options = {"robust": True} if case["cluster"] == "row" else {"cluster": "s"}
    for terms in {case["terms"], case["terms"].replace("+ s", "| s")}:
        tail = lb.fit(f"y ~ {terms}", TRIAL, checks=False, **options).test("a", "z").tail
        assert (tail.f_statistic, tail.degrees, tail.probability) == pytest.approx(
            (case["f"], case["df"], case["p"])
        )


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": ["s", "item"]},
        {"robust": True, "weights": "w"},
        {"prior": "weak"},
        {"quantile": 0.5},
        {"sigma_by": "b"},
    ],
)
def test_one_coefficient_agrees_with_its_interval(options):
    fit = lb.fit("y ~ a + z", TRIAL, checks=False, seed=1, **options)
    row = fit.summary(1 - fit.test("z").probability)["z"]
    assert min(abs(row.low), abs(row.high)) < 0.05 * row.sd


@pytest.mark.parametrize("prior", ["flat", "g(g=2)"])
def test_draws_agree_with_the_exact_answer(prior):
    fit = lb.fit("y ~ item + x + z", TRIAL, prior=prior, checks=False, iterations=40_000, seed=1)
    for names in ("x", "z"), (*fit.terms["item"], "x"):
        drawn = drawn_zero_tail(np.vstack([fit.draws[name] for name in names]))
        exact = fit.test(names).probability
        assert drawn.probability == pytest.approx(exact, abs=6 * (exact * (1 - exact) / 40_000) ** 0.5)


def test_it_is_calibrated_with_few_clusters_where_the_plain_test_is_not():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    columns, chances = {f"x{i}": rng.normal(size=12)[g] + rng.normal(size=96) for i in range(3)}, []
    for _ in range(150):
        data = columns | {"g": g, "y": 1.5 * rng.normal(size=12)[g] + rng.normal(size=96)}
        fits = (lb.fit("y ~ x0 + x1 + x2", data, cluster=cluster, checks=False) for cluster in ("g", None))
        chances.append([fit.test("x*").probability for fit in fits])
    clustered, plain = (stats.kstest(each, "uniform").pvalue for each in np.transpose(chances))
    assert clustered > 0.01 > plain


def test_it_follows_the_revised_intervals_also_when_saved(tmp_path, capsys):
    rng, g = np.random.default_rng(0), np.repeat(["a", "b", "c"], [200, 200, 30])
    data = {"g": g, "y": rng.normal(size=430) * np.where(g == "c", 6, 1)}
    lb.fit("y ~ g", data).save(tmp_path / "fit")
    assert run(["show", str(tmp_path / "fit"), "--test", "g", "--json"]) == 0
    test = json.loads(capsys.readouterr().out)["test"]
    assert test["revised"]
    assert test["probability"] == pytest.approx(lb.fit("y ~ g", data, robust=True).test("g").probability)


def test_refusals():
    fit = lb.fit("y ~ a + item + x", TRIAL, cluster="b", checks=False)
    for names, words in (
        ([], "Name the"),
        ("q*", "no parameter"),
        ("sigma2", "Only coeff"),
        ("item", "Too few"),
    ):
        with pytest.raises(lb.LinbayesError, match=words):
            fit.test(names)
    with pytest.raises(lb.LinbayesError, match="inclusion"):
        lb.select("y ~ a + z", TRIAL, seed=1).test("z")


def test_a_smooth_that_is_a_clear_straight_line_is_not_drowned_by_its_shrunken_columns():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=300), rng.normal(size=300)
    line, nothing = ({"x": x, "y": slope * x + noise} for slope in (1.2, 0.0))
    assert stats.linregress(x, line["y"]).pvalue < 1e-6
    assert lb.fit("y ~ s(x)", line, checks=False, seed=1).test("s(x)").probability < 0.005
    assert lb.fit("y ~ s(x)", nothing, checks=False, seed=1).test("s(x)").probability > 0.05
