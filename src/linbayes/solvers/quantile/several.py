"""Several quantiles as one posterior, whose parameters have names such as `q0.9:x`.

The whitened scores of quantiles p < q have the correlation sqrt(p (1 - q) / (q (1 - p))), and the draws keep that, so
a difference between two quantiles has the right spread.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import Parameters
from linbayes.core.wording import listed
from linbayes.design.matrix import DesignRows
from linbayes.posterior.estimates import Estimate
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import Forecast, OwnColumn, Predictor
from linbayes.posterior.protocol import Posterior
from linbayes.render.plot_kinds import Plot
from linbayes.rows.access import RowAccess
from linbayes.solvers.quantile.posterior import QuantilePosterior, QuantilePredictor

_ONE_AT_A_TIME = "it holds several quantiles, and that needs a fit of one"


@dataclass(frozen=True)
class _Predictor:
    """The usual columns are those of the quantile at `middle`."""

    parts: Sequence[QuantilePredictor]
    middle: int
    columns: Sequence[OwnColumn]
    note: str
    draws = None

    @property
    def values_per_row(self) -> int:
        return self.parts[0].values_per_row

    def __call__(self, rows: DesignRows, /) -> Forecast:
        return self.parts[self.middle](rows)

    def extended(self, rows: DesignRows, /) -> tuple[Forecast, Sequence[FloatArray]]:
        each = [part(rows) for part in self.parts]
        columns = [values for one in each for values in (one.median, one.mean_low, one.mean_high)]
        return each[self.middle], columns


class SeveralQuantiles(Posterior):
    title = QuantilePosterior.title
    plots: ClassVar[Mapping[str, Plot]] = {
        "quantiles": Plot("Coefficients by quantile", "linbayes.plots.quantiles:coefficients_by_quantile")
    }

    def __init__(self, parts: Sequence[QuantilePosterior]) -> None:
        first = parts[0]
        super().__init__(first.solver, first.problem)
        self.parts, self.run, self.model, self.aliases = parts, first.run, first.model, first.aliases
        self.labels = [f"q{part.estimate.quantile:g}" for part in parts]
        self.estimand = f"quantiles {listed((label[1:] for label in self.labels), most=len(parts))}"
        self.parameters = Parameters(
            replace(each, name=name) for each in first.parameters[:-1] for name in self.names_for(each.name)
        )

    def names_for(self, column: str) -> list[str]:
        return [f"{label}:{column}" for label in self.labels]

    def state(self) -> dict[str, Any]:
        estimates = tuple(part.estimate for part in self.parts)
        return self.parts[0].state() | {"fit": replace(self.parts[0].fit, estimates=estimates)}

    @property
    def withheld(self) -> dict[str, str]:
        lacking = "leave_one_out", "residuals", "variables", "standardized", "prior_density"
        return super().withheld | self.parts[0].withheld | dict.fromkeys(lacking, _ONE_AT_A_TIME)

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """The scores are a Brownian bridge in the quantile, which is a Markov process."""
        shape, last, draws = (count, len(self.parts[0].model.names)), 0.0, []
        scores = np.zeros(shape)
        for part in self.parts:
            odds = part.estimate.quantile / (1 - part.estimate.quantile)
            scores = np.sqrt(last / odds) * scores + np.sqrt(1 - last / odds) * rng.standard_normal(shape)
            last = odds
            draws.append(part.draw_from(scores, rng)[:-1])
        return np.stack(draws, axis=1).reshape(-1, count)

    def as_sample(self, draws: FloatArray) -> NoReturn:
        raise LinbayesError(f"The fit has no single fitted value for a row: {_ONE_AT_A_TIME}.")

    def estimates(self, level: float) -> list[Estimate]:
        by_column = zip(*(part.estimates(level) for part in self.parts), strict=True)
        rows = (row for each in by_column for row in each)
        return [replace(row, name=name) for name, row in zip(self.names, rows, strict=False)]

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        each = [part.quantiles(probabilities)[:-1] for part in self.parts]
        return np.stack(each, axis=1).reshape(len(self.names), -1)

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals | None:
        """Known only for combinations of the coefficients of a single quantile."""
        by_part = weights.reshape(len(weights), -1, len(self.parts))
        if len(used := np.flatnonzero(by_part.any(axis=(0, 1)))) != 1:
            return None
        return self.parts[used[0]].solution.combinations(by_part[:, :, used[0]], constant)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        parts = sorted(self.parts, key=lambda part: part.predicted(median))
        quantiles, responses = zip(*(part.predicted(median) for part in parts), strict=True)
        middle = parts.index(min(self.parts, key=lambda part: abs(part.estimate.quantile - 0.5)))
        columns = [
            OwnColumn(label + end, label * (not end), "quantile")
            for label in (f"q{quantile:g}" for quantile in quantiles)
            for end in ("", "_low", "_high")
        ]
        note = (
            f"The first columns are of the {quantiles[middle]:g} quantile of {responses[middle]}. "
            "Each quantile has its own line, so at unusual rows they may cross."
        )
        return _Predictor([part.predictor(level) for part in parts], middle, columns, note)

    def deviance(self, access: RowAccess | None = None) -> None:
        return None

    def priors_in_words(self) -> list[tuple[str, str]]:
        return self.parts[0].priors_in_words()

    @property
    def unscalable(self) -> dict[str, str]:
        return self.parts[0].unscalable

    def default_scales(self, part: str) -> FloatArray:
        return self.parts[0].default_scales(part)

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return SeveralQuantiles([each.rescaled(part, factor, access) for each in self.parts])

    def remarks(self) -> Iterator[Finding]:
        each = [list(part.remarks()) for part in self.parts]
        shared = [finding for finding in each[0] if all(finding in others for others in each)]
        yield from shared
        for label, findings in zip(self.labels, each, strict=True):
            for finding in (finding for finding in findings if finding not in shared):
                name = finding.parameter and f"{label}:{finding.parameter}"
                yield replace(finding, message=f"{label}: {finding.message}", parameter=name)

    def checks(self) -> list[str]:
        return self.parts[0].checks()

    @property
    def confounded(self) -> set[str]:
        return {name for column in super().confounded for name in self.names_for(column)}

    def facts(self) -> list[tuple[str, str]]:
        return [("Quantiles", f"{self.estimand.partition(' ')[2]}, each from a sandwich posterior")]

    def details(self) -> dict[str, Any]:
        each = [part.details() for part in self.parts]
        return each[0] | {key: [one[key] for one in each] for key in ("quantile", "check_loss")}

    def model_in_words(self) -> str:
        return self.parts[0].model_in_words().replace(self.parts[0].estimand, self.estimand)
