"""Adding rows to a summary equals summarising them all, though the design's constants change."""

from dataclasses import replace

import numpy as np
import pytest

import linbayes as lb
from linbayes.core.progress import silent
from linbayes.core.quantiles import QUANTILES
from linbayes.model.updating import ready_for_update
from linbayes.rows.access import RowAccess
from linbayes.rows.scan import LocalScan
from linbayes.rows.source import RowSource
from linbayes.solvers.catalogue import solver_for
from tests.design.building import Table
from tests.support.simulation import regression

DATA = regression(rows=60) | {"f": list("abc") * 20, "w": np.linspace(1, 3, 60), "n": [1, 2, 4, 1] * 15}
DATA |= {"x1": np.sort(DATA["x1"]), "time": 1.7e9 + np.arange(60.0) ** 2}


def rows(span):
    return {name: values[span] for name, values in DATA.items()}


def updated(formula, **options):
    result, scan = lb.fit(formula, rows(slice(20)), **options).posterior, LocalScan()
    design, data = result.design, result.model.data
    for table in Table(rows(slice(20, 21))), Table(rows(slice(21, None)), batch=16):
        column_source = design.select(table)
        design, data = ready_for_update(design, data, column_source, scan)
        data = data.merge(RowSource(design, table, column_source).summarize(scan)[0])
    return solver_for(result.request, design).solve(
        replace(result.problem, design=design, data=data), RowAccess(None, scan, silent)
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x1, 3) + x2", {"standardize": True}),
        ("y ~ poly(time, 4)", {"counts": "n"}),
        ("y ~ poly(x1, 2) + scale(x2) + f", {"weights": "w", "prior": "weak"}),
        ("scale(y) ~ f * poly(x1, 2) * scale(x2)", {}),
        ("y ~ f / scale(log(w))", {}),
        ("y ~ 0 + I(x1 - mean(x1)) + scale(x2, center=FALSE) + scale(x3, scale=FALSE)", {}),
        ("y ~ I((x1 - mean(x1)) / sd(x1)) + I((x2 - min(x2)) / (max(x2) - min(x2)))", {}),
        ("I(1 / w) ~ scale(x1, center=1, scale=2) * f + offset(x2)", {"weights": "n"}),
    ],
)
def test_an_update_equals_one_fit(formula, options):
    options = {"prior": "normal(mean=0, sd=0.3)"} | options
    found, whole = updated(formula, **options), lb.fit(formula, DATA, **options).posterior
    np.testing.assert_allclose(
        found.quantiles(np.array(QUANTILES)), whole.quantiles(np.array(QUANTILES)), rtol=1e-7, atol=1e-9
    )
    np.testing.assert_allclose(found.model.data.moments.sd, whole.model.data.moments.sd, rtol=1e-9)
    batch = next(whole.design.select(Table(DATA)).parts()).read()
    np.testing.assert_allclose(found.design.build(batch).matrix, whole.design.build(batch).matrix, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x2", {"subset": "x3 > mean(x3)"}, "which rows are used"),
        ("y ~ I(x2 > mean(x2))", {}, "more than a change of origin"),
        ("y ~ I((x1 - mean(x1))^2)", {}, "more than a change of origin"),
        ("y ~ I(x1 / sd(x1))", {}, "not kept the mean"),
        ("y ~ I(x1 - mean(x2))", {}, "not counted the rows"),
        ("y ~ poly(scale(x1), 2)", {}, "something else that is learned"),
        ("y ~ scale(x1):x2", {}, "without its lower terms"),
        ("y ~ scale(x1) * x2", {"weights": "w"}, "weighted fit"),
        ("scale(y) ~ x1 + offset(x2)", {}, "offset"),
    ],
)
def test_constants_that_need_the_old_rows_are_kept_and_named(formula, options, reason):
    first = lb.fit(formula, rows(slice(20)), **options)
    fit = first.update(rows(slice(20, None)))
    assert reason in next(finding.message for finding in fit.findings if finding.code == "constants_kept")
    assert fit.posterior.design.constants == first.posterior.design.constants


def test_an_update_with_kept_constants_equals_one_fit_with_them_typed():
    centre = float(np.mean(rows(slice(20))["x1"]))
    fit = lb.fit("y ~ x1 + I((x1 - mean(x1))^2)", rows(slice(20))).update(rows(slice(20, None)))
    whole = lb.fit(f"y ~ x1 + I((x1 - {centre!r})^2)", rows(slice(None)))
    for found, known in zip(fit.summary().parameters, whole.summary().parameters, strict=True):
        assert (found.mean, found.sd) == pytest.approx((known.mean, known.sd), rel=1e-9)
