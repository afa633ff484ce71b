import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from tests.support.simulation import matrices, regression

DATA = regression(rows=60)
X, Y = matrices(DATA)
ESTIMATE, (RSS,), *_ = np.linalg.lstsq(X, Y)
FIT = lb.fit("y ~ .", DATA, seed=1)


def student(*weights, constant=0.0):
    weights = np.array(weights)
    return stats.t(
        56, weights @ ESTIMATE + constant, np.sqrt(weights @ np.linalg.solve(X.T @ X, weights) * RSS / 56)
    )


def test_a_contrast_is_exact():
    derived, known = FIT.derive("2 * x1 - x2 / 4 + 1", level=0.8), student(0, 2, -0.25, 0, constant=1)
    assert derived.exact
    assert derived.to_dict()["mcse"] is None
    assert [derived.mean, derived.sd, derived.low] == pytest.approx(
        [known.mean(), known.std(), known.ppf(0.1)]
    )


@pytest.mark.parametrize(
    ("condition", "probability"),
    [
        ("x1 > 0.9", student(0, 1, 0, 0).sf(0.9)),
        ("x1 <= x2 + 0.5", student(0, 1, -1, 0).cdf(0.5)),
        ("x1 < 0", student(0, 1, 0, 0).cdf(0)),
        ("sigma2 > 1", stats.invgamma(28, scale=RSS / 2).sf(1)),
        ("2 * sigma2 < 1.5", stats.invgamma(28, scale=RSS / 2).cdf(0.75)),
    ],
)
def test_a_threshold_probability_is_exact(condition, probability):
    derived = FIT.derive(condition)
    assert derived.exact
    assert float(derived) == derived.probability == pytest.approx(probability, rel=1e-6, abs=0)


@pytest.mark.parametrize("sampler", ["exact", "gibbs"])
def test_other_quantities_come_from_draws_with_their_error(sampler):
    fit = lb.fit("y ~ .", DATA, sampler=sampler, iterations=10_000, seed=1)
    sigma, both = fit.derive("sigma"), fit.derive("x1 > 0.8 & x1 < 1.1")
    assert not sigma.exact
    assert (
        abs(sigma.mean - stats.invgamma(28, scale=RSS / 2).expect(np.sqrt)) < 4 * sigma.mcse < 0.1 * sigma.sd
    )
    assert abs(both.probability - np.diff(student(0, 1, 0, 0).cdf([0.8, 1.1]))[0]) < 4 * both.mcse < 0.03


def test_a_ratio_has_a_median_but_no_mean():
    ratio = FIT.derive("x1 / x2")
    assert [ratio.to_dict()[key] for key in ("mean", "sd")] == [None, None]
    assert ratio.median == pytest.approx(np.median(FIT.draws["x1"] / FIT.draws["x2"]))
    assert 0 < ratio.mcse < 0.1
    assert "a few draws dominate" in str(ratio)


def test_a_reference_level_is_zero():
    fit = lb.fit("y ~ f", DATA | {"f": list("abc") * 20})
    assert fit.derive("f[c] - f[a]").sd == pytest.approx(fit.summary()["f[c]"].sd)
    assert [fit.derive(f"f[a] {sign} 0").probability for sign in (">", ">=")] == [0, 1]


def test_a_threshold_near_the_largest_float():
    assert [FIT.derive(f"x1 {sign} 0.5e308").probability for sign in "><"] == pytest.approx([0, 1])


def test_an_undefined_quantity_is_an_error():
    with pytest.raises(lb.FormulaError, match=r"undefined or infinite in .* of 10,000 draws"):
        FIT.derive("log(x3)")


def test_chains_give_no_sd_that_does_not_exist():
    fit = lb.fit("y ~ x1", regression(rows=4, slopes=1), sampler="gibbs", seed=1)
    record = fit.summary(derive="2 * x1", show_standardized=True).to_dict()
    assert [row["sd"] for row in record["derived"] + record["standardized"]] == [None] * 3
