"""Functions of the parameters, and probabilities of conditions on them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import FormulaError
from linbayes.core.request import probabilities_for
from linbayes.core.wording import counted, quoted
from linbayes.diagnostics.moments import moments_are_reliable
from linbayes.diagnostics.summary import summarize_chains
from linbayes.engine.result import Result
from linbayes.language.quantities import Linear, Quantity, parse_quantity
from linbayes.posterior.estimates import Estimate, drawn_estimates, exact_estimates
from linbayes.solvers.normal.exact import ExactPosterior


@dataclass(frozen=True)
class Derived(Estimate):
    """For a condition, `probability` and `mean` are the same. With no mean, `mcse` is that of the median."""

    probability: float = math.nan
    exact: bool = False

    @property
    def is_condition(self) -> bool:
        return not math.isnan(self.probability)


def derive(result: Result, expression: str, level: float) -> Derived:
    """Exactly where the exact sampler ran and the expression is linear, and from the draws otherwise."""
    quantity = _parse(result, expression)
    known = result.exact and quantity.linear and _exactly(result.exact, quantity, quantity.linear, level)
    if known and not result.chains:
        return known
    values = _evaluate(result, quantity)
    statistics = summarize_chains(values[None], probabilities_for(level), level)
    (row,) = drawn_estimates([quantity.text], *statistics)
    if not result.chains:
        row = replace(
            row,
            mcse=row.naive_se,
            ess=float(values.size),
            rhat=math.nan,
            ess_bulk=math.nan,
            ess_tail=math.nan,
        )
    if quantity.is_condition:
        return Derived(row.name, row.mean, mcse=row.mcse, ess=row.ess, probability=row.mean)
    if (known and math.isnan(known.sd)) or not moments_are_reliable(values.ravel()):
        reach = min(0.5, 0.5 / math.sqrt(row.ess_bulk if row.ess_bulk > 0 else values.size))
        median_error = float(np.diff(np.quantile(values, [0.5 - reach, 0.5 + reach]))[0] / 2)
        row = replace(row, mean=math.nan, sd=math.nan, naive_se=math.nan, mcse=median_error)
    return Derived(**vars(row))


def _parse(result: Result, expression: str) -> Quantity:
    aliased = [result.design.columns[alias.column] for alias in result.model.aliases]
    quantity = parse_quantity(expression, [*result.names, *aliased], result.design.reference_levels)

    def refuse_aliased(name: str) -> FloatArray:
        if name in aliased:
            raise FormulaError(f"{quoted(name)} has no estimate: it was left out of the model as aliased.")
        return np.ones(1)

    quantity.evaluate(refuse_aliased)
    return quantity


def _evaluate(result: Result, quantity: Quantity) -> FloatArray:
    draws = result.draws
    values = np.broadcast_to(quantity.evaluate(lambda name: draws[result.names.index(name)]), draws.shape[1:])
    if undefined := int(np.sum(~np.isfinite(values))):
        raise FormulaError(
            f"{quoted(quantity.text)} is undefined or infinite in {undefined:,} of {counted(values.size, 'draw')}, "
            "as with the log or root of a negative number, or a division by 0."
        )
    return values.astype(float)


def _exactly(posterior: ExactPosterior, quantity: Quantity, linear: Linear, level: float) -> Derived | None:
    weights = {name: weight for name, weight in linear.weights.items() if weight}
    if "sigma2" in weights:
        if len(weights) > 1 or not quantity.is_condition or posterior.variance is None:
            return None
        below = float(posterior.variance.cdf(np.array([[-linear.constant / weights["sigma2"]]]))[0, 0])
        probability = 1 - below if weights["sigma2"] > 0 else below
    else:
        row = np.array([[weights.get(name, 0.0) for name in posterior.model.names]])
        marginal = posterior.combinations(row, linear.constant)
        if not quantity.is_condition:
            return Derived(**vars(exact_estimates([quantity.text], marginal, level)[0]), exact=True)
        # Only the draws know whether a constant that ties meets the condition: > and >= differ there.
        if not marginal.scale[0]:
            return None
        probability = float(marginal.probability_positive()[0])
    return Derived(quantity.text, probability, probability=probability, exact=True)
