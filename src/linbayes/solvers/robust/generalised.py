"""A sandwich around the estimate of a model with a random intercept (Liang and Zeger 1986)."""

from dataclasses import dataclass, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.posterior.single_model import ModelPosterior
from linbayes.rows.access import RowAccess
from linbayes.solvers.groups.sums import GroupBlocks
from linbayes.solvers.robust.estimate import RobustEstimate
from linbayes.solvers.robust.residuals import Residualizer
from linbayes.solvers.robust.solver import RobustSolver


@dataclass
class GeneralisedSolver(RobustSolver):
    """Generalised least squares takes from each row a share of its group's mean. The result is saved as any other."""

    grouping: str
    blocks: GroupBlocks
    ratio: float
    """The variance of the groups' effects over that of the errors."""

    def _estimate(self, plain: ModelPosterior, access: RowAccess) -> RobustEstimate:
        """Clusters that lie within the groups add nothing, and the groups' means have mixed their rows."""
        estimate = super()._estimate(plain, access)
        ways, own = estimate.sandwiches, plain.design.clusters.index(self.grouping)
        is_finer = len(ways) > 1 and ways[1 - own].clusters == ways[2].clusters
        return replace(estimate, sandwiches=(ways[own],) * 3) if is_finer else estimate

    def least_squares(self, plain: ModelPosterior) -> tuple[FloatArray, FloatArray, Residualizer]:
        coefficients, basis, pooled = super().least_squares(plain)
        within, roots, sums = self.blocks.within, self.blocks.top[0, 0, :, None], self.blocks.top[0, 1:].T
        means = (sums / roots + within.shift - pooled.centre) @ pooled.loadings
        kept = 1 / np.sqrt(1 + self.ratio * roots**2)
        rows = np.vstack([within.about(pooled.centre) @ pooled.loadings, kept * roots * means])
        r = triangle(rows / np.sqrt(pooled.mean_weight))
        r[-1, -1] = 1.0
        step = inverse_triangle(r)  # From the pooled [Z e] to the generalised.
        residualizer = replace(
            pooled,
            loadings=pooled.loadings @ step,
            effects={self.grouping: (1 - kept) * means @ step},
            as_precisions=bool(plain.request.weights),
        )
        return coefficients - basis @ step[:-1, -1], basis @ step[:-1, :-1], residualizer
