"""The commands, on files that are read in many pieces."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from tests.tables.support import pieces_of

FORMULA = "log(wage) ~ education + region"
DATA = lb.example_data().with_columns(education=pl.when(pl.int_range(400) % 50 != 7).then("education"))


@pytest.fixture
def linbayes(command):
    DATA.write_csv("wages.csv")
    Path("parts").mkdir()
    for number, part in enumerate(DATA.iter_slices(130)):
        part.write_parquet(f"parts/{number}.parquet")
    lb.fit(FORMULA, DATA, prior="weak").save("fit.linbayes")
    with pieces_of(2000):
        yield command


def same(first, second):
    np.testing.assert_allclose(
        first.to_numpy().astype(float), second.to_numpy().astype(float), rtol=1e-8, atol=1e-10
    )


@pytest.mark.parametrize(("source", "target"), [("wages.csv", "out.parquet"), ("parts", "out.csv")])
def test_predictions_go_to_a_file_row_for_row(linbayes, source, target):
    outcome = linbayes("predict", "fit.linbayes", source, "--output", target, "--original-units")
    assert (outcome.status, outcome.out) == (0, "")
    assert "400 rows" in outcome.err and "no prediction for 8 rows" in outcome.err
    written = pl.read_csv(target) if target.endswith("csv") else pl.read_parquet(target)
    expected = lb.load("fit.linbayes").predict(DATA, original_units=True).to_polars()
    assert written.columns == ["row", *DATA.columns, *expected.columns[1:]]
    same(written[expected.columns], expected)
    assert written["region"].equals(DATA["region"])
    assert written["median"].is_null().equals(DATA["education"].is_null())


def test_predict_prints_one_object_for_each_row(linbayes):
    rows = linbayes("predict", "fit.linbayes", "wages.csv", "--json", "--draws", 2).json["predictions"]
    assert len(rows) == 400 and len(rows[0]["draws"]) == 2
    assert rows[0]["low"] < rows[0]["mean_low"] < rows[0]["mean"] < rows[0]["mean_high"] < rows[0]["high"]
    assert rows[7]["mean"] is None


def test_a_row_that_is_refused_in_the_last_file_leaves_no_output(linbayes):
    DATA[:3].with_columns(education=float("inf")).write_parquet("last.parquet")
    outcome = linbayes("predict", "fit.linbayes", "last.parquet", "--output", "out.csv")
    assert outcome.status == 2 and "last.parquet" in outcome.err
    assert not Path("out.csv").exists()


def test_an_unseen_level_gets_an_empty_result_and_a_finding(linbayes):
    DATA[:3].with_columns(region=pl.lit("Moon")).write_parquet("parts/9.parquet")
    outcome = linbayes("predict", "fit.linbayes", "parts", "--output", "out.csv")
    assert all(word in outcome.err for word in ("region", "Moon"))
    last = pl.read_csv("out.csv")[-4:]
    assert last["row"].to_list() == [400, 401, 402, 403]
    assert last["mean"].is_null().to_list() == [False, True, True, True]


@pytest.mark.parametrize("target", ["wages.csv", "fit.linbayes", "out.doc"])
def test_an_input_or_an_unknown_format_is_not_written(linbayes, target):
    before = Path("wages.csv").read_bytes()
    assert linbayes("predict", "fit.linbayes", "wages.csv", "--output", target).status == 2
    assert linbayes("loo", "fit.linbayes", "--data", "wages.csv", "--output", target).status == 2
    assert Path("wages.csv").read_bytes() == before


@pytest.mark.parametrize("source", ["wages.csv", "parts"])
def test_streamed_leave_one_out_is_that_in_memory(linbayes, source):
    got = linbayes("loo", "fit.linbayes", "--data", source, "--output", "rows.csv", "--json").json
    held = lb.fit(FORMULA, DATA, prior="weak").loo()
    same(pl.read_csv("rows.csv"), held.to_polars())
    assert [got["elpd_loo"], got["se"], got["se_waic"]] == pytest.approx(
        [held.elpd_loo, held.se, held.se_waic]
    )
    assert [row["row"] for row in got["influential"]] == [row["row"] for row in held.influential]


def test_a_streamed_comparison_is_that_of_fits_from_any_source(linbayes):
    formulas = "wage ~ education", FORMULA, "log(wage) ~ education"
    got = pl.DataFrame(linbayes("compare", "parts", *formulas, "--prior", "weak", "--json").json["models"])
    sources = "wages.csv", DATA, pl.scan_parquet("parts/*.parquet")
    fits = [lb.fit(formula, data, prior="weak") for formula, data in zip(formulas, sources, strict=True)]
    names = ["elpd_loo", "elpd_diff", "se_diff", "waic", "dic", "log_marginal_likelihood", "probability"]
    same(got[names], lb.compare(*fits).to_polars()[names])
    assert got["formula"].to_list() == list(formulas)


def test_one_formula_is_not_a_comparison(linbayes):
    assert "two or more" in linbayes("compare", "wages.csv", FORMULA).err
