"""Slopes, adjusted means and contrasts, against R, closed forms and models that must agree."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import linbayes as lb
from linbayes.likelihoods.censored import shortfall
from linbayes.report.code import code_for
from tests.support.shared_data import shared

REFERENCE = Path(__file__).parent / "reference"
CASES = [
    case
    for name in ("emmeans", "marginaleffects")
    for case in json.loads((REFERENCE / f"{name}.json").read_text())
]
ROWS = pl.read_csv(REFERENCE / "rows.csv")
X, Z, Y = (ROWS[name].to_numpy() for name in "xzy")


def fit(formula, data=ROWS, **options):
    return lb.fit(formula, data, **{"checks": False, "seed": 1} | options)


def table(rows):
    return np.array([[row.mean, row.low, row.high] for row in rows])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['method']}-{case['variable']}")
def test_they_equal_marginaleffects_and_emmeans(case):
    data = ROWS if case["file"] == "rows.csv" else shared(f"structured/{case['file']}")
    method = getattr(fit(case["formula"], data, weights=case.get("weights")), case["method"])
    found = table(method(case["variable"], by=case.get("by"), at=case.get("at")))
    # marginaleffects differentiates numerically too, with a longer step.
    tolerance = 1e-4 if case["method"] == "slopes" else 1e-8
    assert found == pytest.approx(np.array(case["rows"]), abs=tolerance * np.abs(found).max())


@pytest.mark.parametrize(
    "options",
    [
        {"prior": "normal(mean=0, sd=1)", "standardize": True},
        {"cluster": "k"},
        {"robust": True},
        {"sigma_by": "w"},
        {"errors": "ar1"},
        {"quantile": 0.7},
        {"errors": "t(4)", "iterations": 600},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_a_slope_is_the_derived_quantity_that_one_would_type(options):
    model = fit("y ~ x + I(x^2) + z", **options)
    (row,), typed = model.slopes("x"), model.derive(f"x + {float(2 * X.mean())!r} * `I(x^2)`")
    assert [*table([row])[0], row.df] == pytest.approx([*table([typed])[0], typed.df], rel=1e-6, nan_ok=True)


def test_a_model_average_gives_the_averaged_coefficient():
    average = lb.select("y ~ x + z + w", ROWS, seed=1)
    for row in average.slopes():
        assert row.mean == pytest.approx(average.summary()[row.name].mean, abs=4 * row.mcse + 1e-12)


def test_several_quantiles_are_those_of_separate_fits():
    both = fit("y ~ x * h", quantile=[0.25, 0.75]).contrasts("h")
    assert [row.name for row in both] == ["q0.25:h[yes] - h[no]", "q0.75:h[yes] - h[no]"]
    assert "the 0.75 quantile of y" in both.gist[1]
    assert table(both) == pytest.approx(
        table(fit("y ~ x * h", quantile=q).contrasts("h")[0] for q in (0.25, 0.75))
    )


def test_precomputed_squares_and_products_move_with_their_source():
    data = ROWS.with_columns(x2=pl.col("x") ** 2 / 100, xd=pl.col("x") * pl.col("d"))
    typed, made = fit("y ~ x + x2 + d + xd", data), fit("y ~ x + I(x^2) + d + x:d")
    assert [row.name for row in typed.slopes()] == ["x", "d"]
    assert table(typed.slopes()) == pytest.approx(table(made.slopes()), rel=1e-6)
    assert table(typed.means("d", at={"x": [2, 7]})) == pytest.approx(table(made.means("d", at="x=2,7")))
    with pytest.raises(lb.LinbayesError, match="'x2' is a function of 'x'"):
        typed.slopes("x2")


def test_a_jump_is_no_slope():
    model = fit("y ~ k + I(k > 2) + I(x > 5)")
    assert model.slopes("k")[0].mean == pytest.approx(model.summary()["k"].mean)
    assert "'x' enters in steps" in str(model.slopes())


@pytest.mark.parametrize(("origin", "unit"), [(2000, 1), (0, 1e-9), (1e9, 1e6)])
def test_origin_and_unit_do_not_matter(origin, unit):
    moved = fit("y ~ poly(x, 3)", ROWS.with_columns(x=origin + unit * pl.col("x"))).slopes()
    assert table(moved) * unit == pytest.approx(table(fit("y ~ poly(x, 3)").slopes()), rel=1e-6)


def test_counts_and_files_in_parts_give_the_same(tmp_path):
    expanded = ROWS[np.repeat(np.arange(len(ROWS)), ROWS["k"].to_numpy())].sort("g", "x")
    for place, part in enumerate(expanded.iter_slices(40)):
        part.write_csv(tmp_path / f"{place}.csv")
    counted, streamed = fit("y ~ log(x) * g", counts="k"), fit("y ~ log(x) * g", tmp_path)
    assert table(counted.slopes("x", by="g")) == pytest.approx(table(streamed.slopes("x", by="g")))
    assert table(counted.means("g")) == pytest.approx(table(streamed.means("g")))


def test_absorbed_effects_give_what_balanced_dummies_do():
    data = ROWS.with_columns(unit=pl.int_range(len(ROWS)) % 9)
    absorbed, dummies = fit("log(y) ~ x * h | unit", data), fit("log(y) ~ x * h + factor(unit)", data)
    assert table(absorbed.means("h")) == pytest.approx(table(dummies.means("h")))
    assert absorbed.means("h")[0].sd == pytest.approx(dummies.means("h")[0].sd)
    assert table(absorbed.slopes()) == pytest.approx(table(dummies.slopes(["x", "h"])))
    ours, theirs = (each.slopes("x", original_units=True)[0] for each in (absorbed, dummies))
    assert ours.mean == pytest.approx(theirs.mean, abs=4 * np.hypot(ours.mcse, theirs.mcse))


def test_means_are_for_the_average_group():
    model = fit("y ~ h + (1 | g)")
    assert table(model.means("h")) == pytest.approx(
        table(map(model.derive, ["Intercept", "Intercept + h[yes]"]))
    )


def test_an_empty_cell_is_refused_by_name():
    model = fit("y ~ g * h", ROWS.filter((pl.col("g") != "c") | (pl.col("h") == "no")))
    means = model.means("g")
    assert np.isnan(table(means)).any(axis=1).tolist() == [False, False, True]
    assert "no estimate of g[c]: it needs g[c]:h[yes]" in means.findings[-1].message
    with pytest.raises(lb.LinbayesError, match=r"no estimate of h\[yes\] - h\[no\]"):
        model.slopes("h")


def test_an_infinite_slope_leaves_the_others():
    slopes = fit("y ~ sqrt(k - 1) + z").slopes()
    assert np.isnan(slopes["k"].mean) and np.isfinite(slopes["z"].mean)
    assert "undefined in some rows" in str(slopes)


def test_the_chance_of_a_negligible_difference():
    (row,) = fit("log(y) ~ h").contrasts("h", reference="yes", negligible="10%")
    exact = stats.ttest_ind(*(np.log(ROWS.filter(h=level)["y"].to_numpy()) for level in ("no", "yes")))
    posterior = stats.t(88, row.mean, row.mean / exact.statistic)
    assert row.name == "h[no] - h[yes]"
    assert row.probability_negligible == pytest.approx(np.diff(posterior.cdf(np.log([0.9, 1.1])))[0])
    assert row.percent.interval == pytest.approx(100 * np.expm1(exact.confidence_interval()))


def test_original_units():
    model = fit("log10(y) ~ x + h", iterations=2000)
    a, b, c = (model.draws[name].ravel() for name in ("Intercept", "x", "h[yes]"))
    medians = 10 ** (a + b * X[:, None] + c * (ROWS["h"] == "yes").to_numpy()[:, None])
    slope, difference = model.slopes(original_units=True)
    assert slope.mean == pytest.approx(np.mean(medians * b) * np.log(10), rel=1e-5)
    assert difference.mean == pytest.approx(np.mean(10 ** (a + b * X[:, None]) * (10**c - 1)))
    mean = model.means("h")[0]
    assert mean.original.low == model.means("h", original_units=True)[0].low == pytest.approx(10**mean.low)


@pytest.mark.parametrize("nu", [None, 3.0])
def test_what_a_limit_adds_to_the_mean(nu):
    errors = stats.t(nu) if nu else stats.norm()
    assert shortfall(np.array(0.7), nu) == pytest.approx(errors.expect(lambda e: 0.7 - e, ub=0.7))


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_a_censored_slope_is_scaled_by_the_chance_of_lying_within_the_limits():
    model = fit("y ~ x + z", censored_below=2.5, censored_above=5, iterations=500)
    a, b, c, variance = (model.draws[name].ravel() for name in model.names)
    latent = stats.norm(a + b * X[:, None] + c * Z[:, None], np.sqrt(variance))
    (row,) = model.slopes("x")
    assert row.mean == pytest.approx(np.mean(b * (latent.cdf(5) - latent.cdf(2.5))), rel=1e-5)
    assert row.latent.mean == pytest.approx(b.mean())


def test_the_revised_interval_is_shown_and_spoken():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=400)
    model = lb.fit("y ~ x", {"x": x, "y": x + x * rng.normal(size=400)})
    slopes = model.slopes()
    assert slopes["x"].interval == pytest.approx(model.summary()["x"].interval)
    assert slopes["x"].interval != (slopes["x"].low, slopes["x"].high)
    assert "revised 95% interval" in slopes.gist[0]


def test_failed_chains_are_reported_with_the_result():
    with pytest.warns(lb.ConvergenceWarning):
        model = fit("y ~ x + h", sampler="metropolis", proposal="identity", iterations=60, burn_in=0)
    assert model.means("h").to_dict()["findings"][0]["code"] == "not_converged"


def test_a_saved_fit_answers_without_its_rows_where_it_can(tmp_path):
    def loaded(formula):
        (model := fit(formula, ROWS.with_columns(x2=pl.col("x") ** 2))).save(tmp_path / "fit")
        return model, lb.load(tmp_path / "fit")

    model, saved = loaded("y ~ x * g + d + z")
    assert table(saved.means("g")) == pytest.approx(table(model.means("g")))
    assert table(saved.slopes(["z", "x"], at={"g": "b"})) == pytest.approx(
        table(model.slopes(["z", "x"], at="g=b"))
    )
    model, saved = loaded("y ~ x + x2 + log(w) + g")
    assert table(saved.contrasts("g")) == pytest.approx(table(model.contrasts("g")))
    for ask in lambda: saved.means("g"), lambda: saved.slopes("x"), lambda: saved.slopes("w"):
        with pytest.raises(lb.LinbayesError, match="needs the fit's rows"):
            ask()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "gg"}, "no variable 'gg'"),
        ({"variable": "x"}, "Choose its values with at"),
        ({"variable": "g", "reference": "q"}, "no level 'q'"),
        ({"variable": "g", "at": {"x": "many"}}, "'x' takes a number, not 'many'"),
        ({"variable": "g", "at": {"g": "a"}}, "needs two values"),
        ({"variable": "g", "negligible": (2, 1)}, "negligible takes"),
        ({"variable": "g", "negligible": "5%"}, "needs a log response"),
    ],
)
def test_errors_name_their_cause(options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        fit("y ~ x + g").contrasts(**options)


def test_the_command_and_the_code_that_repeats_it(command, capsys):
    path, options = "rows.csv", {"by": "h", "at": {"z": [-1, 1]}, "negligible": (-1, 2)}
    ROWS.write_csv(path)
    model = fit("y ~ x * h + z * g", path, checks=True)
    asked = {"slopes": model.slopes(**options), "contrasts": model.contrasts("g", reference="b", **options)}
    code = model.code(model.summary().plus(**asked))
    printed = json.loads(command(*shlex.split(code["Command line"].replace("\\\n", ""))[1:], "--json").out)
    exec(code["Python"], {})  # noqa: S102
    text = capsys.readouterr().out
    for kind, result in asked.items():
        assert printed[kind] == result.to_dict()[kind]
        assert str(result) in text
    assert "--by goes with" in command("fit", path, "y ~ x", "--by", "h").err


def test_plots_and_the_report(tmp_path):
    model = fit("log(y) ~ h")
    (row,) = contrasts = model.contrasts("h")
    assert contrasts.plot().axes[0].collections[0].get_segments()[0][:, 0] == pytest.approx(
        row.percent.interval
    )
    model.report(tmp_path / "report.html")
    first = re.split("<section>", (tmp_path / "report.html").read_text(encoding="utf-8"))[1]
    assert contrasts.gist[0] in first
    assert "Effect of h" in first
    assert not [path for path in model.save_plots(tmp_path, "svg") if path.name.startswith("trace")]


def test_a_pole_at_a_row_is_no_huge_slope():
    slopes = fit("y ~ ifelse(k > 1, log(k - 1), 0) + I(k == 1) + z").slopes()
    assert np.isnan(slopes["k"].mean) and np.isfinite(slopes["z"].mean)
    assert slopes.gist[0] == "There is no estimate of k."


@pytest.mark.parametrize(("term", "rise"), [("log(v)", np.log(1.1)), ("log(v, 2)", np.log2(1.1))])
def test_a_logged_covariate_is_spoken_of_in_per_cent(term, rise):
    model = fit(f"y ~ {term}", ROWS.with_columns(v=np.exp(2 * X)))
    said = re.match(r"Where v is 10% higher, the mean of y is ([\d.]+) ", model.slopes().gist[0])
    assert float(said[1]) == pytest.approx(rise * abs(model.coefficients[term]), rel=5e-3)


def test_the_step_of_a_sentence_suits_the_variable():
    data = ROWS.with_columns(sex=pl.col("d") + 1, income=np.exp(2 * X) * (Z > 0))
    assert fit("y ~ sex * z", data).slopes("sex").gist[0].startswith("Where sex is 1 higher")
    # The rows at 0 rule the average slope of log1p, which holds only near them.
    assert fit("y ~ log1p(income)", data).slopes().gist[0].startswith("Where income is 1 higher")


def test_an_offset_has_no_estimated_slope():
    slopes = fit("y ~ x + offset(z)").slopes()
    assert [row.name for row in slopes] == ["x"] and "'z' is only in an offset" in str(slopes)


def test_values_far_outside_the_rows_are_flagged():
    model = fit("y ~ poly(x, 2)")
    assert not model.means("x", at={"x": [2, 7]}).findings
    assert [each.code for each in model.means("x", at={"x": [2, 500]}).findings] == ["extrapolation"]


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_a_censored_fit_that_is_revised_by_group_effects(tmp_path):
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(40), 8), rng.normal(size=320)
    y = np.maximum(x + rng.normal(0, 1.5, 40)[site] + rng.normal(size=320), 0)
    model = lb.fit("y ~ x", {"y": y, "x": x, "site": site}, censored_below=0, seed=1)
    assert model.posterior.revised.design.group_terms
    (slope,), (mean,) = model.slopes(), model.means("x", at={"x": 0})
    # Both are of the whole population. In the average site the mean at 0 would be only 0.4.
    truth = np.hypot(1.5, 1) * stats.norm.pdf(0)
    assert slope.revised_low < 0.5 < slope.revised_high and mean.revised_low < truth < mean.revised_high
    assert mean.revised_low < mean.low and mean.high < mean.revised_high
    model.report(tmp_path / "report.html")


def test_curves_by_a_factor_need_its_own_term():
    with pytest.raises(lb.FormulaError, match="Add the term g"):
        fit("y ~ s(x, by=g)")


@pytest.mark.parametrize("subset", ['h != "yse"', '"yse" == h', 'x > 1 & h %in% c("no", "yse")'])
def test_a_subset_must_name_levels_that_occur(subset):
    with pytest.raises(lb.FormulaError, match="'h' has no level 'yse'"):
        fit("y ~ x", subset=subset)


def test_a_clustered_panel_has_the_band_of_the_change():
    data = ROWS.with_columns(unit=pl.int_range(len(ROWS)) % 9)
    model = fit("y ~ x + h | unit", data, cluster="unit")
    slope, figure = model.summary()["x"], model.plot("effect", variable="x")
    x, y = figure.axes[0].collections[0].get_paths()[0].vertices.T
    reach = X.max() - np.quantile(X, 0.5, method="lower")
    assert np.ptp(y[x == x.max()]) == pytest.approx(reach * (slope.high - slope.low))
    assert model.plot("effect", variable="h")


def test_the_code_repeats_a_joint_test():
    model = fit("y ~ x + g", REFERENCE / "rows.csv")
    code = code_for(model.summary().plus(test=model.test("g")))
    assert "fit.test('g[b]', 'g[c]')" in code["Python"]
    assert "--test 'g[b]' --test 'g[c]'" in code["Command line"]


def test_original_units_are_not_passed_off_as_means():
    assert "not the mean of y" in " ".join(fit("log(y) ~ g").means("g").notes)


def test_a_subset_may_name_a_declared_level_that_no_row_has():
    data = ROWS.with_columns(pl.col("h").cast(pl.Enum(["no", "yes", "unsure"])))
    assert fit("y ~ x", data, subset='h != "unsure"').summary().to_dict()["rows_used"] == len(ROWS)
