"""What sets one covariance of the errors apart from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.findings import Finding
from linbayes.core.parameters import Parameter
from linbayes.design.design import DesignRows
from linbayes.model.sample import Sample
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.predictive import DrawnPredictor, Forecast, log_mixture
from linbayes.posterior.scoring import Scorer
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.covariance.cells import Cells


@dataclass(frozen=True)
class ErrorSample(Sample, ABC):
    """Draws whose errors differ from row to row in more than their weights."""

    @abstractmethod
    def predictive(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """The mean of a new observation in each row, and its variance over sigma2, with shape (row, draw)."""

    def conditional(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        """The same for fitted rows, given all the others."""
        return self.predictive(rows)

    @abstractmethod
    def whitened(self, rows: DesignRows) -> DesignRows:
        """Fitted rows as they are in the plain regression that the first draw makes of them."""

    def log_likelihood(self, rows: DesignRows) -> FloatArray:
        means, ratios = self.conditional(rows)
        variances = ratios * self.variance
        return -(np.log(2 * np.pi * variances) + (rows.matrix[:, -1:] - means) ** 2 / variances) / 2

    def joint(self) -> "ErrorSample":
        """The same draws, with log likelihoods that add up to that of all the rows."""
        return self


class Structure(ABC):
    """The errors have covariance sigma2 V(h). Values of h have shape (point, dimension), and any size or sign."""

    residual_note: str
    allows_for: tuple[str, ...] = ()
    """Beyond what any posterior does. See `Posterior.allows_for`."""
    parameters: tuple[Parameter, ...]
    shear: FloatArray
    """How much each coordinate of h adds to the log variance of an average row."""
    kept: Cells | None
    """Of the columns of [1 X y] less the summary's shift, if the summary holds them."""
    why_no_update: str | None

    @abstractmethod
    def read_cells(self, access: RowAccess) -> Cells:
        """From the rows, where none are `kept`."""

    @abstractmethod
    def whitened(self, cells: Cells, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The whitened rows, of shape (point, row, column), and log det V."""

    @abstractmethod
    def candidates(self, cells: Cells, rank: int) -> FloatArray:
        """Values of h that pass near every mode, in order. The first `rank` columns of the cells span X."""

    @abstractmethod
    def log_prior(self, h: FloatArray) -> FloatArray:
        """The density of each coordinate, with its constant. They are independent."""

    @abstractmethod
    def values(self, h: FloatArray) -> FloatArray:
        """The parameters. If there is only one, it is a rising function of h, which may then have any shape."""

    @abstractmethod
    def coordinates(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each parameter alone: the value with the prior of a coordinate that it stands for, and the slope."""

    @abstractmethod
    def sample(self, plain: Sample) -> ErrorSample: ...

    @abstractmethod
    def priors_in_words(self) -> list[tuple[str, str]]: ...

    @abstractmethod
    def in_words(self) -> tuple[str, list[str]]:
        """A label for the summary, and lines that say what the parameters mean."""

    def remarks(self) -> Iterator[Finding]:
        yield from ()

    def scorer(self, plain: Scorer, joint: ErrorSample) -> Scorer:
        return plain

    def in_context(self, source: RowSource) -> RowSource:
        return source

    def placer(self, own: bool) -> Callable[[DesignRows], DesignRows] | None:
        return None


@dataclass(frozen=True)
class ErrorPredictor:
    sample: ErrorSample
    drawn: DrawnPredictor
    unit_root: bool = False
    """If so, only a forecast from a last residual has an SD."""

    @property
    def values_per_row(self) -> int:
        return 4 * self.drawn.values_per_row

    @property
    def draws(self) -> int:
        return self.drawn.draws

    def __call__(self, rows: DesignRows, /) -> Forecast:
        means, ratios = self.sample.predictive(rows)
        mean = means.mean(axis=1)
        forecast = self.drawn.forecast(mean, (means - mean[:, None]) / self.drawn.unit, 1.0, np.sqrt(ratios))
        sd = np.sqrt(means.var(axis=1) + ratios @ self.sample.variance / self.draws)
        if self.unit_root:
            sd[rows.side["last"][:, -1] == 0 if "last" in rows.side else slice(None)] = np.nan
        return forecast._replace(sd=sd)

    def log_density(self, rows: DesignRows, response: FloatArray) -> FloatArray:
        means, ratios = self.sample.predictive(rows)
        return log_mixture(response[:, None] - means, ratios * self.sample.variance, self.drawn.shares)


@dataclass(frozen=True, kw_only=True)
class WhitenedFitted(Fitted):
    """Fitted values are x'beta. Residuals and leverages are those of the whitened rows, so they should look plain."""

    typical: ErrorSample

    def variances(self, rows: DesignRows) -> tuple[FloatArray, float]:
        return self.variance * self.typical.predictive(rows)[1][:, 0], 0.0

    def __call__(self, rows: DesignRows) -> Columns:
        fitted = rows.matrix[:, :-1] @ self.loadings[0] + (0.0 if rows.offset is None else rows.offset)
        whitened = super().__call__(replace(self.typical.whitened(rows), offset=None))
        return whitened | {"observed": rows.response, "fitted": fitted}

    def plain(self, rows: DesignRows, fitted: FloatArray) -> tuple[DesignRows, FloatArray]:
        whitened = self.typical.whitened(rows)
        return whitened, whitened.matrix @ np.append(-self.loadings[0], 1.0)
