"""Columns that are functions of others: finding them, and the effect plots that move them."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.results.effect import chosen_covariate, effect
from linbayes.results.relations import find_relations, follow
from linbayes.results.residual_sample import residual_sample
from tests.support.rows import access_to

RNG = np.random.default_rng(2)
X, Z, NOISE = RNG.uniform(18, 40, 300), RNG.uniform(1.5, 2, 300), RNG.normal(size=300)
WRITTEN = {
    "in full": lambda values: values,
    "two decimals": lambda values: values.round(2),
    "four digits": lambda values: np.array([float(f"{value:.4g}") for value in values]),
    "single": lambda values: values.astype(np.float32).astype(float),
}


@pytest.mark.parametrize("written", WRITTEN)
@pytest.mark.parametrize(
    "function",
    [
        lambda x, z: x**2 / 100,
        lambda x, z: (x - 29) ** 2,
        lambda x, z: (x - 25) ** 3,
        lambda x, z: 10 * np.log10(x),
        lambda x, z: x * z,
        lambda x, z: (x - 29) * (z - 1.75),
        lambda x, z: x / z,
        lambda x, z: x / z**2,
    ],
)
def test_a_function_is_found_through_rounding(function, written):
    columns = {"x": X, "z": Z, "other": NOISE, "made": function(X, Z)}
    (relation,) = find_relations({name: WRITTEN[written](values) for name, values in columns.items()})
    assert relation.column == "made"
    new = {"x": X[::-1], "z": Z}
    assert follow([relation], new)["made"] == pytest.approx(function(**new), abs=0.01 * columns["made"].std())


def test_columns_that_only_go_together_are_not_functions():
    start = 1.7e9 + (1e6 * X).round()
    columns = {"x": X, "near": X + 0.05 * NOISE, "start": start[::-1], "end": start[::-1] + (100 * Z).round()}
    assert find_relations(columns | {"rare": 1.0 * (np.arange(300) == 7)}) == []


def effect_of(formula, data, name):
    result = (fit := lb.fit(formula, data)).posterior
    return effect(
        result, residual_sample(result, access_to(fit)), chosen_covariate(result.design, name), 0.95
    )


@pytest.mark.parametrize(
    ("columns", "formula"),
    [
        ("x + x2 + z + z2", "x + I(x^2) + z + I(z^2)"),
        ("x3 + x2 + x", "poly(x, 3)"),
        ("x + z + xz", "x * z"),
        ("year + year2", "year + I(year^2)"),
        (
            "x + x2 + " + " + ".join(f"n{k}" for k in range(35)),
            "x + I(x^2) + " + " + ".join(f"n{k}" for k in range(35)),
        ),
    ],
)
def test_ready_made_columns_give_the_effect_that_the_formula_would(columns, formula):
    year = 1990 + X.round()
    data = {"x": X, "x2": X**2, "x3": X**3, "z": Z, "z2": Z**2, "xz": X * Z, "year": year, "year2": year**2}
    data |= {f"n{k}": np.roll(NOISE, k + 1) for k in range(35)} | {"y": Z * X - (X - 27) ** 2 + NOISE}
    name = "year" if "year" in formula else "x"
    found, expected = (effect_of(f"y ~ {right}", data, name) for right in (columns, formula))
    assert (found.held, len(found.curves)) == (expected.held, len(expected.curves))
    for ours, theirs in zip(found.curves, expected.curves, strict=True):
        np.testing.assert_allclose([ours.mean, ours.high], [theirs.mean, theirs.high], atol=1e-5)


def test_the_effect_of_a_square_moves_its_root():
    data = {"x": X, "x2": X**2, "y": NOISE - (X - 27) ** 2}
    of_square, of_root = (effect_of("y ~ x + x2", data, name) for name in ("x2", "x"))
    np.testing.assert_allclose(
        [of_square.x, of_square.curves[0].mean], [of_root.x**2, of_root.curves[0].mean]
    )
    assert (of_square.moving, of_root.moving) == (["x"], ["x2"])


def test_what_is_constant_within_a_factor_moves_with_it():
    school = np.arange(300) % 6
    data = {
        "school": np.array(list("abcdef"))[school],
        "sector": np.where(school % 3, "p", "q"),
        "y": school + NOISE,
    }
    (curve,) = effect_of("y ~ sector + school", data, "school").curves
    assert curve.mean == pytest.approx([data["y"][school == k].mean() for k in range(6)])
