"""Multilevel fits as users meet them: priors, messages, every result, and ways of reading the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import linbayes as lb
from linbayes.posterior.pareto import smoothed_elpd
from linbayes.solvers.groups.sums import group_sums
from tests.groups.dense import simulated
from tests.support.rows import access_to

# Some runs are short, where only the work after them is under test.
pytestmark = pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")


def frame(groups=12, seed=0):
    """Slopes that vary by g, pairs of g nested in `top`, and `item` crossed with both."""
    rng, data = np.random.default_rng(seed), pd.DataFrame(simulated([6] * groups, seed=seed))
    data["top"], data["item"], data["c"] = (
        data["g"] // 2,
        np.arange(len(data)) % 6,
        rng.integers(1, 4, len(data)),
    )
    data["y"] += 0.5 * rng.normal(size=groups)[data["g"]] * data["x"] + rng.normal(size=6)[data["item"]]
    return data


DATA = frame()
EXACT, SLOPES, NESTED = "y ~ x + (1 | g)", "y ~ x + (x | g)", "y ~ x + (1 | top) + (1 | g)"
MODELS = {
    "exact": (EXACT, {"prior": "weak"}),
    "fixed sigma": (EXACT, {"noise_prior": "fixed(sigma=1.5)", "weights": "w"}),
    "slopes": (SLOPES, {"counts": "c"}),
    "nested": (NESTED, {"weights": "w"}),
    "student": (EXACT, {"errors": "t(5)"}),
    "crossed": ("y ~ x + (1 | g) + (1 | item)", {}),
}


@pytest.fixture(scope="module", params=MODELS)
def fit(request):
    formula, options = MODELS[request.param]
    return lb.fit(formula, DATA, seed=1, iterations=1000, chains=2, **options)


def values(fit):
    return np.array([[row.mean, row.sd, row.low] for row in fit.summary().parameters])


def codes(fit):
    return {(finding.code, finding.parameter) for finding in fit.posterior.findings}


def test_a_saved_or_pickled_fit_gives_the_same_results(fit, tmp_path):
    fit.save(tmp_path / "fit")
    for other in lb.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert str(other.summary(show_groups=True)) == str(fit.summary(show_groups=True))
        assert other.predict(DATA[:3], draws=2).to_dict() == fit.predict(DATA[:3], draws=2).to_dict()


def test_predictions_effects_residuals_and_draws_agree(fit):
    summary, effects = fit.summary(), fit.group_effects().effects
    expected = summary["Intercept"].mean + summary["x"].mean * DATA["x"]
    for each in effects:
        expected = expected + each.mean[DATA[each.grouping]] * DATA.get(each.effect, 1)
    predicted = fit.predict(DATA).columns()
    assert predicted["mean"] == pytest.approx(expected.to_numpy(), abs=0.1)
    worst = fit.loo().influential[0]
    assert worst["fitted"] == pytest.approx(predicted["mean"][worst["row"] - 1], abs=0.1)

    rows = DATA.iloc[[0, 0]].assign(g=[0, 99], top=[0, 99])
    known, new = fit.predict(rows, draws=2000).to_dict()["predictions"]
    assert new["mean_high"] - new["mean_low"] > 1.5 * (known["mean_high"] - known["mean_low"])
    for row in known, new:
        assert np.mean(row["draws"]) == pytest.approx(row["mean"], abs=0.12 * row["sd"])
        assert np.std(row["draws"]) == pytest.approx(row["sd"], rel=0.08)


def test_arviz_gets_the_likelihood_given_the_effects(fit):
    pytest.importorskip("arviz")
    likelihood, scores = fit.to_arviz().log_likelihood["y"].to_numpy(), fit.loo().pointwise
    each = logsumexp(likelihood, axis=(0, 1)) - np.log(likelihood[..., 0].size)
    assert each.sum() == pytest.approx(
        np.sum((scores["elpd_loo"] + scores["p_loo"]) * scores.get("count", 1)), abs=1.5
    )


def test_the_groups_win_a_comparison_and_their_shares_add_up(fit):
    options = {name: fit.posterior.request.given().get(name) for name in ("weights", "counts")}
    first, second = lb.compare(fit, lb.fit("y ~ x", DATA, **options)).to_dict()["models"]
    assert first["elpd_loo"] == pytest.approx(fit.loo().elpd_loo)
    assert first["elpd_loo"] > second["elpd_loo"]
    assert sum(share["q50"] for share in fit.summary().to_dict()["variance_shares"]) == pytest.approx(
        1, abs=0.15
    )


@pytest.mark.parametrize("formula", [SLOPES, NESTED])
def test_leaving_out_whole_groups_matches_each_draws_dense_density(formula):
    fit, by = lb.fit(formula, DATA, weights="w", seed=1, iterations=400), "g" if formula == SLOPES else "top"
    draws, rows = dict(zip(fit.names, fit.posterior.draws[:, 0], strict=True)), DATA[DATA[by] == 1]
    logs = []
    for draw in pd.DataFrame(draws).to_dict("records"):
        x, same = rows["x"].to_numpy(), rows["g"].to_numpy()[:, None] == rows["g"].to_numpy()
        a, b = draw["sd(Intercept | g)"], draw.get("sd(x | g)", 0)
        covariance = same * (
            a**2 + b**2 * np.outer(x, x) + draw.get("cor(Intercept, x | g)", 0) * a * b * np.add.outer(x, x)
        )
        covariance += draw.get("sd(Intercept | top)", 0) ** 2 + np.diag(draw["sigma2"] / rows["w"])
        logs.append(
            stats.multivariate_normal.logpdf(rows["y"], draw["Intercept"] + draw["x"] * x, covariance)
        )
    assert fit.loo(by=by).pointwise["elpd_loo"][1] == pytest.approx(
        smoothed_elpd(np.array([logs]))[0][0], abs=1e-8
    )


def test_chains_for_one_component_agree_with_the_exact_results():
    exact, sampled = (
        lb.fit(EXACT, DATA, seed=1, weights="w", sampler=name) for name in ("exact", "metropolis")
    )
    for result, key, margin in (
        (lambda fit: fit.group_effects().columns(), "high", 0.1),
        (lambda fit: fit.predict(DATA.assign(g=DATA["g"] + 6)).columns(), "high", 0.3),
        (lambda fit: fit.loo(by="g").pointwise, "elpd_loo", 0.2),
    ):
        assert result(sampled)[key] == pytest.approx(result(exact)[key], abs=margin)
    theirs, ours = exact.loo().pointwise, sampled.loo().pointwise
    # p_waic is the variance of a row's log likelihood, and the chains give at least 1,000 effective draws.
    assert (np.abs(ours["elpd_loo"] - theirs["elpd_loo"]) < 4 * np.sqrt(theirs["p_waic"] / 1000)).all()


def test_every_plot_is_drawn_and_the_report_names_the_model(tmp_path):
    fit = lb.fit(SLOPES, DATA, seed=1, iterations=300)
    caterpillar = fit.plot("groups")
    assert [axes.get_xlabel() for axes in caterpillar.axes] == ["Intercept by g", "x by g"]
    assert caterpillar.axes[1].lines[-1].get_xdata() == pytest.approx(
        np.sort(fit.group_effects().effects[1].mean)
    )
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "multilevel regression" in page
    assert "Share of variance" in page


def test_the_effect_plot_shows_the_average_group():
    fit = lb.fit(EXACT, DATA)
    corners = fit.plot("effect").axes[0].collections[0].get_paths()[0].vertices
    x = corners[:, 0].min()
    row = fit.summary(derive=f"Intercept + {x} * x").derived[0]
    assert np.unique(corners[corners[:, 0] == x, 1]) == pytest.approx([row.low, row.high], abs=1e-4)


def test_many_groups_do_not_flood_the_output():
    effects = lb.fit(EXACT, simulated([2] * 3000)).group_effects()
    assert len(str(effects).splitlines()) < 30
    assert len(effects.to_polars()) == 3000


def test_counts_stand_for_repeated_rows():
    priors = {"group_prior": "half_normal(scale=2)", "weights": "w", "prior": "weak"}
    counted, repeated = (
        lb.fit(EXACT, DATA, counts="c", **priors),
        lb.fit(EXACT, DATA.loc[DATA.index.repeat(DATA["c"])], **priors),
    )
    assert values(counted) == pytest.approx(values(repeated), rel=1e-6)
    assert counted.loo(by="g").elpd_loo == pytest.approx(repeated.loo(by="g").elpd_loo, rel=1e-6)


def test_an_update_takes_new_rows_and_new_groups(tmp_path):
    shuffled = pd.concat([DATA[:40].sample(frac=1, random_state=0), DATA[40:]])
    lb.fit(EXACT, shuffled[:30], weights="w").save(tmp_path / "fit")
    updated, whole = lb.load(tmp_path / "fit").update(shuffled[30:]), lb.fit(EXACT, DATA, weights="w")
    assert values(updated) == pytest.approx(values(whole), rel=1e-6)
    ours, theirs = (fit.group_effects().to_polars().sort("group") for fit in (updated, whole))
    assert ours["rows"].to_list() == theirs["rows"].to_list()
    assert ours["mean"].to_numpy() == pytest.approx(theirs["mean"].to_numpy(), abs=1e-6)


def test_nested_groups_update_and_crossed_ones_refuse():
    options = {"seed": 1, "iterations": 200}
    updated, whole = lb.fit(NESTED, DATA[:40], **options).update(DATA[40:]), lb.fit(NESTED, DATA, **options)
    assert np.abs(values(updated) - values(whole))[:, 0] / values(whole)[:, 1] == pytest.approx(0, abs=0.5)
    with pytest.raises(lb.LinbayesError, match="crossed groups need all the rows"):
        lb.fit(MODELS["crossed"][0], DATA, **options).update(DATA)
    with pytest.raises(lb.LinbayesError, match="make the groupings crossed"):
        whole.update(DATA.assign(top=DATA["item"]))


def test_merged_sums_hold_each_groups_cross_products():
    fit = lb.fit(SLOPES, DATA.sample(frac=1, random_state=1), weights="w", seed=1, iterations=1)
    design, access = fit.posterior.design, access_to(fit)
    (rows,) = access.source.map(lambda batch, rows: rows, access.scan)
    parts = [
        group_sums(design, rows.at(np.arange(72)[part])) for part in (slice(7), slice(7, 50), slice(50, 72))
    ]
    blocks = parts[0].merge(parts[1]).merge(parts[2]).blocks["g"]
    columns = (
        np.column_stack([rows.side["(x | g)"], rows.matrix - blocks.within.shift])
        * np.sqrt(rows.weights)[:, None]
    )
    for group, top in enumerate(blocks.top.transpose(2, 0, 1)):
        own = columns[rows.side["g"] == group]
        assert top[:, :2].T @ top == pytest.approx(own[:, :2].T @ own)
    between = np.einsum("kig,kjg->ij", blocks.top[:, 2:], blocks.top[:, 2:])
    assert between + blocks.within.r.T @ blocks.within.r == pytest.approx(columns[:, 2:].T @ columns[:, 2:])


def test_files_and_a_cluster_give_what_memory_gives(tmp_path):
    distributed = pytest.importorskip("distributed")
    for part in range(3):
        DATA[part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    expected, files = lb.fit(EXACT, DATA), f"{tmp_path}/*.csv"
    settings = {
        "processes": False,
        "protocol": "tcp",
        "n_workers": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        for where in {}, {"client": client}:
            fit = lb.fit(EXACT, files, **where)
            assert values(fit) == pytest.approx(values(expected), rel=1e-6)
            assert fit.loo(**where).elpd_loo == pytest.approx(expected.loo().elpd_loo)


def test_the_default_priors_are_printed_and_free_of_units():
    moved = DATA.assign(y=1000 * DATA["y"], x=DATA["x"] / 100)
    first, second = (
        dict(lb.fit(SLOPES, each, iterations=50).posterior.priors_in_words()) for each in (DATA, moved)
    )
    scale = DATA["y"].std() / DATA["x"].std()
    assert first["sd(x | g)"] == f"half_t(df=3, scale={scale:.3g})"
    assert second["sd(x | g)"] == f"half_t(df=3, scale={1e5 * float(f'{scale:.3g}'):.0f})"
    assert first["cor(Intercept, x | g)"] == "lkj(eta=2), for the intercept at the mean of x"
    assert (
        first["sd(Intercept | g)"]
        == f"half_t(df=3, scale={DATA['y'].std():.3g}), for the intercept at the mean of x"
    )


def test_the_command_sets_each_prior(command):
    DATA.to_csv("rows.csv", index=False)
    options = ["--prior", "sd(x|g): exponential(rate=2)", "--group-prior", "half_normal(scale=3)"]
    printed = command(
        "fit", "rows.csv", SLOPES, *options, "--correlation-prior", "lkj(eta=4)", "--show-groups"
    ).out
    for line in (
        "sd(x | g): exponential(rate=2)",
        "sd(Intercept | g): half_normal(scale=3)",
        "lkj(eta=4)",
        "x by g",
    ):
        assert line in printed


@pytest.mark.parametrize("formula", [EXACT, SLOPES])
def test_a_group_prior_that_makes_the_result_is_reported(formula):
    assert not {code for code, _ in codes(lb.fit(formula, DATA, seed=1))} & {"prior_influential"}
    tight = lb.fit(formula, DATA, seed=1, group_prior="half_normal(scale=0.1)")
    assert ("prior_influential", "sd(Intercept | g)") in codes(tight)


def test_three_groups_leave_the_default_prior_a_say():
    (first, *_) = lb.fit(EXACT, DATA, subset="g < 3").posterior.findings
    assert (first.code, first.parameter) == ("prior_influential", "sd(Intercept | g)")
    assert "With so few groups" in first.message
    assert "the data alone means with the default priors" in first.message


def test_a_grouping_that_is_also_a_factor_is_named_as_a_cause():
    findings = lb.fit("y ~ x + factor(g) + (1 | g)", DATA).posterior.findings
    assert any("coefficients that stand in" in finding.message for finding in findings)


def test_compare_gives_each_group_prior_to_the_models_that_have_its_parameter():
    priors = {
        "group_prior": "half_normal(scale=1)",
        "correlation_prior": "lkj(eta=3)",
        "prior": "sd(x | g): flat",
    }
    models = lb.compare("y ~ x", EXACT, SLOPES, data=DATA, seed=1, **priors).to_dict()["models"]
    (exact,) = (model for model in models if model["formula"] == EXACT)
    assert exact["elpd_loo"] == pytest.approx(
        lb.fit(EXACT, DATA, group_prior=priors["group_prior"]).loo().elpd_loo
    )


def test_sensitivity_varies_the_group_priors():
    varied = lb.fit(EXACT, DATA, group_prior="half_normal(scale=1)").sensitivity(scales=[0.2])
    direct = lb.fit(EXACT, DATA, group_prior="half_normal(scale=0.2)").summary().parameters
    assert varied.on == "groups"
    assert varied.values[:, 0, 1] == pytest.approx([row.median for row in direct])
    centred = DATA.assign(x=DATA["x"] - DATA["x"].mean())  # So that the prior is on the reported correlation.
    low, _, high = (
        lb.fit(SLOPES, centred, seed=1).sensitivity(on="correlations", scales=[0.1, 1]).values[-1].T
    )
    assert high[0] - low[0] == pytest.approx(2 * 1.96 / np.sqrt(2 * 200 + 1), rel=0.15)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (EXACT, {"subset": "g == 3"}, "'g' has one level"),
        ("y ~ x + (1 | g:item)", {}, "has a level for every row"),
        ("y ~ x + (level | g)", {}, "'level' never varies within a group of 'g'"),
        ("y ~ x + (1 | g) + (0 + level | g)", {}, "'level' never varies within a group of 'g'"),
        ("level ~ x + (1 | g)", {}, "does not vary within the groups"),
        (SLOPES, {"subset": "item < 2"}, "too few rows for their effects"),
        (EXACT, {"group_prior": "jeffreys"}, "pile up at 0"),
        (EXACT, {"group_prior": "flat", "subset": "g < 2"}, "improper"),
        (EXACT, {"prior": {"sd(x | g)": "flat"}}, "not a parameter"),
        (EXACT, {"prior": ["sd(1 | g): flat", "sd(Intercept | g): flat"]}, "two priors"),
        (EXACT, {"prior": {"sd(Intercept | g)": "normal(0, sd=1)"}}, "is no noise prior"),
        (EXACT, {"prior": "horseshoe"}, "No solver supports"),
        (EXACT, {"correlation_prior": "lkj(eta=2)"}, "no correlations"),
        (SLOPES, {"sampler": "exact"}, "exact only for one group effect"),
        ("y ~ x", {"noise_prior": "fixed(sigma=1)"}, "needs group effects"),
        ("y ~ x", {"prior": {"sd(x | g)": "flat"}}, "no group effects"),
        ("y ~ x", {"group_prior": "flat"}, "group_prior"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cause(formula, options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit(formula, DATA, **options)


@pytest.mark.parametrize(("errors", "noted"), [("t(2)", True), ("t(5)", False), ("normal", False)])
def test_the_shares_say_when_the_errors_have_no_variance(errors, noted):
    printed = " ".join(str(lb.fit(EXACT, DATA, errors=errors, seed=1, iterations=100)).split())
    assert ("variance is infinite" in printed) == noted
