"""All that a model with normal errors needs to know about the rows. Summaries of batches merge."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import TriangularFactor, fold_rows
from linbayes.linalg.moments import Moments


@dataclass(frozen=True)
class DataSummary:
    """`observations` is the sum of the counts, and `log_weights` the sum of log(weight) over them."""

    factor: TriangularFactor
    rows: int
    observations: float
    log_weights: float = 0.0
    unweighted: Moments | None = None
    """Kept only with weights, where the factor holds weighted moments."""

    @classmethod
    def of(
        cls, matrix: FloatArray, weights: FloatArray | None = None, counts: FloatArray | None = None
    ) -> "DataSummary":
        """Summarise one or more rows of [1 X y], in Fortran order. The matrix is overwritten."""
        rows = len(matrix)
        observations = float(rows if counts is None else counts.sum())
        if weights is None:
            return cls(fold_rows(matrix, counts), rows, observations)
        unweighted = Moments.of(matrix, counts)
        copies = 1.0 if counts is None else counts
        log_weights = float(np.sum(copies * np.log(weights)))
        return cls(fold_rows(matrix, weights * copies), rows, observations, log_weights, unweighted)

    def merge(self, other: "DataSummary") -> "DataSummary":
        """The summary of the rows of both."""
        return DataSummary(
            self.factor.merge(other.factor),
            self.rows + other.rows,
            self.observations + other.observations,
            self.log_weights + other.log_weights,
            self.unweighted and self.unweighted.merge(other.moments),
        )

    @property
    def moments(self) -> Moments:
        """The plain moments of the columns of [1 X y]: counts apply, weights do not."""
        return self.unweighted or Moments(self.observations, self.factor.means, self.factor.centred_norms**2)

    @property
    def response_sd(self) -> float:
        """The response's SD in a row of weight 1, which makes it comparable with sigma."""
        return float(self.factor.centred_norms[-1] / np.sqrt(max(self.observations - 1, 1)))
