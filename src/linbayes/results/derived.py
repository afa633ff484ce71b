"""Functions of the parameters, and probabilities of conditions on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.checking import several
from linbayes.core.columns import by_column
from linbayes.core.errors import FormulaError, LinbayesError
from linbayes.core.parameters import COEFFICIENTS, SIGMA2
from linbayes.core.wording import counted, quoted
from linbayes.diagnostics.moments import moments_are_reliable
from linbayes.language.quantities import Quantity, parse_quantity, split_name
from linbayes.language.tokens import backticked, spelled
from linbayes.posterior.estimates import REVISED_NOTE, Estimate, cell_grid, exact_estimates
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.results.draws import named_parameter
from linbayes.results.footer import chain_warnings
from linbayes.results.output import Output
from linbayes.results.variance import SIGMA


@dataclass(frozen=True, repr=False)
class Derived(Estimate, Output):
    """A derived quantity, with the attributes of a summary's row. With no mean, `mcse` is that of the median."""

    probability: float = math.nan
    """Of a condition, whose `mean` is the same."""
    exact: bool = False
    revised_probability: float = math.nan
    """Of a condition, under the remedy for a broken assumption."""
    expression: str = ""
    level: float = field(default=DEFAULT_LEVEL, kw_only=True)
    warnings: tuple[str, ...] = ()

    @property
    def is_condition(self) -> bool:
        return not math.isnan(self.probability)

    @property
    def typed(self) -> str:
        """The text that asks for it."""
        return (
            self.expression if self.name == self.expression else f"{spelled(self.name)} = {self.expression}"
        )

    def __float__(self) -> float:
        """The probability of a condition, or the mean of a quantity."""
        return self.mean

    __repr__ = Output.__repr__

    def blocks(self) -> Sequence[Block]:
        return derived_grids([self], self.level, self.warnings)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key not in ("level", "warnings")}

    def columns(self) -> Mapping[str, Any]:
        return by_column([self.to_dict()])


@dataclass(frozen=True, repr=False)
class DerivedQuantities(Output, Mapping[str, Derived]):
    """Several derived quantities, by name."""

    rows: tuple[Derived, ...]
    level: float

    def __getitem__(self, name: str) -> Derived:
        rows = {row.name: row for row in self.rows}
        return rows[named_parameter(name, rows)]

    def __iter__(self) -> Iterator[str]:
        return (row.name for row in self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Sequence[Block]:
        return derived_grids(self.rows, self.level, self.rows[0].warnings if self.rows else ())

    def to_dict(self) -> dict[str, Any]:
        return {"level": self.level, "derived": [row.to_dict() for row in self.rows]}

    def columns(self) -> Mapping[str, Any]:
        return by_column(self.to_dict()["derived"])


def derive_all(posterior: Posterior, asked: Any, level: float) -> tuple[Derived, ...]:
    """From one expression, several, or a mapping of names to them."""
    if isinstance(asked, Mapping):
        asked = [f"{backticked(str(name))} = {expression}" for name, expression in asked.items()]
    rows, meanings = tuple(derive(posterior, text, level) for text in several(asked)), dict[str, str]()
    for row in rows:
        if meanings.setdefault(row.name, row.expression) != row.expression:
            raise FormulaError(f"Two derived quantities are called {quoted(row.name)}.")
    return rows


def derive(posterior: Posterior, text: str, level: float) -> Derived:
    """From an expression, or "name = expression". A function of the coefficients is revised if they are."""
    name, expression = split_name(text, [*posterior.names, SIGMA])
    quantity = _parse(posterior, expression)
    row = _summarized(posterior, quantity, level)
    row = replace(
        row, name=name or quantity.text, expression=quantity.text, warnings=chain_warnings(posterior)
    )
    revised, coefficients = posterior.revised, set(posterior.parameters.names(*COEFFICIENTS))
    if not revised or coefficients.isdisjoint(quantity.names):
        return row
    if revised.names != posterior.names and not coefficients.issuperset(quantity.names):
        return row  # Its sigma2 means something else.
    try:
        other = _summarized(revised, _parse(revised, expression), level)
    except LinbayesError:
        other = Derived("", math.nan)
    if row.is_condition:
        return replace(row, revised_probability=other.probability)
    return row.revised_to(other)


def _summarized(posterior: Posterior, quantity: Quantity, level: float) -> Derived:
    """Exactly where the summary is exact and the expression is linear, and from the draws otherwise."""
    if known := _exactly(posterior, quantity, level):
        return known
    values = np.broadcast_to(_drawn(posterior, quantity), posterior.draws.shape[1:]).astype(float)
    if undefined := int(np.sum(~np.isfinite(values))):
        raise FormulaError(
            f"{quoted(quantity.text)} is undefined or infinite in {undefined:,} of {counted(values.size, 'draw')}, "
            "as with the log or root of a negative number, or a division by 0."
        )
    (row,) = posterior.summarize([quantity.text], values[None], level)
    if quantity.is_condition:
        return Derived(row.name, row.mean, mcse=row.mcse, ess=row.ess, probability=row.mean, level=level)
    marginal = quantity.linear and posterior.marginals(posterior.weights_on(quantity.linear.weights))
    if (marginal and math.isnan(marginal.sd[0])) or not moments_are_reliable(values.ravel()):
        reach = min(0.5, 0.5 / math.sqrt(row.ess_bulk if row.ess_bulk > 0 else values.size))
        median_error = float(np.diff(np.quantile(values, [0.5 - reach, 0.5 + reach]))[0] / 2)
        row = replace(row.without(mean=True, sd=True), mcse=median_error)
    return Derived(**vars(row), level=level)


def _drawn(posterior: Posterior, quantity: Quantity) -> FloatArray:
    if posterior.combines_own_draws:
        outer, inner = quantity.in_combinations(set(posterior.names) - {SIGMA2.name})
        if inner:
            weights = np.vstack([posterior.weights_on(part.weights) for part in inner.values()])
            draws = dict(zip(inner, posterior.draws_of_combinations(weights), strict=True))
            # Where one has no draws, the coefficients' own give the reason.
            if not any(np.isnan(each).any() for each in draws.values()):
                return outer.evaluate(
                    lambda name: (
                        draws[name] + inner[name].constant if name in inner else posterior.draws_of(name)
                    )
                )
    return quantity.evaluate(posterior.draws_of)


def _parse(posterior: Posterior, expression: str) -> Quantity:
    aliased = [posterior.design.columns[alias.column] for alias in posterior.aliases]
    quantity = parse_quantity(expression, [*posterior.names, *aliased], posterior.design.reference_levels)

    def refuse_aliased(name: str) -> FloatArray:
        if name in aliased:
            raise FormulaError(f"{quoted(name)} has no estimate: it was left out of the model as aliased.")
        return np.ones(1)

    quantity.evaluate(refuse_aliased)
    return quantity


def _exactly(posterior: Posterior, quantity: Quantity, level: float) -> Derived | None:
    if not (linear := quantity.linear):
        return None
    weights = posterior.weights_on(linear.weights)
    if marginal := posterior.reported_marginals(weights, linear.constant):
        if not quantity.is_condition:
            return Derived(
                **vars(exact_estimates([quantity.text], marginal, level)[0]), exact=True, level=level
            )
        # Only the draws know whether a constant that ties meets the condition: > and >= differ there.
        if marginal.sd[0] == 0:
            return None
        probability = float(marginal.probability_positive()[0])
    elif quantity.is_condition and np.count_nonzero(weights) == 1:
        size = float(weights.sum())
        if not (marginal := posterior.reported_marginals(weights / size)):
            return None
        below = float(marginal.cdf(np.array([[-linear.constant / size]]))[0, 0])
        probability = 1 - below if size > 0 else below
    else:
        return None
    return Derived(quantity.text, probability, probability=probability, exact=True, level=level)


def derived_grids(derived: Sequence[Derived], level: float, warnings: Sequence[str] = ()) -> list[Grid]:
    """Quantities, led by median and interval, and then probabilities."""
    grids = []
    if quantities := [row for row in derived if not row.is_condition]:
        cells = [row.cells() | ({"MCSE": "exact"} if row.exact else {}) for row in quantities]
        notes = [
            f"{row.name} has no mean or SD here, because a few draws dominate them. Its MCSE is the median's."
            for row in quantities
            if math.isnan(row.mean) and not row.exact
        ]
        keys = ["Median", "low", "high", "Mean", "SD", "P(>0)", "MCSE"]
        if not all(math.isnan(row.revised_low) for row in quantities):
            keys, notes = [*keys, "revised_low", "revised_high"], [*notes, REVISED_NOTE]
        notes += [*_definitions(quantities), *warnings]
        grids.append(cell_grid(cells, keys, level, notes=notes, label="Derived"))
    if conditions := [row for row in derived if row.is_condition]:
        revised = not all(math.isnan(row.revised_probability) for row in conditions)
        rows = [
            _condition(row) + [numbers.probability(row.revised_probability)] * revised for row in conditions
        ]
        notes = [REVISED_NOTE.replace("interval", "probability")] * revised + [
            *_definitions(conditions),
            *warnings,
        ]
        grids.append(Grid(["Condition", "Probability", "MCSE", *["Revised"] * revised], rows, notes=notes))
    return grids


def _definitions(rows: Sequence[Derived]) -> list[str]:
    return [f"Here {row.name} is {row.expression}." for row in rows if row.expression not in ("", row.name)]


def _condition(row: Derived) -> list[str]:
    if not row.exact:
        shown = numbers.decimals(row.probability, 4)
        return [row.name, shown, numbers.significant(row.mcse, 2) if row.mcse > 0 else "all draws agree"]
    shown = numbers.significant(row.probability, 3) if row.probability < 0.001 else f"{row.probability:.4f}"
    return [row.name, ">0.9999" if shown == "1.0000" else shown, "exact"]
