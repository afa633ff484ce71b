"""A little of everything that leans on another library. CI also runs this with the lowest versions allowed."""

from pathlib import Path
from urllib import request

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client

import linbayes as lb
from linbayes.sklearn import BayesianRegressor
from tests.support.web import running_app
from tests.tables.support import pieces_of, saved

X, NOISE = np.random.default_rng(5).normal(size=(2, 60))
TABLE = {"y": (1 + 2 * X + NOISE).tolist(), "x": X.tolist(), "town": ["Zürich", "Genève", "Bern"] * 20}
DESIGN = np.column_stack([np.ones(60), X, np.arange(60) % 3 == 1, np.arange(60) % 3 == 0])
LEAST_SQUARES = np.linalg.lstsq(DESIGN, TABLE["y"])[0]


def assert_least_squares(data, **options):
    predicted = lb.fit("y ~ x + town", data, **options).predict(TABLE)
    np.testing.assert_allclose(predicted["mean"], DESIGN @ LEAST_SQUARES, rtol=1e-9)


@pytest.mark.parametrize(
    "way", ["windows-1252", "plain.xlsx", "stata.dta", "spss.sav", "sas.xpt", "plain.parquet"]
)
def test_files(way, tmp_path):
    path = saved(TABLE, way, tmp_path)
    with pieces_of(500), path.open("rb") as file:
        assert_least_squares(path)
        assert_least_squares(file)


def test_frames(tmp_path):
    frame = pd.DataFrame(TABLE).astype({"town": "category"})
    frame.to_parquet(path := tmp_path / "a.parquet")
    for data in frame, path, pa.table(frame), pl.DataFrame(TABLE), pl.scan_parquet(path):
        assert_least_squares(data)
    with Client(
        processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        assert_least_squares(dd.read_parquet(path), client=client)


def test_a_lazy_frame_that_fails_is_not_taken_for_a_short_one():
    with pytest.raises(lb.DataError, match="query failed"):
        lb.fit("y ~ town", pl.LazyFrame(TABLE).cast(pl.Float64))


def test_an_r_file():
    assert "placebo" in str(lb.describe(Path(__file__).parent / "tables/r_files/people.rds", ["dose"]))


def test_the_command_samples_reports_saves_and_predicts(command):
    pl.DataFrame(TABLE).write_csv("a.csv")
    options = "--prior lasso --iterations 30000 --seed 1 --report report.html --save a.linbayes"
    assert "converged" in command("fit", "a.csv", "y ~ x + town", *options.split()).out.lower()
    assert "<img" in (report := Path("report.html").read_text(encoding="utf-8")) or "<svg" in report
    assert command("predict", "a.linbayes", "a.csv", "--output", "new.parquet").status == 0
    assert pl.read_parquet("new.parquet").height == 60


def test_arviz_and_scikit_learn():
    posterior = lb.fit("y ~ x", TABLE, chains=2, iterations=100, seed=1).to_arviz().posterior
    assert posterior["x"].shape == (2, 100)
    estimator = BayesianRegressor(prior="flat").fit(DESIGN[:, 1:], TABLE["y"])
    np.testing.assert_allclose(estimator.coef_, LEAST_SQUARES[1:])


def test_the_app_serves_its_page(tmp_path):
    with (
        running_app(tmp_path) as app,
        request.build_opener(request.ProxyHandler({})).open(app.address) as page,
    ):
        assert b"linbayes" in page.read()
