"""The rows that Student-t errors distrust: in Python, in the command's output, and in the plot."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from tests.support.student import heavy_tailed

FORMULA = "y ~ x1 + x2"


@pytest.fixture(scope="module")
def frame():
    """Rows 12 and 40 are outliers, and rows 3 and 5 are not used."""
    data = heavy_tailed(50, df=1000) | {"w": np.ones(50)}
    data["y"][[11, 39]] += [30, -15]
    data["x1"][2], data["w"][4] = np.nan, 0
    return pl.DataFrame(data, nan_to_null=True)


@pytest.fixture(scope="module")
def fit(frame):
    return lb.fit(FORMULA, frame, errors="t(4)", weights="w", seed=1)


def test_rows_keep_their_numbers_in_the_data(fit, frame):
    outliers = fit.outliers()
    assert outliers.rows.tolist() == [row for row in range(1, 51) if row not in (3, 5)]
    assert outliers.distrusted[:2].tolist() == [12, 40]
    table = outliers.to_polars()
    used = frame[outliers.rows - 1]
    means = fit.posterior.draws.mean(axis=(1, 2))
    assert np.allclose(table["response"], used["y"])
    assert np.allclose(table["fitted"], means[0] + used.select("x1", "x2").to_numpy() @ means[1:3])
    assert "Rows that the model distrusts" in repr(outliers)


def test_an_offset_is_part_of_the_response_and_the_fit(frame):
    table = lb.fit("y ~ x1 + offset(x2)", frame, errors="t", seed=1).outliers().to_polars()
    assert np.allclose(table["response"], frame.drop_nulls()["y"])


def test_a_loaded_fit_needs_its_own_rows(fit, frame, tmp_path):
    fit.save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert np.array_equal(loaded.outliers(frame).weights, fit.outliers().weights)
    with pytest.raises(lb.LinbayesError, match="data="):
        loaded.outliers()
    with pytest.raises(lb.LinbayesError, match="not made from the rows"):
        loaded.outliers(frame.head(40))


def test_rows_from_several_files_name_their_file(frame, tmp_path):
    frame.head(30).write_csv(tmp_path / "a.csv")
    frame.tail(20).write_csv(tmp_path / "b of c.csv")
    outliers = lb.fit(FORMULA, tmp_path, errors="t(4)", seed=1).outliers()
    first, second = outliers.to_dict()["rows"][:2]
    assert first["file"].endswith("a.csv") and first["row"] == 12
    assert second["file"].endswith("b of c.csv") and second["row"] == 10
    assert "b of c.csv" in repr(outliers)


def test_light_tails_and_normal_errors_have_no_table():
    data = {"y": np.linspace(0, 1, 30)}
    assert "No row is distrusted" in repr(lb.fit("y ~ 1", data, errors="t", seed=1).outliers())
    with pytest.raises(lb.LinbayesError, match="--errors t"):
        lb.fit("y ~ 1", data).outliers()


def test_the_plot_shows_every_row_and_names_the_outliers(fit):
    (axes,) = fit.plot("weights").axes
    assert sum(len(points.get_offsets()) for points in axes.collections) == 48
    assert {"12", "40"} <= {text.get_text() for text in axes.texts}


def test_the_report_has_the_table(fit, tmp_path):
    fit.report(tmp_path / "report.html", fit.summary(show="x1"))
    assert "Rows that the model distrusts" in (tmp_path / "report.html").read_text()


def test_the_command_reports_them_and_saves_every_weight(frame, tmp_path):
    frame.write_csv(tmp_path / "data.csv")
    options = ["--errors", "t(4)", "--seed", "1", "--json", "--save-weights", "weights.csv"]
    command = [sys.executable, "-m", "linbayes", "fit", "data.csv", FORMULA, *options]
    printed = json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout)
    saved = pl.read_csv(tmp_path / "weights.csv")
    assert saved.height == printed["rows_used"] == 49
    assert printed["outliers"]["rows"] == saved.filter(pl.col("weight") < 0.5).sort("weight").to_dicts()
