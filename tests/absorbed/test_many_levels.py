"""The paths that only many levels take, held against dense arithmetic."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import linbayes as lb
from linbayes.design import layout
from linbayes.design.learn import learn_design
from linbayes.request.reading import Reading
from linbayes.request.request import Request
from linbayes.rows.scan import LocalScan
from linbayes.rows.source import RowSource
from linbayes.solvers.absorbed import equations, multigrid, sums
from linbayes.solvers.absorbed.summary import summarize
from linbayes.tables import opened
from linbayes.tables.open import open_table


def workers(rows, firms, seed=0):
    """A fifth of them move once, to a firm nearby."""
    rng = np.random.default_rng(seed)
    worker, year = rng.integers(0, rows // 6, rows), rng.integers(0, 6, rows)
    firm = (worker * 7919 + (worker % 5 == 0) * (year > 2) * (1 + worker % 3)) % firms
    x = rng.normal(size=rows) + np.sin(firm)
    data = {"worker": worker, "year": year, "firm": firm, "x": x, "w": rng.uniform(0.5, 2, rows)}
    return pd.DataFrame(
        data | {"y": x + firm / 50 + np.cos(worker) + rng.normal(size=rows), "n": 1 + year % 2}
    )


def numbers(fit):
    return fit.summary().to_pandas()[["mean", "sd"]].to_numpy()


@pytest.mark.parametrize(
    "terms", ["x + factor(firm) + w", "0 + factor(firm) + I(x + 1e6):factor(year) + sin(firm)"]
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "counts": "n", "prior": "weak"}])
def test_a_long_factor_gives_the_same_without_its_dummies(terms, options, monkeypatch):
    data = workers(12_000, 101).sort_values("firm")
    monkeypatch.setattr(opened, "PART_VALUES", 1)
    quick = lb.fit(f"y ~ {terms}", data, **options)
    assert quick.posterior.design.layout.without_long_factor(
        quick.posterior.design.bound_formula.variables
    ).set_aside
    monkeypatch.setattr(layout, "_MANY_LEVELS", 1000)
    plain = lb.fit(f"y ~ {terms}", data, **options)
    assert quick.names == plain.names
    assert np.abs((numbers(quick) - numbers(plain)) / numbers(plain)[:, 1:]).max() < 1e-6
    assert quick.loo().elpd_loo == pytest.approx(plain.loo().elpd_loo)


def test_weakly_linked_firms_are_solved_in_few_steps_and_as_by_factoring(monkeypatch):
    data, formula = workers(40_000, 1201), "y ~ x | worker + firm + year"
    direct = lb.fit(formula, data)
    monkeypatch.setattr(equations, "_MOST_SOLVED_DIRECTLY", 0)
    monkeypatch.setattr(equations, "_MOST_STEPS", 200)
    monkeypatch.setattr(multigrid, "_COARSEST", 100)
    monkeypatch.setattr(sums, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(sums, "_PENDING_PAIRS", 0)
    iterated = lb.fit(formula, data)
    assert iterated.posterior.data.rank == direct.posterior.data.rank
    np.testing.assert_allclose(numbers(iterated), numbers(direct), rtol=1e-8)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("most_direct", [0, 1000])
def test_the_rank_of_sparse_random_factors(seed, most_direct, monkeypatch):
    monkeypatch.setattr(equations, "_MOST_SOLVED_DIRECTLY", most_direct)
    rng = np.random.default_rng(seed)
    dummies = [np.eye(size)[rng.integers(0, size, 70)] for size in rng.integers(3, 60, 2 + seed % 3)]
    crosses = {
        (j, k): sparse.csr_array(a.T @ b) for j, a in enumerate(dummies) for k, b in enumerate(dummies[:j])
    }
    found = equations.NormalEquations([each.sum(axis=0) for each in dummies], crosses).rank()
    assert found == (np.linalg.matrix_rank(np.hstack(dummies)), True)


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(opened, "PART_VALUES", 1)
    peaks = []
    for rows in 40_000, 40_000, 400_000:
        table = open_table(workers(rows, 3001), Reading())
        design, columns = learn_design(Request("y ~ x | firm + year"), table, LocalScan())
        tracemalloc.start()
        summarize(RowSource(design, table, columns), LocalScan())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2 * 400_000


def test_a_dask_cluster_gives_the_same():
    frames, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    data = workers(3000, 41).astype({"worker": str}).assign(worker=lambda frame: "w" + frame.worker)
    formula = "y ~ x + sin(firm) | worker + firm"
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        fit = lb.fit(formula, frames.from_pandas(data, npartitions=3), client=client)
        elpd = fit.loo().elpd_loo
    local = lb.fit(formula, data)
    np.testing.assert_allclose(numbers(fit), numbers(local), rtol=1e-9)
    assert elpd == pytest.approx(local.loo().elpd_loo)
