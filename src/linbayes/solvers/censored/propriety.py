"""Refusing a censored model whose posterior is improper."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.wording import counted, listed, printable
from linbayes.design.design import Design
from linbayes.model.model import variance_tail
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.model.whitening import Whitening
from linbayes.solvers.censored.density import Rows

# The whitened columns have length 1, so a direction that is shorter than this in some rows is absent from them.
_ROUNDING = 1e-7


def require_proper(
    design: Design, whitening: Whitening, factor: FloatArray, uncensored: float, censored: Rows
) -> None:
    """`factor` is the triangular factor of the uncensored rows."""
    model, terms = whitening.model, whitening.model.noise.terms
    if not uncensored:
        raise DataError(
            f"Every row is censored, which leaves nothing to measure {printable(design.response)} by. The limits are "
            "on the scale of the response as the formula writes it."
        )
    rows = np.vstack([factor, whitening.conjugate])
    if (unseen := unseen_directions(whitening, factor)).size:
        _refuse_unbounded(design, whitening, unseen, censored)
    if variance_tail(model, uncensored) < LEAST_TAIL_INDEX:
        raise PriorError(
            f"There are too few uncensored rows for these priors: {counted(round(uncensored), 'row')} for "
            f"{counted(len(model.prior.flat), 'flat coefficient')} leave the posterior improper. Use the prior weak."
        )
    theta, _, rank, _ = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=1e-12)
    exact = np.linalg.norm(rows[:, -1] - rows[:, :-1] @ theta) <= 1e-12 * np.linalg.norm(rows[:, -1])
    if exact and not terms.scale and terms.shape + (uncensored + len(whitening.conjugate) - rank) / 2 >= 0:
        raise PriorError(
            "The columns can fit the uncensored rows exactly, so those cannot keep sigma2 from 0. "
            "Use the noise prior inverse_gamma."
        )


def unseen_directions(whitening: Whitening, factor: FloatArray) -> FloatArray:
    """Those of the thetas with a flat prior that move no uncensored row, with shape (theta, direction)."""
    free = whitening.rotation.free
    _, sizes, directions = np.linalg.svd(np.vstack([factor, whitening.conjugate])[:, :free])
    return directions[np.count_nonzero(sizes > _ROUNDING) :].T


def _refuse_unbounded(design: Design, whitening: Whitening, unseen: FloatArray, censored: Rows) -> None:
    """Look for such a direction that takes censored rows only further beyond their limits."""
    from scipy.optimize import linprog

    loadings = censored.values[:, : len(unseen)] @ unseen
    loadings /= np.abs(loadings).max()
    distinct = np.unique(loadings.round(9), axis=0)
    found = linprog(-distinct.sum(axis=0), -distinct, np.zeros(len(distinct)), bounds=(-1, 1))
    if not found.success or -found.fun < 1e-4:
        return
    model, count = whitening.model, censored.counts[loadings @ found.x > 1e-6].sum()
    moves = whitening.basis[:, : len(unseen)] @ unseen @ found.x
    sizes = np.abs(moves) * np.hypot(model.data.moments.mean, model.data.moments.sd)[model.matrix_columns]
    names = [name for name, size in zip(model.names, sizes, strict=True) if size > 1e-6 * sizes.max()]
    # A reference level has no coefficient: it moves with the intercept, against all the other levels.
    factors = {name.partition("[")[0] for name in names if "Intercept" in names and ":" not in name}
    levels = [
        name for name in design.reference_levels if name.partition("[")[0] in factors and ":" not in name
    ]
    which = listed(map(printable, levels or names))
    raise PriorError(
        f"Under a flat prior the posterior is improper, since the rows that tell of {which} are all censored "
        f"({counted(round(count), 'row')}): the data bounds that effect on one side only. Use a proper prior, such as "
        "weak, or merge that level with another."
    )
