"""Whether one row decides a slope."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from linbayes.assumptions.excerpt import Excerpt, Excerpts
from linbayes.assumptions.residuals import Residuals, Trouble, main_slopes
from linbayes.language.tokens import spelled
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL

_ROW_LEVEL, _SHIFT_THAT_MATTERS, _OVERWHELMING_LEVERAGE = 0.008, 1.5, 0.9


class DominantRow(NamedTuple):
    place: int
    slope: str
    shift: float
    """In SDs of that slope, which is the one that it moves most."""
    trouble: Trouble


def dominant_row(residuals: Residuals, excerpt: Excerpt, posterior: Posterior) -> DominantRow | None:
    """The row whose loss moves a slope most, and by how many SDs, if it is also surprising or outweighs them all."""
    if not residuals.slopes:
        return None
    spare, squares = residuals.spare - 1, residuals.studentized**2
    surprise = np.sqrt(squares * spare / np.maximum(residuals.spare - squares, 1e-12))
    slack = np.maximum(residuals.slack, 1e-6)
    reach = np.sqrt((residuals.influence**2).max(axis=1) / slack)
    shift = float(surprise[row := int((surprise * reach).argmax())] * reach[row])
    # Any row might have been picked that has the leverage to matter with an error of that size.
    searched = np.count_nonzero(reach * surprise[row] >= _SHIFT_THAT_MATTERS)
    is_surprising = 2 * stdtr(spare, -surprise[row]) * searched < _ROW_LEVEL
    if shift < _SHIFT_THAT_MATTERS or not (is_surprising or slack[row] < 1 - _OVERWHELMING_LEVERAGE):
        return None
    slope = residuals.slopes[int(np.abs(residuals.influence[row]).argmax())]
    return _dominant(row, slope, shift, excerpt, excerpt, posterior)


def dominant_extreme(excerpts: Excerpts, sample: Excerpt) -> DominantRow | None:
    """The same among the extreme rows of large data, by the residuals and leverages of the whole fit.

    A row's pull on a slope is taken to come from that slope's column alone.
    """
    if not (extremes := excerpts.extremes()):
        return None
    posterior = excerpts.posterior
    rows, slopes, data = extremes.fitted, main_slopes(posterior), posterior.data
    slack, surprise = np.maximum(1 - rows["leverage"], 1e-6), np.nan_to_num(np.abs(rows["residual"]))
    is_odd = (2 * ndtr(-surprise) * data.rows < _ROW_LEVEL) | (slack < 1 - _OVERWHELMING_LEVERAGE)
    if not slopes or not (is_odd & (surprise**2 * (1 / slack - 1) > _SHIFT_THAT_MATTERS**2)).any():
        return None
    columns = np.array([posterior.parameters.by_name[name].column for name in slopes])
    sds = {each.name: each.sd for each in posterior.estimates(DEFAULT_LEVEL)}
    scales = np.nan_to_num([sds[name] for name in slopes]) / math.sqrt(posterior.fitted().variance)
    pulls = np.abs(rows["matrix"] - data.factor.means)[:, columns] * scales * np.sqrt(rows["weight"])[:, None]
    shifts = is_odd * surprise * np.minimum(pulls.max(axis=1), np.sqrt(1 - slack)) / np.sqrt(slack)
    if shifts[row := int(shifts.argmax())] < _SHIFT_THAT_MATTERS:
        return None
    return _dominant(row, slopes[pulls[row].argmax()], float(shifts[row]), extremes, sample, posterior)


def _dominant(
    row: int, slope: str, shift: float, excerpt: Excerpt, sample: Excerpt, posterior: Posterior
) -> DominantRow:
    """Its remedy is a subset that leaves out the row alone, by the most unusual number that no other row has."""
    own = {}
    for name in posterior.design.bound_formula.columns:
        value, values = excerpt.columns[name][row], sample.columns[name]
        if excerpt.kinds[name] == "number" and np.count_nonzero(values == value) <= 1:
            own[name] = abs(value - values.mean()) / values.std()
    remedy, given = None, posterior.request.subset
    if unusual := [name for name, size in own.items() if math.isfinite(size)]:
        name = max(unusual, key=own.__getitem__)
        condition = f"{spelled(name)} != {float(excerpt.columns[name][row])!r}".removesuffix(".0")
        remedy = {"subset": f"({given}) & {condition}" if given else condition}
    words = f"One row, {excerpt.where(row)}, moves {slope} by {shift:.1f} SDs."
    trouble = Trouble("dominant_row", f"{words} Check that its values are right.", remedy)
    return DominantRow(row, slope, shift, trouble)
