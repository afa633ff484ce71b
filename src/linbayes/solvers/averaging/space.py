"""The models that can be made from a formula's terms, and the posterior weight of each.

A model with k slopes, whose least-squares fit leaves the share `rss` of the response's sum of squares, has

    log Bayes factor against no slopes = (n - k) / 2 log(1 + g) - n / 2 log(1 + g rss),

where n is the number of observations less one for the intercept (Liang, Paulo, Molina, Clyde and Berger, 2008).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betaln

from linbayes.core import limits, priors
from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.errors import DataError, FormulaError, LinbayesError
from linbayes.core.wording import counted, listed, printable, quoted, suggestion
from linbayes.design.design import Design, Term
from linbayes.language.quantities import resolve_name
from linbayes.linalg.echelon import reduce_to_echelon, rounding_errors
from linbayes.linalg.factor import column_norms, triangle
from linbayes.model.data import DataSummary

# Once some columns are known to be dependent, this is what counts as nothing left of one, as in R's lm.
_LEAST_PIVOT = 1e-7


@dataclass(frozen=True)
class ModelSpace:
    """A model is a row of booleans, one for each term. Columns are the slopes' alone."""

    r: FloatArray
    """A factor of [X y], with the columns centred if there is an intercept and then scaled to unit length."""
    lengths: FloatArray
    """What the columns were divided by."""
    means: FloatArray
    """What the columns were centred by."""
    intercept_variance: float
    """The variance of the weighted mean of y, over sigma2. It is 0 if there is no intercept."""
    df: float
    g: float
    owners: IntArray
    """The term of each column."""
    needs: tuple[tuple[int, ...], ...]
    """For each term, all those that it is an interaction of."""
    forced: BoolArray
    log_prior: FloatArray
    """The log prior of one model, by its number of terms that are not forced."""
    least_pivot: float
    """A model in which no more than this is left of a column is rank-deficient. 0 if none is."""

    @cached_property
    def widths(self) -> IntArray:
        """Each term's number of columns."""
        return np.bincount(self.owners)

    @cached_property
    def free(self) -> IntArray:
        """The terms that may be in or out."""
        return np.flatnonzero(~self.forced)

    @property
    def shrinkage(self) -> float:
        """A model's posterior means are its least-squares slopes times this."""
        return self.g / (1 + self.g)

    @cached_property
    def centre(self) -> FloatArray:
        """The means of the columns of X, in their new units."""
        return self.means[:-1] / self.lengths[:-1]

    def factor_of(self, terms: BoolArray) -> FloatArray | None:
        """The triangular factor of one model's columns, or `None` if they are dependent."""
        columns = self.r[:, :-1][:, terms[self.owners]]
        r = triangle(columns)
        return r if len(r) == columns.shape[1] and (np.abs(np.diagonal(r)) > self.least_pivot).all() else None


def log_bayes_factor(rss: Any, slopes: Any, g: float, df: float) -> Any:
    """The log Bayes factor against no slopes, for numbers or arrays. Compiled loops can call it."""
    return (df - slopes) * (0.5 * math.log1p(g)) - 0.5 * df * np.log(1 + g * rss)


def mean_variance(rss: Any, g: float, df: float) -> Any:
    """The posterior mean of sigma2 in a model, in the units of the scaled response."""
    return (1 + g * rss) / ((1 + g) * (df - 2))


def forced_terms(design: Design, force: Sequence[str]) -> BoolArray:
    """The named terms, and all that they need."""
    terms = design.terms
    if not terms:
        raise FormulaError(
            "The formula has no terms to choose among. List the candidates, as in y ~ a + b + c."
        )
    what, advice = "The number of columns to select from", "With more, use fit with the prior horseshoe."
    limits.require_within(len(design.columns), limits.SELECTION_COLUMNS, what, advice)
    known = {name: place for place, term in enumerate(terms) for name in (*term.spellings, term.label)}
    forced = np.zeros(len(terms), dtype=bool)
    for typed in force:
        if (name := resolve_name(typed, list(known))) is not None:
            forced |= [term.variables <= terms[known[name]].variables for term in terms]
        elif (column := resolve_name(typed, design.columns)) is None:
            raise LinbayesError(f"There is no term {quoted(typed)} to force in. {suggestion(typed, known)}")
        elif owner := [term for term in terms if design.columns.index(column) in term.columns]:
            raise LinbayesError(
                f"{quoted(typed)} is one column of a term. Force {quoted(owner[0].label)} whole."
            )
    return forced


def model_space(
    design: Design, data: DataSummary, model_prior: priors.Prior, g: float | None, forced: BoolArray
) -> ModelSpace:
    """The space for some rows, or the reason why there is none."""
    factor, centred = data.factor, design.has_intercept
    df = data.observations - centred
    if df < 3:
        raise DataError(
            f"Model averaging needs at least {3 + centred} rows, and has {counted(round(data.observations), 'row')}."
        )
    columns = factor.r[1:, 1:] if centred else factor.about(np.zeros(len(factor.shift)))[:, 1:]
    lengths, rounding = column_norms(columns), rounding_errors(factor)[1:]
    varies = lengths > rounding
    if not varies[-1]:
        raise DataError(
            f"The response {quoted(design.response)} is the same in every row: there is nothing to explain."
        )
    lengths = np.where(varies, lengths, 1.0)
    rounding = rounding / lengths * varies
    echelon = reduce_to_echelon(columns / lengths * varies, rounding)
    full_rank = np.sum(echelon.pivots < len(lengths) - 1) == len(lengths) - 1
    space = ModelSpace(
        r=echelon.r,
        lengths=lengths,
        means=factor.means[1:] * centred,
        intercept_variance=centred / factor.r[0, 0] ** 2,
        df=float(df),
        g=float(g or data.observations),
        owners=np.repeat(np.arange(len(design.terms)), [len(term.columns) for term in design.terms]),
        needs=_needs(design.terms),
        forced=forced,
        log_prior=_log_prior(model_prior, int(np.sum(~forced))),
        least_pivot=0.0 if full_rank else max(_LEAST_PIVOT, min(1e-3, 10 * float(rounding[:-1].max()))),
    )
    if space.factor_of(forced) is None:
        names = listed(printable(design.terms[term].label) for term in np.flatnonzero(forced))
        raise DataError(
            f"The columns of the forced terms ({names}) are constant or are combinations of each other, so every "
            "model is rank-deficient. Force fewer terms."
        )
    return space


def _needs(terms: Sequence[Term]) -> tuple[tuple[int, ...], ...]:
    return tuple(
        tuple(place for place, other in enumerate(terms) if other.variables < term.variables)
        if len(term.variables) > 1
        else ()
        for term in terms
    )


def _log_prior(prior: priors.Prior, count: int) -> FloatArray:
    sizes = np.arange(count + 1.0)
    if isinstance(prior, priors.BetaBinomial):
        return betaln(prior.a + sizes, prior.b + count - sizes) - betaln(prior.a, prior.b)
    p = prior.p if isinstance(prior, priors.Binomial) else 0.5
    return sizes * math.log(p) + (count - sizes) * math.log1p(-p)
