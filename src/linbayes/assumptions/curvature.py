"""Whether the mean bends with a covariate."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from linbayes.assumptions.candidates import is_time
from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.remedies import rewritten
from linbayes.assumptions.residuals import Residuals, Trouble
from linbayes.core.arrays import FloatArray
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.language.tokens import spelled
from linbayes.model.rowwise import column_squares

_BEND_LEVEL, _BEND_THAT_MATTERS = 0.008, 0.02
_MOST_BENDS, _SCREENED_DEGREE, _HIGHEST_DEGREE = 20, 5, 10


@dataclass(frozen=True)
class Bend:
    """`straightened` are the residuals once the remedy's terms are in."""

    trouble: Trouble
    straightened: Residuals
    gain: float
    """What the terms take from the sum of squares, over the variance that is left."""
    share: float
    terms: int
    searched: int
    unevenness: float
    """What inflates the gain if the spread changes with the covariate, as it then seems to."""

    def is_clear(self, inflation: float = 1.0) -> bool:
        """Even where other troubles inflate the variance of what was estimated."""
        tail = fdtrc(self.terms, self.straightened.spare, self.gain / self.terms / max(inflation, 1.0))
        return bool(tail * self.searched < _BEND_LEVEL)


def bend(residuals: Residuals, excerpt: Excerpt, design: Design) -> Bend | None:
    """Each number is tried with a square and with a polynomial. The remedy is the simplest that BIC prefers."""
    numbers = [c.name for c in design.covariates if c.kind == "number" and c.levels is None][:_MOST_BENDS]
    if not numbers or residuals.spare < 2 * _SCREENED_DEGREE:
        return None
    values, rows = np.array([excerpt.columns[name] for name in numbers]), len(excerpt)
    powers = _polynomials(values, _SCREENED_DEGREE)
    powers[~np.isfinite(powers[:, 0].sum(axis=1))] = 0.0  # A constant, or a column with gaps
    left = residuals.swept_from(powers.reshape(-1, rows).T).T.reshape(powers.shape)
    shared = (left.reshape(-1, rows) @ residuals.basis).reshape(len(numbers), _SCREENED_DEGREE, -1)
    grams = left @ left.mT - shared @ shared.mT + 1e-9 * rows * np.eye(_SCREENED_DEGREE)
    gains = np.linalg.solve(np.linalg.cholesky(grams), (left @ residuals.errors)[..., None])[..., 0] ** 2
    gains, terms = gains.cumsum(axis=1)[:, [1, -1]] / residuals.variance, np.array([1, _SCREENED_DEGREE - 1])
    spare = residuals.spare - terms
    tails = fdtrc(terms, spare, gains / terms / np.maximum(residuals.spare - gains, 1e-12) * spare)
    if tails.min() * tails.size > _BEND_LEVEL:
        return None
    best = int(np.where(tails == tails.min(), gains, 0).max(axis=1).argmax())
    name, is_wiggly, found = numbers[best], np.ptp(gains[best]) > math.log(rows), []
    curves = _curves(name, values[best], is_wiggly)
    columns = residuals.swept_from(np.array(list(curves.values())).T)
    columns -= residuals.basis @ (residuals.basis.T @ columns)
    adds = dict(zip(curves, column_squares(columns) > 1e-9 * rows, strict=True))
    grams, sums, total = columns.T @ columns, residuals.errors @ columns, residuals.variance * residuals.spare
    for places in [0], *(list(range(1, end)) for end in range(3, len(curves) + 1)):
        roots, vectors = np.linalg.eigh(grams[places][:, places])
        loadings = vectors[:, roots > 1e-9 * rows] / np.sqrt(roots[roots > 1e-9 * rows])
        if 0 < (count := loadings.shape[1]) < residuals.spare - 3:
            rest = max(total - np.sum((sums[places] @ loadings) ** 2), 1e-12 * residuals.variance)
            found.append((rows * math.log(rest) + count * math.log(rows), places, loadings, rest, count))
    if not found:
        return None
    _, places, loadings, rest, count = min(found, key=lambda each: each[0])
    after, texts = residuals.given(columns[:, places] @ loadings), [list(curves)[place] for place in places]
    share = 1 - rest / total
    words = f"The mean bends with {quoted(name)}: a curve explains {share:.0%} of the variance that the model leaves."
    added = [text for text in texts if adds[text] and text not in {term.label for term in design.terms}]
    first, *others = _splines(name, len(texts), design) if len(texts) > 3 else [rewritten(design, added)]
    fallbacks = tuple({"formula": each} for each in others)
    trouble = Trouble("curvature", words, {"formula": first}, fallbacks=fallbacks)
    # A bend makes the spread look wider at the ends, and a curve that follows a few wild rows narrower.
    variances = np.sqrt(residuals.variances(values[best]) * after.variances(values[best]))
    unevenness = float((residuals.slack - after.slack) @ variances) / count
    result = Bend(trouble, after, after.spare * share / (1 - share), share, count, tails.size, unevenness)
    return result if share > _BEND_THAT_MATTERS and result.is_clear() else None


def _polynomials(values: FloatArray, degree: int) -> FloatArray:
    """Chebyshev's, from degree 1, with shape (variable, degree, row), from values of shape (variable, row)."""
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    powers = np.empty((len(values), degree, values.shape[1]))
    twice = 2 * np.multiply(values - (low + high) / 2, 2 / (high - low), out=powers[:, 0])
    for place in range(1, degree):
        np.multiply(twice, powers[:, place - 1], out=powers[:, place])
        powers[:, place] -= powers[:, place - 2] if place > 1 else 1.0
    return powers


def _curves(name: str, values: FloatArray, is_wiggly: bool) -> dict[str, FloatArray]:
    """A log, which is 0 if there is none, and then powers. A wiggly curve in time would only mimic related errors."""
    x, low = spelled(name), values.min()
    is_plain = not is_wiggly or (is_time(name) and np.all(values % 1 == 0))
    highest = 2 if is_plain else min(max(len(np.unique(values)) // 4, 2), _HIGHEST_DEGREE)
    log = np.log(values + (low == 0)) if low >= 0 else 0 * values
    texts = [f"log({x} + 1)" if low == 0 else f"log({x})", x, *(f"I({x}^{n})" for n in range(2, highest + 1))]
    return dict(zip(texts, [log / (np.ptp(log) or 1), *_polynomials(values[None], highest)[0]], strict=True))


def _splines(name: str, degree: int, design: Design) -> list[str]:
    """Formulas with a spline in the place of the terms in that column alone, twice as supple as any that is there."""
    own = {each.label for each in design.bound_formula.variables if set(each.step.columns()) == {name}}
    terms = [term for term in design.terms if term.variables <= own]
    x, size = spelled(name), max(degree, 2 * sum(len(term.columns) for term in terms))
    smooth = f"s({x})" if size < _HIGHEST_DEGREE else f"s({x}, k={2 * size})"
    labels = [term.label for term in terms]
    return [rewritten(design, [each], labels) for each in (smooth, f"ns({x}, {size})")]
