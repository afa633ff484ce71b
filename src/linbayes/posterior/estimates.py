"""One row of a summary, from an exact marginal or from draws, and tables of such rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from linbayes.core.arrays import FloatArray
from linbayes.core.quantiles import QUANTILES, probabilities_for
from linbayes.core.records import as_json
from linbayes.core.wording import listed
from linbayes.diagnostics.marginals import DrawMarginals
from linbayes.diagnostics.mixing import Mixing
from linbayes.posterior.marginals import Marginals
from linbayes.render import numbers
from linbayes.render.blocks import Grid

QUANTILE_KEYS = tuple(f"q{100 * probability:g}" for probability in QUANTILES)
REVISED_NOTE = "Revised: the interval to go by, which allows for the first warning about the errors."


@dataclass(frozen=True)
class Estimate:
    """A number that does not exist or does not apply is NaN. `low` and `high` are the equal-tail interval."""

    name: str
    mean: float
    sd: float = math.nan
    quantiles: Sequence[float] = (math.nan,) * len(QUANTILES)
    low: float = math.nan
    high: float = math.nan
    hpd_low: float = math.nan
    hpd_high: float = math.nan
    probability_positive: float = math.nan
    naive_se: float = math.nan
    mcse: float = math.nan
    ess: float = math.nan
    """coda's, from the spectral density at 0."""
    rhat: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    df: float = math.nan
    """The degrees of freedom of a robust or clustered interval."""
    revised_low: float = math.nan
    revised_high: float = math.nan
    """The interval under the remedy for a broken assumption."""

    @property
    def interval(self) -> tuple[float, float]:
        """The one to go by: the revised interval where there is one."""
        return (
            (self.low, self.high) if math.isnan(self.revised_low) else (self.revised_low, self.revised_high)
        )

    @property
    def median(self) -> float:
        return self.quantiles[QUANTILES.index(0.5)]

    def revised_to(self, other: "Estimate") -> Self:
        """The same with the other's interval as its revised one. If that has none, the value could be anything."""
        low, high = (-math.inf, math.inf) if math.isnan(other.low) else (other.low, other.high)
        return replace(self, revised_low=low, revised_high=high)

    def without(self, mean: bool, sd: bool) -> Self:
        """The same with the moments blanked that do not exist, though draws always seem to have them."""
        absent: dict[str, Any] = {"mean": math.nan} if mean else {}
        absent |= dict.fromkeys(("sd", "naive_se", "mcse") if sd else (), math.nan)
        return replace(self, **absent) if absent else self

    def to_dict(self) -> dict[str, Any]:
        """The row as JSON holds it."""
        row: dict[str, Any] = {}
        for key, value in vars(self).items():
            row |= dict(zip(QUANTILE_KEYS, value, strict=True)) if key == "quantiles" else {key: value}
        return as_json(row)

    def cells(self) -> dict[str, str]:
        """All its numbers as text, by column."""
        values = {"Mean": self.mean, "SD": self.sd, "Median": self.median, "low": self.low, "high": self.high}
        values |= dict(zip(map(numbers.percent, QUANTILES), self.quantiles, strict=True))
        values |= {"HPD low": self.hpd_low, "HPD high": self.hpd_high}
        values |= {"revised_low": self.revised_low, "revised_high": self.revised_high}
        # The quartiles give a spread even where the SD does not exist or a tail inflates it.
        spread = min(self.quantiles[3] - self.quantiles[1] or (self.high - self.low) / 4, self.sd)
        spread = abs(self.mean) if math.isnan(spread) else spread
        return dict(zip(values, numbers.to_spread(list(values.values()), spread), strict=True)) | {
            "name": self.name,
            "P(>0)": numbers.ABSENT
            if self.mean == self.sd == 0
            else numbers.probability(self.probability_positive),
            "Naive SE": numbers.significant(self.naive_se, 2),
            "MCSE": numbers.significant(self.mcse, 2),
            "ESS": numbers.decimals(self.ess, 0),
            "R-hat": numbers.decimals(self.rhat, 3),
            "df": "" if math.isnan(self.df) else numbers.decimals(self.df, int(self.df < 100)),
        }


def exact_estimates(names: Sequence[str], marginals: Marginals, level: float) -> list[Estimate]:
    """Rows with no Monte Carlo error."""
    quantiles, hpd = marginals.intervals(probabilities_for(level), level)
    found = DrawMarginals(marginals.mean, marginals.sd, quantiles, hpd, marginals.probability_positive())
    return _rows(names, found, {} if marginals.degrees is None else {"df": marginals.degrees})


def drawn_estimates(names: Sequence[str], marginals: DrawMarginals, mixing: Mixing) -> list[Estimate]:
    """Rows from the statistics of draws, whose quantiles are at `probabilities_for(level)`."""
    columns = {name: getattr(mixing, name) for name in ("naive_se", "mcse", "rhat", "ess_bulk", "ess_tail")}
    return _rows(names, marginals, columns | {"ess": mixing.ess_spectral})


def _rows(names: Sequence[str], marginals: DrawMarginals, more: Mapping[str, FloatArray]) -> list[Estimate]:
    columns = {
        "mean": marginals.mean,
        "sd": marginals.sd,
        "quantiles": marginals.quantiles[:, :-2],
        "low": marginals.quantiles[:, -2],
        "high": marginals.quantiles[:, -1],
        "hpd_low": marginals.hpd[:, 0],
        "hpd_high": marginals.hpd[:, 1],
        "probability_positive": marginals.probability_positive,
        **more,
    }
    rows = zip(names, *(column.tolist() for column in columns.values()), strict=True)
    return [Estimate(name, **dict(zip(columns, values, strict=True))) for name, *values in rows]


def estimate_grids(
    rows: Sequence[Estimate],
    level: float,
    full: bool = False,
    title: str = "",
    positive: Collection[str] = (),
    marked: Collection[str] = (),
) -> list[Grid]:
    """One table, and with `full` a second of quantiles and intervals. Names in `positive` have no P(>0)."""
    cells = [row.cells() | {"name": row.name + " *" * (row.name in marked)} for row in rows]
    for row, shown in zip(rows, cells, strict=True):
        shown["P(>0)"] = "" if row.name in positive else shown["P(>0)"]
    is_marked = any(row.name in marked for row in rows)
    notes = ["* includes the effect of an aliased column, which is left out."] * is_marked
    drawn = not all(math.isnan(row.ess) and math.isnan(row.naive_se) for row in rows)
    keys = ["Mean", "SD", "low", *["Median"] * (not drawn), "high", "P(>0)"]
    if drawn:
        keys += ["Naive SE", "MCSE", "ESS", "R-hat"]
        notes.append("MCSE is the time-series SE of the mean; the naive SE ignores autocorrelation.")
    if not all(math.isnan(row.revised_low) for row in rows):
        keys = [*(key for key in keys if key not in ("Median", "Naive SE")), "revised_low", "revised_high"]
        notes.append(REVISED_NOTE)
    grids = [cell_grid(cells, keys, level, title, notes)]
    if full:
        keys = [*map(numbers.percent, QUANTILES), "HPD low", "HPD high"]
        intervals = f"Quantiles, and the {numbers.percent(level)} highest-density (HPD) interval"
        grids.append(cell_grid(cells, keys, level, f"{title}. {intervals}" if title else intervals))
    return grids


def cell_grid(
    cells: Sequence[Mapping[str, str]],
    keys: Sequence[str],
    level: float,
    title: str = "",
    notes: Sequence[str] = (),
    label: str = "Parameter",
) -> Grid:
    """The names, and then the chosen columns of `Estimate.cells`."""
    ends = dict(zip(("low", "high"), numbers.interval_headers(level), strict=True))
    ends |= {f"revised_{end}": f"Revised {header}" for end, header in ends.items()}
    keys = [*keys, *["df"] * ("P(>0)" in keys and any(row.get("df") for row in cells))]
    rows = [[row[key] for key in ("name", *keys)] for row in cells]
    return Grid([label, *(ends.get(key, key) for key in keys)], rows, title, notes)


def signs_in_words(rows: Sequence[Estimate], level: float) -> list[str]:
    """Which rows have a clear sign, by whether their intervals leave out 0."""
    if all(math.isnan(row.low) for row in rows):
        return []
    groups = {
        "above 0": [row.name for row in rows if row.interval[0] > 0],
        "below 0": [row.name for row in rows if row.interval[1] < 0],
    }
    revised = "revised " * any(not math.isnan(row.revised_low) for row in rows)
    interval = f"The {revised}{numbers.percent(level)} interval"
    sentences = [f"{interval} lies {side} for {listed(names)}." for side, names in groups.items() if names]
    if unclear := [row.name for row in rows if row.interval[0] <= 0 <= row.interval[1]]:
        sentences.append(f"{interval} includes 0 for {listed(unclear)}, so the sign there is uncertain.")
    return [" ".join([sentences[0], *(later.replace(interval, "It", 1) for later in sentences[1:])])]
