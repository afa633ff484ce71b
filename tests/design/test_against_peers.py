"""Design matrices against R's model.matrix (numbers from reference/make.R) and against formulaic."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from linbayes.design.design import Design
from linbayes.design.labels import in_order
from tests.design.building import Built, Table

FOLDER = Path(__file__).parent / "reference"
REFERENCE = json.loads((FOLDER / "model_matrix.json").read_text(encoding="utf-8"))


def _cell(text):
    try:
        return float(text)
    except ValueError:
        return {"NA": None, "TRUE": True, "FALSE": False}.get(text, text)


with (FOLDER / "simulated.csv").open() as file:
    DATA = {name: list(map(_cell, cells)) for name, *cells in zip(*csv.reader(file), strict=True)}
PROBES = np.array([DATA["probe1"], DATA["probe2"]])


def _letters(name):
    return re.sub(r"\W", "", name)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_matrix_equals_r_at_any_batch_size(case):
    data = {name: DATA[name] for name in case["data"] or DATA}
    for batch in (48, 7):
        built = Built(case["formula"], Table(data, batch), subset=case["subset"])
        assert len(built.y) == case["rows"]
        products = PROBES[:, built.kept] @ np.column_stack([built.x, built.y])
        np.testing.assert_allclose(products, case["products"], rtol=1e-10, atol=1e-11)

    design = built.design
    assign = [0] * design.has_intercept + [i for i, term in enumerate(design.terms, 1) for _ in term.columns]
    assert assign == case["assign"]
    if not re.search(r"factor|poly\(x, 1\)", case["formula"]):  # Those are named otherwise on purpose.
        assert list(map(_letters, design.columns)) == list(map(_letters, case["names"]))

    loaded = Design.from_dict(json.loads(json.dumps(design.to_dict(), allow_nan=False)))
    assert loaded.to_dict() == design.to_dict()
    np.testing.assert_array_equal(loaded.build(built.batches[0]).matrix, built.rows[0].matrix)


def test_levels_sort_as_in_an_english_locale():
    words = REFERENCE["sorted_words"]
    assert in_order(sorted(words), None) == words


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + z + x:z",
        "y ~ c * x",
        "y ~ b * c",
        "y ~ 0 + c + b",
        "y ~ (x + z + b)**2",
        "y ~ c / x",
        "np.log(y) ~ I(x**2) + np.sqrt(z) + `a b`",
        "y ~ scale(z) + poly(x, 3)",
        "y ~ C(c, Treatment(reference='q')) + C(k)",
        "y ~ gappy + b",
    ],
)
def test_matrix_equals_formulaic(formula):
    formulaic, pandas = pytest.importorskip("formulaic"), pytest.importorskip("pandas")
    y, x = formulaic.model_matrix(formula, pandas.DataFrame(DATA))
    built = Built(formula, DATA)
    np.testing.assert_allclose(built.x, x.to_numpy(float), atol=1e-13)
    np.testing.assert_allclose(built.y, y.to_numpy(float)[:, 0], atol=1e-13)
