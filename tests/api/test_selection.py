import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from linbayes.cli.main import run
from tests.support.averaging import brute_force, mixture_quantile
from tests.support.simulation import matrices, regression

DATA = regression(30, 4, noise=2.0)


@pytest.mark.parametrize("intercept", [True, False])
def test_predictions_are_those_of_the_mixture(intercept):
    x, y = matrices(DATA)
    truth = brute_force(list(x.T[1:]), y, intercept=intercept)
    new = {"x1": [0.0, 4.0], "x2": [1.0, -3.0], "x3": [2.0, 5.0], "x4": [3.0, 0.0]}
    found = lb.select(f"y ~ {int(intercept)} + .", DATA, seed=1).predict(new, 0.9, draws=4000)
    for place, row in enumerate(matrices(new | {"y": [0, 0]})[0][:, int(not intercept) :]):
        centres, leverage = truth.centres @ row, truth.covariances @ row @ row
        assert found["mean"][place] == pytest.approx(truth.mean @ row)
        for key, noise, probability in ("mean_low", 0, 0.05), ("mean_high", 0, 0.95), ("high", 1, 0.95):
            scales = np.sqrt((leverage + noise) * truth.squares / truth.df)
            sd = np.sqrt(truth.probabilities @ (scales**2 + (centres - truth.mean @ row) ** 2))
            # Four standard errors of a normal's 5% point in 20,000 draws.
            expected = mixture_quantile(truth, centres, scales, probability)
            assert found[key][place] == pytest.approx(expected, abs=0.06 * sd)
        assert np.mean(found.draws[:, place] < found["high"][place]) == pytest.approx(0.95, abs=0.014)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "no terms to choose"),
        ("y ~ x1 + x2", {"force": "x9"}, "no term 'x9'"),
        ("y ~ x1 + f", {"force": "f[b]"}, "Force 'f' whole"),
        ("y ~ x1 + I(2 * x1)", {"force": ["x1", "I(2 * x1)"]}, "Force fewer"),
        ("same ~ x1", {}, "same in every row"),
        ("y ~ x1", {"subset": "place < 3"}, "at least 4 rows"),
        ("y ~ x1", {"g": -1}, "positive"),
        ("y ~ x1", {"model_prior": "horseshoe"}, "no model prior"),
        ("y ~ x1", {"model_prior": "binomial(p=1)"}, "between 0 and 1"),
        ("y ~ x1", {"prior": "weak"}, "no option 'prior'"),
        ("y ~ x1", {"sampler": "metropolis"}, "exact, which enumerates"),
        ("y ~ x1", {"sampler": "exact", "burn_in": 5}, "no use for burn_in"),
        ("y ~ x1", {"sampler": "exact", "chains": 2}, "no use for chains"),
        ("y ~ x1", {"level": 95}, "between 0 and 1"),
        ("y ~ x1", {"models": 101}, "limit is 100"),
    ],
)
def test_refusals(formula, options, message):
    data = DATA | {"f": list("abc") * 10, "same": np.ones(30), "place": np.arange(30)}
    with pytest.raises(lb.LinbayesError, match=message):
        lb.select(formula, data, **options)


def test_too_many_terms_to_enumerate():
    with pytest.raises(lb.LimitError, match="limit is 32"):
        lb.select("y ~ .", regression(50, 33), sampler="exact")


@pytest.mark.parametrize(("terms", "stage"), [(25, "Enumerating"), (26, "Sampling")])
def test_the_method_follows_the_size_and_progress_can_stop_it(terms, stage):
    def stop(now, share):
        if now in ("Enumerating", "Sampling"):
            raise InterruptedError(now)

    with pytest.raises(InterruptedError, match=stage):
        lb.select("y ~ .", regression(50, terms), progress=stop)


def test_all_models_use_the_rows_that_are_complete():
    holed = DATA | {"x4": np.append(np.nan, DATA["x4"][1:])}
    average = lb.select("y ~ .", holed)
    assert average.inclusion == pytest.approx(lb.select("y ~ .", pl.DataFrame(DATA)[1:]).inclusion)
    assert [finding.code for finding in average.findings] == ["rows_dropped"]


def test_tables_and_keywords():
    average = lb.select("y ~ .", DATA, model_prior=lb.Binomial(0.3), force="x3", models=2)
    table = average.to_polars()
    assert table["name"].to_list() == ["Intercept", "x1", "x2", "x3", "x4", "sigma2"]
    assert table["inclusion_probability"][1:-1].to_list() == list(average.inclusion.values())
    assert {"model_prior": lb.Binomial(0.3), "force": ("x3",), "models": 2}.items() <= average.options.items()
    assert "forced" in average._repr_html_()
    best = average.blocks()[3]
    assert best.headers == ["Term", "Model 1", "Model 2"]
    assert {row[0] for row in best.rows if row[2] == "x"} == set(average.models[1].terms)


def test_the_inclusion_plot_shows_the_probabilities():
    average = lb.select("y ~ .", DATA)
    (axes,) = average.plot().axes
    bars = {
        label.get_text(): bar.get_width()
        for label, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)
    }
    assert bars == pytest.approx(average.inclusion)
    with pytest.raises(lb.LinbayesError, match="Did you mean 'sizes'"):
        average.plot("size")


def test_the_plot_of_predictions_shows_them():
    data = DATA | {"w": np.linspace(1, 3, 30)}
    average = lb.select("y ~ x1 + x2 + x3 + offset(x4)", data, weights="w", seed=1)
    found = average.predict(data)
    order = np.argsort(found["mean"])
    (axes,) = average.plot("predictions").axes
    np.testing.assert_allclose(
        [line.get_ydata() for line in axes.lines], [found["mean"][order], data["y"][order]]
    )
    np.testing.assert_allclose([bar.get_y() for bar in axes.containers[0]], found["low"][order], rtol=1e-5)

    many = regression(70_001, 4) | {"w": np.ones(70_001)}
    (line,) = average.plot("predictions", new_data=many).axes[0].lines
    means = average.predict({name: values[::234] for name, values in many.items()})["mean"]
    np.testing.assert_allclose(line.get_ydata(), np.sort(means))
    with pytest.raises(lb.LinbayesError, match="no use for new_data"):
        average.plot("sizes", new_data=data)


def test_the_report_holds_the_results_and_the_command_that_repeats_them(command):
    name = "<b>$x$"
    pl.DataFrame(DATA).rename({"x1": name}).write_csv("data.csv")
    options = "--force", "x2", "--model-prior", "binomial(p=0.3)", "--chains", 2, "--level", 0.9
    record = command("select", "data.csv", "y ~ .", *options, "--report", "report.html", "--json").json
    page = Path("report.html").read_text(encoding="utf-8")
    assert (
        page.count("data:image/png") == 14
    )  # Four effects, its own five, the coefficients, and four checks.
    assert name not in page
    assert html.escape(name) in page
    assert record["verdict"] in page
    assert "2 chains of a Gibbs sampler" in page
    line = html.unescape(re.findall(r"<pre>(linbayes .*?)</pre>", page, re.DOTALL)[0])
    assert command(*shlex.split(line.replace("\\\n", ""))[1:], "--json").json == record

    assert "it is an input" in command("select", "data.csv", "y ~ .", "--report", "data.csv").err
    both = "--predict", "data.csv", "--output", "out.csv", "--report", "out.csv"
    assert "Two outputs" in command("select", "data.csv", "y ~ .", *both).err


def test_the_command(tmp_path, capsys):
    path, out, plots = (str(tmp_path / name) for name in ("data.csv", "out.csv", "plots"))
    pl.DataFrame(DATA).write_csv(path)
    command = [
        "select",
        path,
        "y ~ .",
        "--model-prior",
        "uniform",
        "--force",
        "x2",
        "--g",
        "9",
        "--seed",
        "1",
    ]
    average = lb.select("y ~ .", DATA, model_prior="uniform", force="x2", g=9)
    means = average.predict(DATA)["mean"]

    assert run([*command, "--json", "--predict", path]) == 0
    record = json.loads(capsys.readouterr().out)
    assert {row["name"]: row["inclusion_probability"] for row in record["terms"]} == pytest.approx(
        average.inclusion
    )
    assert record["models"][0]["terms"] == average.models[0].terms
    assert [row["mean"] for row in record["predictions"]] == pytest.approx(means)

    assert (
        run([*command, "--predict", path, "--output", out, "--save-plots", plots, "--plot-format", "svg"])
        == 0
    )
    assert "Inclusion probabilities" in capsys.readouterr().out
    assert pl.read_csv(out)["mean"].to_numpy() == pytest.approx(means)
    plots = {"inclusion", "models", "sizes", "coefficients", "density", "predictions", "residuals"}
    assert plots <= {file.stem for file in (tmp_path / "plots").iterdir()}

    assert run([*command, "--predict", path, "--output", path]) == 2
    assert "it is an input" in capsys.readouterr().err
    assert run([*command, "--output", out]) == 2


@pytest.mark.parametrize("sampler", ["exact", "gibbs"])
def test_an_average_is_saved_derived_from_and_compared_like_any_fit(sampler, tmp_path):
    data = regression(60, 3)
    average = lb.select("y ~ .", data, sampler=sampler, seed=1)
    average.save(tmp_path / "average.linbayes")
    loaded = lb.load(tmp_path / "average.linbayes")
    assert (loaded.to_dict(), loaded.inclusion) == (average.to_dict(), average.inclusion)
    total = loaded.derive("x1 + x2")
    assert abs(total.mean - average["x1"].mean - average["x2"].mean) < 4 * total.mcse + 0.002
    assert lb.compare(loaded, lb.fit("y ~ 1", data), data=data)[1].elpd_diff < -10


def test_an_average_over_one_model_is_that_model():
    data = regression(60, 3)
    average, fit = (
        lb.select("y ~ x1 + x2", data, force=["x1", "x2"], seed=1),
        lb.fit("y ~ x1 + x2", data, prior="g"),
    )
    assert average.loo().pointwise["elpd_loo"] == pytest.approx(fit.loo().pointwise["elpd_loo"], abs=0.03)
    assert average.derive("x1 > x2").probability == pytest.approx(
        fit.derive("x1 > x2").probability, abs=0.015
    )


def test_an_updated_average_equals_one_on_all_rows():
    data = pl.DataFrame(regression(60, 3))
    assert lb.select("y ~ .", data[:30]).update(data[30:]).inclusion == pytest.approx(
        lb.select("y ~ .", data).inclusion
    )


@pytest.mark.parametrize("run", [lb.select, lambda *given: lb.fit(*given, prior="g")])
def test_the_g_prior_says_when_it_shrinks_the_level_of_the_response(run):
    rng = np.random.default_rng(0)
    data = {"f": np.array(list("abcd") * 25), "y": rng.normal(size=100)}
    assert not run("y ~ 0 + f", data).findings and not run("I(y + 20) ~ f", data).findings
    (finding,) = run("I(y + 20) ~ 0 + f", data).findings
    # The prior adds 100 * 20^2 / 101 to a residual sum of squares of about 96.
    assert finding.serious and re.search(r"makes up (79|8[0-2])% of sigma2", finding.message)
