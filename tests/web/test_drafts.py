"""What the app shows before a fit: the preview, and the ranges that priors imply."""

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.api.description import preview
from linbayes.api.draft import Draft
from linbayes.web.choices import NormalGrid, count
from linbayes.web.steps.builder import suggested_formula
from linbayes.web.tasks import in_words

DATA = lb.example_data()


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("inverse_gamma(alpha0=5, delta0=3)", np.sqrt(stats.invgamma(2.5, scale=1.5).interval(0.95))),
        ("exponential(rate=4)", stats.expon(scale=0.25).interval(0.95)),
        ("half_normal(scale=3)", stats.halfnorm(scale=3).interval(0.95)),
        ("half_cauchy(scale=2)", stats.halfcauchy(scale=2).interval(0.95)),
        ("half_t(df=4, scale=2)", 2 * np.sqrt(stats.f(1, 4).interval(0.95))),
        ("jeffreys", None),
    ],
)
def test_the_range_of_sigma(prior, expected):
    found = Draft("wage ~ hours", DATA).prior_ranges(noise_prior=prior).sigma
    assert found == (expected if expected is None else pytest.approx(tuple(expected)))


def test_the_ranges_of_coefficients():
    draft, x, y = Draft("wage ~ hours", DATA), DATA["hours"].to_numpy(), DATA["wage"].to_numpy()

    def ranges(prior):
        return draft.prior_ranges(prior=prior).coefficients

    assert ranges("flat") == ranges("horseshoe") == {}
    full = ranges(lb.Normal([1, 2], covariance=[[4, 1], [1, 9]]))
    assert full["hours"] == pytest.approx(stats.norm(2, 3).interval(0.95))
    assert ranges("weak")["hours"] == pytest.approx(stats.norm(0, 2.5 * y.std() / x.std()).interval(0.95))
    # With g = 9, the prior SD at the estimate of sigma is three standard errors of least squares.
    slope = stats.norm(0, 3 * stats.linregress(x, y).stderr)
    assert ranges("g(g=9)") == {"hours": pytest.approx(slope.interval(0.95))}


def test_the_preview_and_the_first_formula(tmp_path):
    rows = [
        f"{n},p{n},{n * n % 7}.5,{'ab'[n % 2]},3,{n if n > 6 else ''},2024-01-{n:02}" for n in range(1, 9)
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["id,name,the y,group,same,rare,day", *rows]))
    seen = preview(path)
    assert [values[0] for values in seen.head.values()] == ["1", "p1", "1.5", "b", "3", None, "2024-01-01"]
    assert suggested_formula(seen.description) == "`the y` ~ group + day"


def test_cells_of_departed_coefficients_are_ignored():
    grid = NormalGrid("normal", "0", "4", {("a",): "1/2", ("gone",): "oops", ("a", "gone"): "1"})
    assert grid.prior(["a", "b"]) == {"a": lb.Normal(0.5, variance=4), "*": lb.Normal(0, variance=4)}
    with pytest.raises(lb.LinbayesError, match="The prior mean of 'gone' must be a number"):
        grid.prior(["gone"])


def test_typed_counts():
    assert [count(text, "Seed") for text in ("10,000", "5e3", str(2**60 + 1))] == [10_000, 5000, 2**60 + 1]
    with pytest.raises(lb.LinbayesError, match="Burn-in must be a whole number"):
        count("1,5", "Burn-in")


def test_an_unexpected_error_is_logged_and_kept_from_the_page(caplog):
    assert "secret" not in in_words(KeyError("secret"))
    assert "secret" in caplog.text
