"""Whether the mean bends with a covariate."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from linbayes.assumptions.candidates import is_time
from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.residuals import Residuals, Trouble
from linbayes.core.arrays import FloatArray
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.language.formulas import with_terms
from linbayes.language.tokens import spelled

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

    def is_clear(self, inflation: float = 1.0) -> bool:
        """Even where other troubles inflate the variance of what was estimated."""
        tail = fdtrc(self.terms, self.straightened.spare, self.gain / self.terms / inflation)
        return bool(tail * self.searched < _BEND_LEVEL)


def bend(residuals: Residuals, excerpt: Excerpt, design: Design) -> Bend | None:
    """Each number is tried with a square and with a polynomial. The remedy is the simplest that BIC prefers."""
    numbers = [c.name for c in design.covariates if c.kind == "number" and c.levels is None][:_MOST_BENDS]
    numbers = [name for name in numbers if np.isfinite(span := np.ptp(excerpt.columns[name])) and span > 0]
    if not numbers or residuals.spare < 2 * _SCREENED_DEGREE:
        return None
    powers, rows = (
        _polynomials(np.array([excerpt.columns[name] for name in numbers]), _SCREENED_DEGREE),
        len(excerpt),
    )
    left = residuals.swept_from(powers.reshape(-1, rows).T).T.reshape(powers.shape)
    shared = (left.reshape(-1, rows) @ residuals.basis).reshape(len(numbers), _SCREENED_DEGREE, -1)
    grams = (
        left @ left.transpose(0, 2, 1)
        - shared @ shared.transpose(0, 2, 1)
        + 1e-9 * rows * np.eye(_SCREENED_DEGREE)
    )
    gains = np.linalg.solve(np.linalg.cholesky(grams), (left @ residuals.errors)[..., None])[..., 0] ** 2
    gains, terms = gains.cumsum(axis=1)[:, [1, -1]] / residuals.variance, np.array([1, _SCREENED_DEGREE - 1])
    spare = residuals.spare - terms
    tails = fdtrc(terms, spare, gains / terms / np.maximum(residuals.spare - gains, 1e-12) * spare)
    if tails.min() * tails.size > _BEND_LEVEL:
        return None
    best = int(np.where(tails == tails.min(), gains, 0).max(axis=1).argmax())
    name, is_wiggly, found = numbers[best], np.ptp(gains[best]) > math.log(rows), []
    for text, columns in _remedies(name, excerpt.columns[name], design, is_wiggly).items():
        basis = residuals.spanning(columns)[0]
        if basis.shape[1] and (after := residuals.given(basis)).spare > 3:
            rest = max(after.variance * after.spare, 1e-12 * residuals.variance)
            score = rows * math.log(rest) + basis.shape[1] * math.log(rows)
            found.append((score, text, after, rest, basis.shape[1]))
    if not found:
        return None
    _, text, after, rest, count = min(found, key=lambda each: each[0])
    share = 1 - rest / (residuals.variance * residuals.spare)
    words = f"The mean bends with {quoted(name)}: a curve explains {share:.0%} of the variance that the model leaves."
    trouble = Trouble(
        "curvature", words, {"formula": with_terms(design.formula, text, name if "+ poly(" in text else None)}
    )
    result = Bend(trouble, after, after.spare * share / (1 - share), share, count, tails.size)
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


def _remedies(name: str, values: FloatArray, design: Design, is_wiggly: bool) -> dict[str, FloatArray]:
    """A wiggly curve in time, or in a few values, would only mimic related errors."""
    x, labels = spelled(name), {term.label for term in design.terms}
    is_plain = not is_wiggly or (is_time(name) and np.all(values % 1 == 0))
    highest = 2 if is_plain else np.clip(len(np.unique(values)) // 4, 2, _HIGHEST_DEGREE)
    powers, line = _polynomials(values[None], int(highest))[0].T, "" if name in labels else f"+ {x} "
    remedies = {f"{line}+ I({x}^2)": powers[:, :2]}
    if values.min() > 0:
        remedies[f"+ log({x})"] = np.log(values)[:, None]
    elif values.min() == 0:
        remedies[f"+ log({x} + 1)"] = np.log1p(values)[:, None]
    for degree in range(3, powers.shape[1] + 1):
        terms = f"{line}+ I({x}^2) + I({x}^3)" if degree == 3 else f"+ poly({x}, {degree})"
        remedies[terms] = powers[:, :degree]
    return remedies
