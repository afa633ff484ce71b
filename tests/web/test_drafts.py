"""What the app shows before a fit: the preview, and the ranges that priors imply."""

import warnings
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.api.draft import Draft
from linbayes.api.preview import preview
from linbayes.request.request import Request
from linbayes.web.boxes import BOXES, count
from linbayes.web.choices import Choices
from linbayes.web.columns import suggested_formula
from linbayes.web.formula import Formula
from linbayes.web.prior_cells import PriorCells
from linbayes.web.tasks import for_the_user
from linbayes.web.warming import warm_up
from linbayes.web.wording import reworded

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
    assert suggested_formula(seen) == "`the y` ~ group + day"


def test_cells_of_departed_coefficients_are_unused():
    typed = {("a",): "1/2", ("gone",): "oops", ("a", "gone"): "1"}
    cells = PriorCells(typed, {"a": "a", "b": "b"}, True)
    assert cells.prior(lb.Normal, 0, 4) == {"a": lb.Normal(0.5, variance=4), "*": lb.Normal(0, variance=4)}
    assert cells.unused == ["Prior mean of gone: oops", "Prior covariance of a and gone: 1"]
    with pytest.raises(lb.LinbayesError, match="The prior mean of gone must be a number"):
        PriorCells(typed, {"gone": "gone"}, False).prior(lb.Normal, 0, 4)


def test_a_coefficient_means_the_same_in_any_order_of_terms():
    one, other = (Draft(f"wage ~ {terms}", DATA).meanings for terms in ("union * region", "region * union"))
    assert one["union[yes]:region[South]"] == other["region[South]:union[yes]"]
    assert one["union[yes]:region[South]"] == "region[South] × union[yes] against region[East] and union[no]"
    assert one["union[yes]"] == other["union[yes]"] == "union[yes] against union[no], at region[East]"
    assert Draft("wage ~ 0 + region + union", DATA).meanings["region[South]"] == "region[South] at union[no]"
    assert Draft("wage ~ 0 + region", DATA).meanings["region[South]"] == "region[South]"


def test_the_builders_formula_does_not_depend_on_the_order_of_clicks():
    def joining(method, *columns):
        def click(formula):
            for name in columns:
                formula.set_role(name, formula.roles().get(name, "plain"))
            method(formula, *columns)

        return click

    clicks = [
        lambda formula: formula.set_role("a", "log"),
        lambda formula: formula.set_role("b", "factor"),
        lambda formula: formula.set_role("c", "square"),
        joining(Formula.interact, "b", "a"),
        joining(Formula.interact, "b", "c"),
        joining(Formula.vary, "a", "g"),
    ]
    found = set()
    for order in permutations(clicks):
        text = "y ~ 1"
        for click in order:
            click(formula := Formula(text, "yabcg", "yabcg"))
            text = str(formula)
        found.add(text)
    assert found == {"y ~ log(a) + factor(b) + c + I(c^2) + log(a):factor(b) + factor(b):c + (log(a) | g)"}


@pytest.mark.parametrize(
    ("text", "column", "role", "expected"),
    [
        ("y ~ a * b", "b", "factor", "y ~ a + factor(b) + a:factor(b)"),
        ("y ~ a * b", "b", "", "y ~ a"),
        ("y ~ poly(a, 1 + 1) - 1 | g", "b", "plain", "y ~ poly(a, 1 + 1) + b - 1 | g"),
        ("y ~ . - a", "a", "plain", "y ~ ."),
        ("y ~ .", "a", "log", "y ~ . + log(a) - a"),
        ("y ~ a + b | g", "g", "groups", "y ~ a + b + (1 | g)"),
        ("y ~ a + (a | g)", "a", "", "y ~ (1 | g)"),
        ("y ~ a + (a | g)", "g", "groups", "y ~ a + (a | g)"),
        ("y ~ a + I(a^2) + b", "a", "spline", "y ~ s(a) + b"),
    ],
)
def test_a_role_rewrites_only_its_own_terms(text, column, role, expected):
    (formula := Formula(text, "yabg", "yab")).set_role(column, role)
    assert str(formula) == expected


@pytest.mark.parametrize("typed", ["-99, -98", "-99,-98", "-99 -98", "-99; -98;"])
def test_missing_codes_in_any_spelling(typed):
    assert BOXES["missing"].value(typed) == ["-99", "-98"]


def test_a_comma_between_digits_is_not_guessed_at():
    assert BOXES["missing"].value("-9,99; not known") == ["-9,99", "not known"]
    with pytest.raises(lb.LinbayesError, match="could be one code or several"):
        BOXES["missing"].value("99,98")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("with --skip-footer 2 (skip_footer= in Python).", "with 2 in “Rows to leave out at the end”."),
        ("Give --decimal . or --decimal , (decimal= in Python).", "Give “Decimal mark”."),
        ("The option date_order must be 'dmy'.", "“Order of dates” must be 'dmy'."),
        ("Use the option --cluster, or cluster= in Python.", "Use “Cluster”."),
        ("Column '--seed' has 'burn_in'.", "Column '--seed' has 'burn_in'."),
        ("As in normal(mean=0, sd=1) or g(g=9).", "As in normal(mean=0, sd=1) or g(g=9)."),
    ],
)
def test_messages_are_reworded(message, expected):
    assert reworded(message) == expected


def test_every_model_that_is_warmed_up_can_be_fitted():
    stages = set()
    with warnings.catch_warnings():
        warm_up(lambda stage, share: stages.add(stage))
    assert "Plotting" in stages


def test_typed_counts():
    assert [count(text, "Seed") for text in ("10,000", "5e3", str(2**60 + 1))] == [10_000, 5000, 2**60 + 1]
    with pytest.raises(lb.LinbayesError, match="Burn-in must be a whole number"):
        count("1,5", "Burn-in")


def test_an_unexpected_error_is_logged_and_kept_from_the_page(caplog):
    assert "secret" not in str(for_the_user(KeyError("secret")))
    assert "secret" in caplog.text


@pytest.mark.parametrize(
    "remedy",
    [
        {"cluster": ["firm", "a; b"], "errors": "normal"},
        {"errors": "ar1(`the year`, by=firm)", "robust": None},
        {"robust": True, "prior": "weak", "sampler": None},
        {"censored_below": 0.1, "censored_above": 1e21, "subset": 'a != ";"'},
    ],
)
def test_a_remedy_comes_out_of_the_boxes_as_it_went_in(remedy):
    before = {"errors": "t(df=4)", "robust": True, "sampler": "gibbs"}
    found = Choices().with_keywords(before).with_keywords(remedy).keywords(None)
    assert Request.of("y ~ x", found) == Request.of("y ~ x", before | remedy)
