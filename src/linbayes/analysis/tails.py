"""Which means and SDs exist, where the posterior is known only through draws."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.engine.result import Result
from linbayes.model.student import variance_tail
from linbayes.solvers.shrinkage.regression import finite_moments

# An estimated nu can always be near 1, but values with less of the posterior than this leave no mark on a run.
_NEGLIGIBLE_NU = 0.01


def moment_orders(result: Result) -> FloatArray:
    """For each parameter of a fit with shrinkage or Student-t errors, the order below which moments exist."""
    model = result.model
    if not model.errors:
        return finite_moments(model)
    assert result.chains is not None
    size, orders = len(model.names), np.full(len(result.names), np.inf)
    orders[:size], orders[size] = 2 * variance_tail(model), variance_tail(model)
    orders[model.prior.independent.columns] = np.inf
    if lone := list(result.chains.reports[0].lone):
        orders[lone] = np.minimum(
            orders[lone], model.errors.df or np.quantile(result.draws[-1], _NEGLIGIBLE_NU)
        )
    return orders
