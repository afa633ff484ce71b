"""What a fit says of its own assumptions, in each interface and for each kind of source."""

import json
import pickle
import re

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from tests.support.shared_data import shared
from tests.support.troubles import autoregressive


def sites(count=30, size=20, seed=1):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    x = rng.normal(size=count)[site]
    y = 0.1 * x + rng.normal(size=count)[site] + rng.normal(size=len(x))
    return pl.DataFrame({"y": y, "x": x, "site": np.char.add("s", site.astype(str))})


def remedies(fit):
    return {finding.code: finding.remedy for finding in fit.findings}


@pytest.mark.parametrize(
    ("file", "formula", "options", "code", "remedy"),
    [
        (
            "wage1",
            "wage ~ educ + exper + I(exper^2) + tenure + female",
            {},
            "unequal_variance",
            {"robust": True},
        ),
        ("hsb82", "mAch ~ ses + sector", {}, "dependent_rows", {"cluster": "school"}),
        ("castle", "l_homicide ~ post | sid + year", {}, "dependent_rows", {"cluster": "sid"}),
        (
            "fatalities",
            "fatal / pop ~ beertax + state + factor(year)",
            {},
            "dependent_rows",
            {"cluster": "state"},
        ),
        ("sleepstudy", "Reaction ~ Days", {}, "dependent_rows", {"cluster": "Subject"}),
        ("intdef", "i3 ~ inf + def", {}, "serial_correlation", {"errors": "ar1(Year)"}),
        ("mroz", "hours ~ nwifeinc + educ + exper + age", {}, "piled_at_bound", {"censored_below": 0}),
        ("mcycle", "accel ~ times", {}, "curvature", {"formula": "accel ~ s(times, k=20)"}),
        ("hprice1", "price ~ lotsize + sqrft + bdrms", {}, "dominant_row", {"subset": "lotsize != 92681"}),
        ("jtrain2", "re78 ~ train", {"errors": "t"}, "skewed_errors", {"errors": "normal", "robust": True}),
    ],
)
def test_real_troubles_come_first_in_any_order_of_rows(file, formula, options, code, remedy):
    path = shared(f"structured/{file}.csv")
    for data in (
        path,
        pl.read_csv(path, null_values="NA", infer_schema_length=None).sample(
            fraction=1, shuffle=True, seed=1
        ),
    ):
        first = lb.fit(formula, data, seed=1, **options).findings[0]
        assert (first.code, first.remedy) == (code, remedy)
    assert code not in remedies(lb.fit(data=path, seed=1, **{"formula": formula, **options, **remedy}))


def test_the_revised_interval_is_the_remedys_and_the_models_own_stays():
    fit, data = lb.fit("y ~ x", sites()), sites()
    for level in 0.8, 0.95:
        row, own, mended = (
            each.summary(level)["x"]
            for each in (fit, lb.fit("y ~ x", data, checks=False), lb.fit("y ~ x", data, cluster="site"))
        )
        assert (row.revised_low, row.revised_high) == pytest.approx((mended.low, mended.high))
        assert (row.low, row.high) == (own.low, own.high) and own.to_dict()["revised_low"] is None
    assert "Revised 2.5%" in repr(fit)


def test_the_sentences_follow_the_revised_interval():
    summary = lb.fit("l_homicide ~ post | sid + year", shared("structured/castle.csv")).summary()
    assert summary["post"].low > 0 and "includes 0 for post" in summary.gist[0]
    assert "post lies between -0.044 and 0.183, not 0.004 and 0.135" in repr(summary).replace(
        "\n        ", ""
    )


def test_the_remedy_is_worded_for_the_interface(command):
    sites().write_csv("sites.csv")
    assert lb.fit("y ~ x", "sites.csv").findings[0].message.endswith("Use cluster='site'.")
    assert command("fit", "sites.csv", "y ~ x", "--save", "f.linbayes").status == 0
    (finding,) = json.loads(command("show", "f.linbayes", "--json").out)["findings"]
    assert finding["message"].endswith("Use --cluster site.") and finding["remedy"] == {"cluster": "site"}
    assert json.loads(command("fit", "sites.csv", "y ~ x", "--json", "--no-checks").out)["findings"] == []


@pytest.mark.parametrize(
    "options",
    [
        {"errors": "t"},
        {"sampler": "gibbs", "burn_in": 50},
        {"prior": "ridge"},
        {"noise_prior": "half_normal(scale=5)"},
    ],
)
def test_a_remedy_includes_what_must_go_for_it(options):
    remedy = lb.fit("y ~ x", sites(), seed=1, **options).findings[0].remedy
    assert lb.fit("y ~ x", sites(), **options | remedy).options["cluster"] == ("site",)


def test_findings_outlive_saving_pickling_and_updating(tmp_path):
    fit = lb.fit("y ~ x", sites())
    fit.save(tmp_path / "fit.linbayes")
    for other in lb.load(tmp_path / "fit.linbayes"), pickle.loads(pickle.dumps(fit)):
        assert other.summary().to_dict() == fit.summary().to_dict()
    assert (
        fit.update(sites(seed=2)).findings[0].message.startswith("Before the update: Rows that share 'site'")
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", None])
def test_large_data_is_sampled_and_unreadable_columns_are_passed_over(suffix, tmp_path):
    data = sites(3000, 100).with_columns(half=pl.int_range(pl.len()).cast(pl.String).replace("7", "seven"))
    if suffix != "csv":
        data = data.with_columns(nested=pl.concat_list("x", "y"))
    if suffix:
        getattr(data, f"write_{suffix}")(data := tmp_path / f"sites.{suffix}")
    fit = lb.fit("y ~ x", data)
    assert remedies(fit) == {"dependent_rows": {"cluster": "site"}} and "on a sample of" in repr(fit)


def test_copies_of_the_response_and_left_out_covariates_are_not_groups():
    rng = np.random.default_rng(1)
    x, age = rng.normal(size=2000), rng.integers(20, 60, 2000)
    y = (x + age / 10 + rng.normal(size=2000)).round(1)
    data = pl.DataFrame(
        {
            "y": y,
            "x": x,
            "age": age,
            "tenths": (10 * y).round(),
            "band": y // 2,
            "bracket": np.char.add("b", (y // 1.5).astype(str)),
        }
    ).sort("y")
    assert lb.fit("y ~ x", data).findings == ()


def test_a_response_of_two_values_is_not_called_censored():
    data = sites(300, 1).with_columns(pl.col("y") > 0)
    assert remedies(lb.fit("y ~ x", data)) == {"piled_at_bound": {"robust": True}}
    assert lb.fit("y ~ x", data, robust=True).findings == ()


def test_the_report_says_what_was_checked(tmp_path):
    for checks, words in (True, "were checked for unequal variance"), (False, "were not checked"):
        lb.fit("y ~ x", sites(100, 1), checks=checks).report(tmp_path / "report.html")
        assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("source", ["numbers", "text", "parquet"])
def test_a_large_panel_sorted_by_year_is_sampled_by_whole_firms(source, tmp_path):
    rng, (year, firm) = np.random.default_rng(1), np.indices((10, 9000)).reshape(2, -1)
    y = rng.normal(size=(10, 9000)).cumsum(axis=0).ravel()
    data = pl.DataFrame({"y": y, "x": 1.0 * ((firm % 2 == 0) & (year >= 5)), "firm": firm, "year": year})
    data = data if source == "numbers" else data.with_columns(pl.format("f{}", "firm").alias("firm"))
    if source == "parquet":
        data.write_parquet(data := tmp_path / "panel.parquet", row_group_size=20_000)
    fit = lb.fit("y ~ x | firm + year", data)
    assert remedies(fit) == {"dependent_rows": {"cluster": "firm"}} and "on a sample of" in repr(fit)


def test_no_sign_is_claimed_for_one_treated_group():
    fit = lb.fit(
        "y ~ x + treated",
        sites().with_columns(
            treated=1.0 * (pl.col("site") == "s3"), y=pl.col("y") + 3 * (pl.col("site") == "s3")
        ),
    )
    assert fit.summary()["treated"].low > 0 and "above 0 for treated" not in fit.summary().gist[0]
    assert "cannot say how uncertain treated is" in fit.findings[0].message and "inf" not in repr(fit)
    fit.plot("coefficients").image("png")


def test_a_remedy_that_would_lose_many_rows_revises_nothing():
    data = sites(60).with_columns(
        site=pl.when(pl.col("x") > 0).then("site"), x=pl.col("x") + np.random.default_rng(0).normal(size=1200)
    )
    fit = lb.fit("y ~ x", data.sample(fraction=1, shuffle=True, seed=1))
    assert "leaves out" in fit.findings[0].message and fit.summary()["x"].to_dict()["revised_low"] is None


def test_serial_correlation_takes_the_place_of_robust_intervals():
    fit = lb.fit("i3 ~ inf + def", shared("structured/intdef.csv"), robust=True)
    assert fit.findings[0].remedy == {"errors": "ar1(Year)", "robust": None}


def test_sparsely_crossed_factors_are_checked():
    rng = np.random.default_rng(1)
    data = {name: rng.normal(size=1500) for name in "yx"}
    data |= {name: rng.integers(0, 400, 1500) for name in "ab"}
    assert lb.fit("y ~ x | a + b", data).posterior.assumptions.findings == ()
    assert "curvature" in remedies(lb.fit("y ~ x | a + b", data | {"y": data["y"] + data["x"] ** 2}))


def test_a_row_without_which_the_fit_is_perfect_is_named():
    x = np.arange(20.0)
    fit = lb.fit("y ~ x", {"x": x, "y": 2 * x + 50 * (x == 19)})
    assert fit.findings[0].code == "dominant_row" and "row 20" in fit.findings[0].message


@pytest.mark.parametrize("suffix", ["csv", "parquet", None])
def test_small_scattered_groups_and_one_bad_row_are_found_in_large_data(suffix, tmp_path):
    rng = np.random.default_rng(1)
    site, z = rng.integers(0, 30_000, 200_000), rng.uniform(1, 5, 200_000)
    x, effects = rng.normal(size=(2, 30_000))[:, site]
    y = x + z + 0.6 * effects + rng.normal(size=len(x))
    z[123_456] = 400
    data = pl.DataFrame({"y": y, "x": x, "z": z, "site": np.char.add("s", site.astype(str))})
    if suffix:
        getattr(data, f"write_{suffix}")(data := tmp_path / f"sites.{suffix}")
    fit = lb.fit("y ~ x + z", data)
    assert remedies(fit) == {"dependent_rows": {"cluster": "site"}, "dominant_row": {"subset": "z != 400"}}
    assert "row 123457" in fit.findings[1].message


def test_a_row_that_decides_only_the_sample_is_not_named():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 500_000))
    x[0], y[0] = 15, 15  # It moves the slope by 225 / sqrt(500,000) = 0.3 SDs.
    assert lb.fit("y ~ x", {"x": x, "y": y}).findings == ()


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (" + (1 | site)", {}),
        (" | site", {}),
        ("", {"sigma_by": "x"}),
        ("", {"errors": "ar1"}),
        ("", {"censored_below": 0}),
        ("", {"quantile": 0.75}),
        ("", {"counts": "n"}),
        (" + s(x)", {}),
    ],
)
def test_a_bend_is_found_and_mended_in_each_kind_of_model(terms, options):
    rng = np.random.default_rng(1)
    x, z, errors = rng.uniform(-2, 2, 600), rng.uniform(-2, 2, 600), rng.normal(size=600)
    y = np.maximum(x + z**2 + errors, options.get("censored_below", -np.inf))
    data = {"y": y, "x": x, "z": z, "site": np.arange(600) % 30, "n": 1 + (np.arange(600) == 7)}
    formula = f"y ~ x + z{terms}"
    (finding,) = lb.fit(formula, data, seed=1, **options).posterior.assumptions.findings
    assert finding.code == "curvature" and "bends with 'z'" in finding.message
    assert lb.fit(data=data, seed=1, **finding.remedy, **options).posterior.assumptions.findings == ()


def test_group_effects_leave_a_higher_level_and_varying_slopes_to_be_found():
    rng, room = np.random.default_rng(1), np.arange(1200) // 8
    x, errors = rng.normal(size=(2, 1200))
    errors += rng.normal(size=150)[room]
    data = {"x": x, "room": room, "school": np.char.add("s", (room // 5).astype(str))}
    for more, formula in (
        (rng.normal(size=30)[room // 5], "y ~ x + (1 | room) + (1 | school)"),
        (rng.normal(size=150)[room] * x, "y ~ x + (x | room)"),
    ):
        fit = lb.fit("y ~ x + (1 | room)", data | {"y": errors + more}, seed=1)
        assert fit.findings[0].remedy == {"formula": formula}


def test_groups_are_found_under_sigma_by():
    assert remedies(lb.fit("y ~ x", sites(), sigma_by="x"))["dependent_rows"] == {
        "cluster": "site",
        "sigma_by": None,
    }


def test_unequal_variance_is_found_along_any_slope():
    rng = np.random.default_rng(1)
    data = {f"x{place}": rng.normal(size=800) for place in range(15)}
    data["y"] = data["x0"] + np.exp(data["x13"] / 2) * rng.normal(size=800)
    assert "changes with 'x13'" in lb.fit("y ~ .", data).findings[0].message


def test_a_short_panel_is_clustered():
    fit = lb.fit("l_homicide ~ post | sid + year", shared("structured/castle.csv"), subset="year < 2009")
    assert remedies(fit) == {"dependent_rows": {"cluster": "sid"}}


def test_a_group_in_a_pandas_index_is_found():
    data = sites().to_pandas().set_index("site")
    fit = lb.fit("y ~ .", data)
    assert fit.names[:3] == ("Intercept", "x", "sigma2") and fit.findings[0].remedy == {"cluster": "site"}
    assert lb.fit("y ~ .", data, cluster="site").summary()["x"].low == fit.summary()["x"].revised_low


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ scale(x)", {}), ("y ~ .", {}), ("y ~ x", {"prior": "normal(mean=[0, 1], sd=[9, 9])"})],
)
@pytest.mark.parametrize(("curve", "term"), [(np.square, "I(x^2)"), (lambda x: 3 * np.sin(3 * x), "s(x")])
def test_the_remedy_for_a_bend_can_be_fitted_and_repeats_no_column(formula, options, curve, term):
    rng = np.random.default_rng(1)
    data = {"x": (x := rng.uniform(-2, 2, 300)), "y": curve(x) + rng.normal(size=300)}
    remedy = lb.fit(formula, data, **options).findings[0].remedy
    mended = lb.fit(data=data, **options | remedy).posterior
    assert term in remedy["formula"] and not mended.aliases and not mended.assumptions.findings


def test_a_finding_quotes_intervals_at_the_summarys_level():
    summary = lb.fit("y ~ x", sites()).summary(0.5)
    row, message = summary["x"], summary.to_dict()["findings"][0]["message"]
    quoted = [float(each) for each in re.findall(r"-?\d\.\d+", message)]
    assert quoted == pytest.approx([row.revised_low, row.revised_high, row.low, row.high], abs=1e-3)


def test_a_factor_of_the_model_is_no_second_cluster():
    rng = np.random.default_rng(2)
    data = sites().with_columns(f=np.char.add("f", rng.integers(0, 3, 600).astype(str)))
    assert remedies(lb.fit("y ~ x * f", data)) == {"dependent_rows": {"cluster": "site"}}


def test_a_finding_names_a_smooth_and_none_of_its_columns():
    (finding,) = lb.fit("accel ~ s(times)", shared("structured/mcycle.csv")).posterior.assumptions.findings
    assert "changes with 's(times)'" in finding.message and "s(times)[" not in finding.message


@pytest.mark.parametrize("weighted", [False, True])
def test_a_random_intercept_is_revised_by_a_sandwich_around_its_own_estimate(weighted, tmp_path):
    rng = np.random.default_rng(1)
    site, effects = np.repeat(np.arange(40), 5 + rng.poisson(10, 40)), rng.normal(size=(2, 40))
    x = 50 + effects[0, site] + rng.normal(size=len(site))  # So pooled least squares estimates another slope.
    w = rng.uniform(0.5, 3, len(x)) ** weighted
    y = (x - 50) * (1 + 0.6 * effects[1, site]) + 3 * effects[0, site] + rng.normal(size=len(x)) / w**0.5
    data = {"y": y, "x": x, "site": site, "w": w}
    fit = lb.fit("y ~ x + (1 | site)", data, weights="w" if weighted else None)
    assert fit.findings[0].remedy == {"formula": "y ~ x + (x | site)"}

    summary, same = fit.summary(), np.equal.outer(site, site)
    ratio = summary["sd(Intercept | site)"].median ** 2 / summary["sigma2"].median
    *columns, response = (
        np.linalg.inv(np.linalg.cholesky(np.diag(1 / w) + ratio * same)) @ v for v in (x**0, x, y)
    )
    whitened = {"y": response, "one": columns[0], "x": columns[1], "site": site}
    expected = lb.fit("y ~ 0 + one + x", whitened, cluster="site").summary()["x"]
    fit.save(tmp_path / "fit.linbayes")
    for row in summary["x"], lb.load(tmp_path / "fit.linbayes").summary()["x"]:
        assert (row.revised_low, row.revised_high) == pytest.approx((expected.low, expected.high))


def test_clusters_within_the_models_groups_do_not_widen_the_revised_interval():
    rng, (batch, cask) = np.random.default_rng(1), np.indices((20, 3, 4)).reshape(3, -1)[:2]
    y = rng.normal(size=20)[batch] + rng.normal(size=(20, 3))[batch, cask] + 0.3 * rng.normal(size=240)
    fit = lb.fit("y ~ 1 + (1 | batch)", {"y": y, "batch": batch, "cask": [f"c{k}" for k in 3 * batch + cask]})
    means = lb.fit("y ~ 1", {"y": y.reshape(20, -1).mean(axis=1)}).summary()["Intercept"]
    assert fit.findings[0].remedy == {"formula": "y ~ 1 + (1 | batch) + (1 | cask)"}
    assert fit.summary()["Intercept"].revised_low == pytest.approx(means.low)


def test_a_slope_that_varies_by_another_column_gets_a_term_of_its_own():
    rng = np.random.default_rng(1)
    x, room, rater = rng.normal(size=900), np.arange(900) // 15, rng.integers(0, 30, 900)
    y = rng.normal(size=60)[room] + rng.normal(size=30)[rater] * x + rng.normal(size=900)
    fit = lb.fit("y ~ x + (1 | room)", {"y": y, "x": x, "room": room, "rater": rater})
    assert fit.findings[0].remedy == {"formula": "y ~ x + (1 | room) + (x | rater)"}


def test_a_series_is_found_under_censoring_unless_the_censored_rows_are_gathered():
    rng = np.random.default_rng(1)
    x, series = autoregressive(rng, 0.8, (400, 2)).T
    fit = lb.fit("y ~ x", {"x": x, "y": (x + series).clip(0)}, censored_below=0, seed=1)
    assert "serial_correlation" in remedies(fit)
    y = (x + rng.normal(size=400)).clip(0)
    order = np.argsort(y > 0, kind="stable")
    assert remedies(lb.fit("y ~ x", {"x": x[order], "y": y[order]}, censored_below=0, seed=1)) == {}


def test_the_unequal_variance_that_robust_allows_for_is_seldom_taken_for_a_bend_or_a_bad_row():
    rng, found = np.random.default_rng(1), 0
    for z in rng.exponential(size=(100, 80)):
        fit = lb.fit("y ~ z", {"z": z, "y": z + (0.5 + z) * rng.normal(size=80)}, robust=True)
        found += bool(fit.posterior.assumptions.findings)
    assert found <= 11  # 5%, and three SEs


def test_real_models_that_are_sound_enough_get_no_finding():
    formula = "hours ~ nwifeinc + educ + exper + I(exper^2) + age + kidslt6 + kidsge6"
    assert lb.fit(formula, shared("structured/mroz.csv"), censored_below=0, seed=1).findings == ()


def test_a_row_that_a_smooths_penalty_restrains_is_not_named():
    for seed in 1, 12, 14:  # Each has a row that would decide an unpenalised spline.
        rng = np.random.default_rng(seed)
        z, t = rng.exponential(size=200), rng.normal(size=200)
        fit = lb.fit("y ~ s(z, by=t)", {"z": z, "t": t, "y": t * np.sin(z) + rng.normal(size=200)}, seed=1)
        assert "dominant_row" not in remedies(fit)


def test_a_remedy_that_would_hold_many_rows_is_named_but_not_tried(monkeypatch):
    monkeypatch.setattr("linbayes.engine.remedies._MOST_HELD_VALUES", 100)
    series = lb.fit("sales ~ price", lb.example_data("sales"))
    (finding,) = series.findings
    assert finding.remedy == {"errors": "ar1(year)"}
    assert "times as wide" in finding.message
    assert series.posterior.revised is None
    assert lb.fit("score ~ program", lb.example_data("schools")).posterior.revised
