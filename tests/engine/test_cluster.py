"""Fits on a real scheduler with two worker processes, all on loopback."""

import os
import signal
import socket

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from linbayes.rows import cluster
from tests.support.simulation import column

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
pytestmark = pytest.mark.xdist_group("cluster")

FORMULA = "y ~ time + poly(x, 2) + scale(z) + group"
OPTIONS = {"weights": "w", "prior": "weak", "seed": 1}
FILES = 24


@pytest.fixture(scope="module")
def rows():
    rng, size = np.random.default_rng(0), 100 * FILES
    x, z, noise = rng.normal(size=(3, size))
    group = np.append(rng.choice(["b", "c"], size - 30), ["a"] * 30)
    columns = {"x": x, "z": np.where(rng.random(size) < 0.05, np.nan, z), "w": rng.uniform(0.5, 2, size)}
    time = 1_700_000_000 + rng.integers(0, 86_400, size)
    y = x + (time - time.min()) / 1e5 + (group == "a") + noise
    return pl.DataFrame(columns | {"time": time, "group": group, "y": y}, nan_to_null=True)


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, part in enumerate(rows.iter_slices(100)):
        part.write_parquet(folder / f"{number:02}.parquet")
        part.write_csv(folder / f"{number:02}.csv")
    return folder


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**settings) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def assert_same(fit, expected):
    assert fit.names == expected.names
    assert fit.posterior.problem.provenance.row_counts == expected.posterior.problem.provenance.row_counts
    for key in "mean", "sd", "low":
        assert (np.abs(column(fit, key) - column(expected, key)) < 1e-6 * column(expected, "sd")).all()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_memory_streaming_and_the_cluster_agree(kind, rows, folder, client):
    expected, files = lb.fit(FORMULA, rows, **OPTIONS), f"{folder}/*.{kind}"
    assert_same(lb.fit(FORMULA, files, **OPTIONS), expected)
    with distributed.get_task_stream(client) as tasks:
        assert_same(lb.fit(FORMULA, files, client=client, **OPTIONS), expected)
    assert len(tasks.data) >= FILES
    assert_same(lb.fit(FORMULA, files, scheduler=client.scheduler.address, **OPTIONS), expected)


def test_a_dask_frame_is_read_where_it_lies(rows, folder, client):
    import dask.dataframe

    frame, expected = dask.dataframe.read_parquet(f"{folder}/*.parquet"), lb.fit(FORMULA, rows, **OPTIONS)
    assert_same(lb.fit(FORMULA, frame, client=client, **OPTIONS), expected)
    assert_same(lb.fit(FORMULA, frame, **OPTIONS), expected)


def test_the_other_commands_run_on_the_cluster(rows, folder, client):
    files, fit = f"{folder}/*.parquet", lb.fit(FORMULA, rows, **OPTIONS)
    pairs = [
        (lb.describe(files, client=client), lb.describe(rows)),
        (fit.predict(files, client=client), fit.predict(rows)),
        (fit.update(files, client=client).summary(), fit.update(rows).summary()),
        (
            lb.compare("y ~ x", "y ~ x + z", data=files, client=client),
            lb.compare("y ~ x", "y ~ x + z", data=rows),
        ),
    ]
    for there, here in pairs:
        np.testing.assert_allclose(
            *(each.to_polars().select(pl.col(pl.Float64)) for each in (there, here)), rtol=1e-6
        )


def test_a_damaged_or_different_file_is_named_and_gives_no_result(rows, client, tmp_path):
    rows.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-50])
    with pytest.raises(lb.DataError, match=r"b\.parquet"):
        lb.fit(FORMULA, tmp_path, client=client)
    rows.drop("z").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(lb.DataError, match=r"b\.parquet"):
        lb.fit(FORMULA, tmp_path, client=client)
    rows.with_columns(y=pl.when(pl.int_range(pl.len()) == 6).then(np.inf).otherwise("y")).write_parquet(
        tmp_path / "b.parquet"
    )
    with pytest.raises(lb.DataError, match=r"row 7 of .*b\.parquet"):
        lb.fit("y ~ x", tmp_path, client=client)


def test_an_unreachable_scheduler_is_a_clear_error(rows, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:  # A port that this test holds, and on which nothing listens.
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(lb.LinbayesError, match="Cannot reach a Dask scheduler"):
            lb.fit(FORMULA, rows, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_worker_killed_in_the_middle_of_a_fit_changes_nothing(rows, folder, client):
    workers = list(client.run(os.getpid).values())

    def kill_one(stage, share):
        if len(workers) == 2 and 0.3 < share < 0.6:
            os.kill(workers.pop(), signal.SIGKILL)

    fit = lb.fit("y ~ time + x", f"{folder}/*.csv", client=client, progress=kill_one, **OPTIONS)
    assert len(workers) == 1
    assert_same(fit, lb.fit("y ~ time + x", rows, **OPTIONS))
