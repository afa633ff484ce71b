"""Columns that are functions of others: finding them, and the effect plots that move them."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.results.effect_curves import chosen_covariate, effect_curves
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
    return effect_curves(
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


GROUP, SEX = (
    np.array(list("abc"), object)[np.arange(300) % 3],
    np.where(np.arange(300) % 2, "v", "m").astype(object),
)


@pytest.mark.parametrize("written", WRITTEN)
@pytest.mark.parametrize(
    "function",
    [
        lambda x, g: x * (g == "b"),
        lambda x, g: (x - 29) * (1.0 * (g == "a") - (g == "c")),
        lambda x, g: np.maximum(x - 30, 0),
        lambda x, g: np.maximum(x - 30, 0) ** 3,
        lambda x, g: np.minimum(x, 25),
        lambda x, g: np.clip(x - 25, 0, 8),
        lambda x, g: 1.0 * (x > 30),
    ],
)
def test_a_piecewise_function_is_found_through_rounding(function, written):
    made = function(X, GROUP)
    numbers = {name: WRITTEN[written](values) for name, values in {"x": X, "z": Z, "made": made}.items()}
    (relation,) = find_relations({"g": GROUP} | numbers, ["g"])
    assert relation.column == "made"
    new = {"x": np.arange(18.5, 40), "g": GROUP[:22]}
    assert follow([relation], new)["made"] == pytest.approx(function(**new), abs=0.01 * made.std())


def test_unrelated_dummies_and_columns_of_mostly_zeros_are_not_functions():
    rng = np.random.default_rng(3)
    columns = {f"d{k}": 1.0 * (rng.random(300) < 0.03 * (k + 1)) for k in range(8)}
    columns |= {f"m{k}": np.maximum(rng.normal(size=300) - 1, 0) for k in range(8)}
    columns |= {"x": X, "whole": (10 * Z).round(), "g": GROUP, "sex": SEX}
    assert find_relations(columns, ["g", "sex"]) == []


@pytest.mark.parametrize(
    ("columns", "formula", "name"),
    [
        ("x + sex + x_v", "x * sex", "x"),
        ("x + sex + x_v", "x * sex", "sex"),
        ("x + g + x_b + x_c", "x * g", "x"),
        ("g + sex + b_v + c_v", "g * sex", "g"),
        ("x + over30", "x + I((x - 30) * (x > 30))", "x"),
    ],
)
def test_ready_made_pieces_give_the_effect_that_the_formula_would(columns, formula, name):
    x, b, c, v = X.round(), 1.0 * (GROUP == "b"), 1.0 * (GROUP == "c"), 1.0 * (SEX == "v")
    data = {
        "x": x,
        "g": GROUP,
        "sex": SEX,
        "x_v": x * v,
        "x_b": x * b,
        "x_c": x * c,
        "b_v": b * v,
        "c_v": c * v,
    }
    data |= {"over30": np.maximum(x - 30, 0), "y": x * (1 - 2 * v + b) + 5 * c * v + NOISE}
    found, expected = (effect_of(f"y ~ {right}", data, name) for right in (columns, formula))
    assert (found.held, len(found.curves)) == (expected.held, len(expected.curves))
    for ours, theirs in zip(found.curves, expected.curves, strict=True):
        np.testing.assert_allclose([ours.mean, ours.high], [theirs.mean, theirs.high], atol=1e-5)


def test_a_band_moves_with_its_number():
    data = {"x": X, "band": np.where(X > 30, "old", "young"), "y": X + 20 * (X > 30) + NOISE / 100}
    found = effect_of("y ~ x + band", data, "x")
    clear = np.abs(found.x - 30) > 0.5
    assert found.curves[0].mean[clear] == pytest.approx((found.x + 20 * (found.x > 30))[clear], abs=0.01)


def test_the_effect_of_a_product_with_a_rare_dummy_is_drawn_where_it_varies():
    data = {"x": X, "g": GROUP, "x_c": X * (GROUP == "c"), "y": X * (1 + (GROUP == "c")) + NOISE / 100}
    found = effect_of("y ~ x + g + x_c", data, "x_c")
    assert np.ptp(found.x) > 20 and found.curves[0].mean == pytest.approx(2 * found.x, abs=0.02)
