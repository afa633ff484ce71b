"""One row of a summary, from an exact marginal or from draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from linbayes.core.arrays import FloatArray
from linbayes.core.request import QUANTILES, probabilities_for
from linbayes.diagnostics.marginals import DrawMarginals
from linbayes.diagnostics.mixing import Mixing
from linbayes.posterior.marginals import Marginals

QUANTILE_KEYS = tuple(f"q{100 * probability:g}" for probability in QUANTILES)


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

    @property
    def median(self) -> float:
        return self.quantiles[QUANTILES.index(0.5)]

    def to_dict(self) -> dict[str, Any]:
        """The row as JSON holds it."""
        row: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            row |= (
                dict(zip(QUANTILE_KEYS, value, strict=True))
                if field.name == "quantiles"
                else {field.name: value}
            )
        return {key: finite_or_none(value) for key, value in row.items()}


def finite_or_none(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def exact_estimates(names: Sequence[str], marginals: Marginals, level: float) -> list[Estimate]:
    """Rows with no Monte Carlo error."""
    quantiles, hpd = marginals.intervals(probabilities_for(level), level)
    return _rows(
        names,
        DrawMarginals(marginals.mean, marginals.sd, quantiles, hpd, marginals.probability_positive()),
        {},
    )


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
