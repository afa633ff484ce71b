"""Tables of slopes, adjusted means and contrasts, and what they say in words."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from linbayes.core.columns import by_column
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import quoted, suggestion
from linbayes.design.design import Design
from linbayes.design.steps import Step
from linbayes.posterior.estimates import Estimate, cell_grid
from linbayes.render import numbers
from linbayes.render.blocks import Block
from linbayes.results.output import Output

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure

_LOG_BASES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
_SCALES = {"percent": "In per cent", "original": "In original units", "latent": "Before censoring"}


@dataclass(frozen=True)
class Effect(Estimate):
    """A slope, mean or difference, with the attributes of a summary's row. All are NaN if it is not estimable."""

    variables: tuple[str, ...] = ()
    given: Mapping[str, str] = field(default_factory=dict)
    """The values of the variables in `by` and `at`."""
    probability_negligible: float = math.nan
    percent: Estimate | None = None
    """For a log response, a slope or difference as a change in per cent."""
    original: Estimate | None = None
    """For a transformed response, a mean in its column's own units."""
    latent: Estimate | None = None
    """For a censored response, the same quantity before censoring."""

    def to_dict(self) -> dict[str, Any]:
        """Each other scale has its median, and the interval to go by."""
        row = {key: value for key, value in super().to_dict().items() if key not in _SCALES}
        for key in _SCALES:
            if own := getattr(self, key):
                row |= zip(
                    (key, f"{key}_low", f"{key}_high"), as_json([own.median, *own.interval]), strict=True
                )
        return row


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Output):
    """Slopes, adjusted means or contrasts. `effects[0]` and `effects["education"]` are rows."""

    kind: str
    """"slopes", "means" or "contrasts"."""
    title: str
    rows: Sequence[Effect]
    level: float
    gist: Sequence[str]
    """A plain sentence for each row."""
    notes: Sequence[str]
    findings: Sequence[Finding]
    keywords: Mapping[str, Any]
    """Those of the method that gave it, where they differ from their defaults."""

    def __getitem__(self, key: int | str) -> Effect:
        rows = {row.name: row for row in self.rows}
        if isinstance(key, str) and key not in rows:
            raise LinbayesError(f"There is no row {quoted(key)}. {suggestion(key, rows)}")
        return rows[key] if isinstance(key, str) else self.rows[key]

    def __len__(self) -> int:
        return len(self.rows)

    def plot(self) -> "Figure":
        """Each row's interval, as a Matplotlib figure."""
        return resolve_name("linbayes.plots.effects:intervals")(self)

    def blocks(self) -> Sequence[Block]:
        label = {"slopes": "Variable", "means": "Level", "contrasts": "Contrast"}[self.kind]

        def grid(rows: Sequence[Estimate], title: str, more: Sequence[str], notes: Sequence[str]) -> Block:
            cells = [row.cells() for row in rows]
            for shown, row in zip(cells, self.rows, strict=True):
                shown["P(negligible)"] = numbers.probability(row.probability_negligible)
            keys = ["Mean", "SD"] if any(math.isfinite(row.mean) for row in rows) else ["Median"]
            keys += ["low", "high", *more]
            keys += ["revised_low", "revised_high"] * any(not math.isnan(row.revised_low) for row in rows)
            return cell_grid(cells, keys, self.level, title, notes, label)

        more = ["P(>0)"] * (self.kind != "means") + ["P(negligible)"] * ("negligible" in self.keywords)
        more += ["MCSE"] * any(row.mcse > 0 for row in self.rows)
        others = (
            grid([getattr(row, key) for row in self.rows], title, (), ())
            for key, title in _SCALES.items()
            if getattr(self.rows[0], key)
        )
        return [grid(self.rows, self.title, more, self.notes), *others, *self.findings]

    def to_dict(self) -> dict[str, Any]:
        rows = [row.to_dict() for row in self.rows]
        return {
            "level": self.level,
            self.kind: rows,
            "notes": list(self.notes),
            "findings": as_json(self.findings),
        }

    def columns(self) -> Mapping[str, Any]:
        rows = [row.to_dict() for row in self.rows]
        return by_column(
            [{key: value for key, value in row.items() if key not in ("variables", "given")} for row in rows]
        )


def transformed(row: Estimate, function: Callable[[Any], Any]) -> Estimate:
    """A monotone function carries quantiles over, but not moments."""
    # A row with no interval has only its mean to say where it lies.
    centre = row.mean if math.isnan(row.median) else row.median
    values = [
        row.revised_low,
        row.low,
        *row.quantiles[:2],
        centre,
        *row.quantiles[3:],
        row.high,
        row.revised_high,
    ]
    with np.errstate(over="ignore"):
        values = function(np.array(values)).tolist()
    first, low, *quantiles, high, last = values[::-1] if values[1] > values[-2] else values
    return Estimate(row.name, math.nan, math.nan, quantiles, low, high, revised_low=first, revised_high=last)


def log_base(step: Step) -> float:
    """The natural log of the base of a logarithm, and for anything else 0."""
    if step.operation != "function" or step.setting not in _LOG_BASES:
        return 0.0
    *_, base = step.operands
    if len(step.operands) == 1:
        return _LOG_BASES[step.setting]
    return math.log(base.setting) if base.operation == "constant" else 0.0


def in_percent(row: Estimate, design: Design) -> Estimate:
    """A change in a log response as a change in per cent."""
    return transformed(row, lambda values: 100 * np.expm1(log_base(design.bound_formula.response) * values))
