import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import integrate, linalg, special, stats

import linbayes as lb
from linbayes.cli.main import run

REFERENCE = Path(__file__).parent / "reference"
TRIAL = pl.read_csv(REFERENCE / "trial.csv")


def logs(formula, data=TRIAL, **options):
    return np.array(
        [term.log_bayes_factor for term in lb.anova(formula, data, checks=False, **options).terms]
    )


def crossed(**levels):
    cells = itertools.product(*([f"{name}{i}" for i in range(count)] for name, count in levels.items()))
    return pl.DataFrame(list(cells), list(levels), orient="row")


def dummies(data, name):
    return np.equal.outer(data[name].to_numpy(), data[name].unique().sort().to_numpy()).astype(float)


def kernel(data, fixed="", random=""):
    """The covariance of the rows under one term's effects of variance 1."""
    parts = [dummies(data, name) @ dummies(data, name).T - 1 / data[name].n_unique() for name in fixed]
    return np.prod(parts + [dummies(data, name) @ dummies(data, name).T for name in random], axis=0)


def log_prior(log_g, scale):
    return stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=scale**2 / 2) + log_g


def brute_force(y, kernels, scales):
    """A sum over a grid of the g's, of the density of the rows' contrasts."""
    contrasts, axis = linalg.null_space(np.ones((1, len(y)))), np.arange(-6, 24, 0.9)
    grid, y = np.array(list(itertools.product(axis, repeat=len(kernels)))), contrasts.T @ y
    roots = np.linalg.cholesky(
        np.eye(len(y)) + np.tensordot(np.exp(grid), contrasts.T @ kernels @ contrasts, 1)
    )
    squares = np.sum(np.linalg.solve(roots, y[None, :, None]) ** 2, axis=(1, 2))
    heights = -np.log(np.einsum("nii->ni", roots)).sum(axis=1) - len(y) / 2 * np.log(squares)
    return special.logsumexp(heights + log_prior(grid, np.array(scales)).sum(axis=1)) + len(kernels) * np.log(
        0.9
    )


@pytest.mark.parametrize(
    "case", json.loads((REFERENCE / "bayesfactor.json").read_text()), ids=lambda c: c["formula"]
)
def test_it_equals_bayesfactor(case):
    result = lb.anova(case["formula"], TRIAL, scale=case["scale"], checks=False)
    assert [term.name for term in result.terms] == [term["name"] for term in case["terms"]]
    for ours, theirs in zip(result.terms, case["terms"], strict=True):
        assert abs(ours.log_bayes_factor - theirs["log_bayes_factor"]) < 0.005 + 3 * theirs["error"]


def test_two_groups_give_the_t_test_with_a_cauchy_prior_at_each_scale():
    one, other = (TRIAL.filter(b=level)["y"].to_numpy() for level in ("b1", "b2"))
    test, root = stats.ttest_ind(one, other), (1 / len(one) + 1 / len(other)) ** -0.5
    term = lb.anova("y ~ b", TRIAL)["b"]
    for scale, ours in zip((0.5, 0.25, 1), (term.log_bayes_factor, *term.sensitivity), strict=True):
        prior = stats.cauchy(scale=scale * 2**0.5)
        top = integrate.quad(
            lambda d, p=prior: stats.nct.pdf(test.statistic, test.df, d * root) * p.pdf(d), -1.5, 0.7
        )
        assert ours == pytest.approx(
            np.log(top[0] / stats.t.pdf(test.statistic, test.df)), abs=0.005 if scale == 0.5 else 0.03
        )


@pytest.mark.parametrize("effect", [0.5, 7, 20])
def test_repeated_measures_with_gaps_equal_brute_force(effect):
    """With a large effect, the same spread can be put down to several causes, each a mode."""
    data, rng = (
        crossed(a=3, s=4, r=2)[[0, 1, 2, 4, 5, 6, 9, 10, 11, 12, 15, 16, 17, 18, 20, 21]],
        np.random.default_rng(1),
    )
    y = (
        rng.normal(size=len(data))
        + dummies(data, "a") @ [0, effect, 0]
        + dummies(data, "s") @ rng.normal(size=4)
    )
    kernels = np.array([kernel(data, "", "s"), kernel(data, "a", "s"), kernel(data, "a")])
    expected = brute_force(y, kernels, [1, 1, 0.5]) - brute_force(y, kernels[:2], [1, 1])
    assert logs("y ~ a + (1 | s) + (1 | s:a)", data.with_columns(y=y)) == pytest.approx([expected], abs=0.005)


@pytest.mark.parametrize(
    ("levels", "copies"), [({"a": 2, "b": 3, "c": 2}, 1), ({"a": 2, "b": 3, "c": 2, "d": 2}, 3)]
)
def test_balanced_designs_equal_the_integral_over_sigma_of_independent_terms(levels, copies):
    data, rng = crossed(**levels, r=copies), np.random.default_rng(2)
    y = rng.normal(size=len(data)) + dummies(data, "a")[:, 0] * (1 + dummies(data, "b")[:, 0])
    terms = [term for size in range(1, 5) for term in itertools.combinations(levels, size)]
    log_g, log_v, given_sigma = np.arange(-9, 45, 0.2)[:, None], np.arange(-30, 6, 0.05), {}
    squares = {}
    for term in terms:
        own, rank = kernel(data, term), np.prod([levels[name] - 1 for name in term])
        per_cell = np.trace(own) / rank
        squares[term], spread = y @ own @ y / per_cell, 1 + per_cell * np.exp(log_g)
        heights = (
            log_prior(log_g, 0.5) - rank / 2 * np.log(spread) - squares[term] / spread / np.exp(log_v) / 2
        )
        given_sigma[term] = special.logsumexp(heights, axis=0) + np.log(0.2)

    def evidence(model):
        rest = max(len(y) * y.var() - sum(squares[term] for term in model), 0)
        return special.logsumexp(
            sum(given_sigma[t] for t in model) - (len(y) - 1) / 2 * log_v - rest / np.exp(log_v) / 2
        )

    result = lb.anova("y ~ " + " * ".join(levels), data.with_columns(y=y), checks=False)
    for term in terms:
        others = [each for each in terms if not set(term) <= set(each)]
        expected = evidence([*others, term]) - evidence(others)
        assert result[":".join(term)].log_bayes_factor == pytest.approx(expected, abs=0.005)


def test_origins_units_and_the_order_of_levels_and_rows_do_not_matter():
    changed = TRIAL.reverse().with_columns(
        pl.col("x") * 1e3 + 1.7e9, pl.col("y") * -1e-4 + 5, pl.col("a").replace({"a1": "last"})
    )
    formula = "y ~ a * x + (1 | s) + (1 | s:a)"
    assert logs(formula, changed) == pytest.approx(logs(formula), abs=1e-5)


def test_files_counts_subsets_and_gaps_give_what_their_rows_give(tmp_path):
    formula, data = "y ~ a + x + (1 | s)", TRIAL.with_columns(n=pl.int_range(pl.len()) % 3)
    data = data.with_columns(x=pl.when(pl.col("z") > 0.1).then("x"))
    for number, part in enumerate(data.iter_slices(25)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    rows = data[np.repeat(np.arange(len(data)), data["n"])].drop_nulls().filter(pl.col("item") != "i1")
    assert logs(formula, tmp_path, counts="n", subset='item != "i1"') == pytest.approx(
        logs(formula, rows), abs=1e-5
    )
    assert "rows_dropped" in [finding.code for finding in lb.anova(formula, data).findings]


def test_codes_and_broken_assumptions_get_a_word():
    rng, dose = np.random.default_rng(0), np.repeat([1, 2, 3], 100)
    data = {"dose": dose, "y": rng.normal(size=300) * dose**2}
    assert "write factor(dose)" in str(lb.anova("y ~ dose", data))
    assert [finding.code for finding in lb.anova("y ~ factor(dose)", data).findings] == ["unequal_variance"]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ a", {"weights": "w"}, "cannot honour weights"),
        ("y ~ a", {"scale": 0}, "scale must"),
        ("y ~ a | s", {}, "absorbed"),
        ("y ~ 0 + a", {}, "intercept"),
        ("y ~ a + a:b", {}, "needs 'b' too"),
        ("y ~ x + (x | s)", {}, "slopes that vary"),
        ("y ~ a + (1 | a)", {}, "both a term"),
        ("y ~ x + I(2 * x)", {}, "follows from the others"),
        ("I(2 * x) ~ x + a", {}, "perfectly"),
        ("I(0 * y) ~ a", {}, "same in every row"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(lb.LinbayesError, match=words):
        lb.anova(formula, TRIAL, **options)


def test_the_command(capsys):
    assert run(["anova", str(REFERENCE / "trial.csv"), "y ~ a * b", "--scale", "1", "--json"]) == 0
    terms = json.loads(capsys.readouterr().out)["terms"]
    assert [term["log_bayes_factor"] for term in terms] == pytest.approx(logs("y ~ a * b", scale=1))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_compare_under_g_equals_select(options):
    comparison = lb.compare("y ~ 1", "y ~ a", "y ~ x", "y ~ a + x", data=TRIAL, prior="g", **options)
    chances = np.array([entry.probability for entry in comparison.entries])
    average = lb.select("y ~ a + x", TRIAL, model_prior="uniform", **options).summary().to_dict()
    assert sorted(chances) == pytest.approx(sorted(model["probability"] for model in average["models"]))


def test_compare_advises_anova_where_it_has_no_bayes_factors():
    for formulas, prior in (("y ~ a", "y ~ x"), None), (("w ~ a", "log(w) ~ a"), "g"):
        (finding,) = lb.compare(*formulas, data=TRIAL, prior=prior).findings
        assert "use anova" in finding.message and "weak" not in finding.message


def test_a_covariate_is_tested_without_its_powers_so_that_its_origin_does_not_matter():
    formula = "y ~ a + x + I(x^2) + I(x*x*x)"
    assert logs(formula, TRIAL.with_columns(pl.col("x") + 3)) == pytest.approx(logs(formula), abs=0.01)
    assert logs(formula)[1] == pytest.approx(logs("y ~ a + x")[1], abs=0.005)


def test_a_factor_that_repeats_another_is_named():
    findings = lb.anova("y ~ a + copy + x", TRIAL.with_columns(copy="a"), checks=False).findings
    assert [each.message.split()[0] for each in findings if each.code == "aliased"] == ["'a'", "'copy'"]


@pytest.mark.parametrize(("copies", "effect"), [(1, 1.0), (3, 30.0), (400, 0.2)])
def test_a_balanced_design_gives_term_by_term_what_the_lattice_gives(copies, effect, monkeypatch):
    data = pl.concat([crossed(a=2, b=3, c=4)] * copies)
    y = np.random.default_rng(0).normal(size=len(data)) + effect * dummies(data, "b")[:, 0]
    data = data.with_columns(y=y)
    by_term = logs("y ~ a * b * c", data)
    monkeypatch.setattr("linbayes.solvers.anova.evidence._FEW_TERMS", 99)
    assert by_term == pytest.approx(logs("y ~ a * b * c", data), abs=0.005)
