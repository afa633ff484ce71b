"""Derived quantities, and the matching of typed names to printed ones."""

import numpy as np
import pytest

from linbayes.core.errors import FormulaError
from linbayes.language.quantities import Linear, parse_quantity, resolve_name

NAMES = [
    *("Intercept", "a", "b", "ab", "a-b", "exp", "Age", "I(Age^2)", "log(Age)", "x[B]", "x[B]:a", "x[a + b]"),
    *("Body Mass (g)", "log(`Dose 1cm`)", "`sigma2`", "sigma2"),
]
ZEROS = ["x[A]"]
DRAWS = dict(zip(NAMES, np.random.default_rng(1).uniform(0.1, 2, (len(NAMES), 2, 50)), strict=True))
A, B = DRAWS["a"], DRAWS["b"]


@pytest.mark.parametrize(
    ("text", "weights", "constant"),
    [
        ("a", {"a": 1}, 0),
        ("2 * (a + 1) / 4 - -b", {"a": 0.5, "b": 1}, 0.5),
        ("b + a * log(100, 10)^2 - b", {"a": 4}, 0),
        ("Age + 50*I( Age ^ 2 )", {"Age": 1, "I(Age^2)": 50}, 0),
        ("log(Age) * 2", {"log(Age)": 2}, 0),
        ("x[B]+x[B] : a-x[A]", {"x[B]": 1, "x[B]:a": 1}, 0),
        ("x[a + b] + `x[B]`", {"x[a + b]": 1, "x[B]": 1}, 0),
        ("`x`[B]:`a`", {"x[B]:a": 1}, 0),
        ("a-b", {"a-b": 1}, 0),
        ("`a`-`b`", {"a": 1, "b": -1}, 0),
        ("Body Mass (g) / 2 + `Body Mass (g)`", {"Body Mass (g)": 1.5}, 0),
        ("log(Dose 1cm) + log(`Dose 1cm`)", {"log(`Dose 1cm`)": 2}, 0),
        ("`sigma2` - 2 * sigma2", {"`sigma2`": 1, "sigma2": -2}, 0),
        ("x[A]", {}, 0),
    ],
)
def test_linear_quantities(text, weights, constant):
    quantity = parse_quantity(text, NAMES, ZEROS)
    assert quantity.linear == Linear(weights, constant)
    assert not quantity.is_condition
    expected = sum((weight * DRAWS[name] for name, weight in weights.items()), np.full((2, 50), constant))
    np.testing.assert_allclose(quantity.evaluate(DRAWS.get), expected, atol=1e-14, strict=False)
    assert quantity.evaluate(DRAWS.get).shape == (2, 50)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("exp(exp) - 1", np.exp(DRAWS["exp"]) - 1),
        ("-Age / (2 * I(Age^2))", -DRAWS["Age"] / (2 * DRAWS["I(Age^2)"])),
        ("log(`Age`)", DRAWS["log(Age)"]),
        ("log((Age))", np.log(DRAWS["Age"])),
        ("a * b", A * B),
        ("sigma", np.sqrt(DRAWS["sigma2"])),
        ("a * (b > 1)", A * (B > 1)),
        ("log(-a)", A * np.nan),
        ("a / x[A]", A * np.inf),
    ],
)
def test_values(text, expected):
    quantity = parse_quantity(text, NAMES, ZEROS)
    np.testing.assert_allclose(quantity.evaluate(DRAWS.get), expected)
    assert (quantity.linear is None) == (text != "log(`Age`)")


@pytest.mark.parametrize(
    ("text", "expected", "linear"),
    [
        ("a > 0.5", A > 0.5, Linear({"a": 1}, -0.5)),
        ("(2 * a <= b + 1)", 2 * A <= B + 1, Linear({"a": -2, "b": 1}, 1)),
        ("0.5 < a < 1", (A > 0.5) & (A < 1), None),
        ("a > 1 & !(b > 1)", (A > 1) & (B <= 1), None),
        ("a > 1 or b > 1", (A > 1) | (B > 1), None),
        ("abs(a) > b", A > B, None),
        ("x[A] >= 0", A > 0, None),
    ],
)
def test_conditions(text, expected, linear):
    quantity = parse_quantity(text, NAMES, ZEROS)
    assert quantity.is_condition
    assert quantity.linear == linear
    np.testing.assert_array_equal(quantity.evaluate(DRAWS.get), expected.astype(float), strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Agee + 1", "Did you mean 'Age'"),
        ("I(Age^3)", "The choices are 'I(Age^2)'"),
        ("x[C] - a", "no parameter 'x[C]'"),
        ("x[B]:c", "The choices are 'x[B]:a'"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("abc", "no parameter 'abc'"),
        ("a = 1", "Write =="),
        ("a +", "ends too soon"),
        ("exp(a, b)", "takes only"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(FormulaError) as error:
        parse_quantity(text, NAMES, ZEROS)
    assert message in str(error.value)


def test_a_long_sum():
    names = [f"x{i}" for i in range(5000)]
    assert parse_quantity(" + ".join(names), names).linear == Linear(dict.fromkeys(names, 1), 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(Age ^ 2)", "I(Age^2)"),
        (" `Body Mass (g)`", "Body Mass (g)"),
        ("`x`[B] : a", "x[B]:a"),
        ("sigma2", "sigma2"),
        ("` sigma2 `", "`sigma2`"),
        ("`Intercept`", "Intercept"),
        ("age", "Age"),
        ("agee", None),
    ],
)
def test_resolve_name(text, expected):
    assert resolve_name(text, NAMES) == expected


@pytest.mark.parametrize(
    "text", ["a == 0", "a != b", "0 == exp(a) - 1", "a > 0 & x[B] == x[A]", "0 < a == b"]
)
def test_equality_of_continuous_quantities_is_refused(text):
    with pytest.raises(FormulaError, match=r"no test.*direction.*abs\("):
        parse_quantity(text, NAMES, ZEROS)


@pytest.mark.parametrize(
    "text", ["(a > 1) == (b > 1)", "sign(a - 1) == sign(b - 1)", "(a > 1) + (b > 1) != 1"]
)
def test_equality_of_discrete_quantities_has_a_probability(text):
    np.testing.assert_array_equal(parse_quantity(text, NAMES).evaluate(DRAWS.get), (A > 1) == (B > 1))


def test_a_name_in_another_case_does_not_hide_a_function_or_pi():
    draws = {"Exp": A, "PI": B}
    found = parse_quantity("exp(EXP) + pi * Pi", list(draws)).evaluate(draws.get)
    np.testing.assert_allclose(found, np.exp(A) + np.pi * B)
