"""A Metropolis move between the two modes that a slope on a column far from 0, such as the year, can have.

They arise only if the priors are on the intercepts at 0. In one the slopes vary, and their correlation with those
intercepts is all but perfect. In the other, which the LKJ prior favours, they hardly vary. A linear map takes a root in
one to a root in the other, and the term's effects are integrated out to judge it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.solvers.groups.chains import stacks, sweeps
from linbayes.solvers.groups.chains.layout import Layout

# Where a term's columns keep more than this share of their length beside each other, the modes are one.
_NEARLY_COLLINEAR = 0.2


@dataclass(frozen=True)
class Jump:
    level: int
    span: slice
    maps: tuple[FloatArray, FloatArray]
    """Lower triangles, each the inverse of the other."""

    def attempt(self, inputs: sweeps.Inputs, state: sweeps.State, rng: np.random.Generator) -> None:
        z, codes, priors = inputs.columns[self.span], inputs.codes[self.level], inputs.priors[self.span]
        old, standardized = state.root[self.span, self.span], state.standardized[self.span]
        response = state.residuals + (z * (old @ standardized)[:, codes]).sum(axis=0)
        weights, width = state.weights / state.root[-1, -1] ** 2, len(z)

        # The powers of the diagonal in the Jacobian of a map, beyond those in the Jacobian of a stretch.
        excess = 2 * np.arange(width) + 1 - width

        def weigh(root: FloatArray) -> tuple[float, FloatArray]:
            columns = np.vstack([root.T @ z, response])
            sums = np.array([[np.bincount(codes, weights * a * b) for b in columns[:-1]] for a in columns])
            lower = stacks.cholesky(sums + np.eye(width + 1, width)[:, :, None])
            variances = (root**2).sum(axis=1)
            prior = sum(map(sweeps.log_prior, priors, variances)) - priors[:, 6] @ np.log(variances)
            prior += (priors[:, 7] + excess) @ np.log(np.diagonal(root))
            return prior + (lower[-1] ** 2).sum() / 2 - stacks.log_determinant(lower).sum(), lower

        stretch = rng.standard_normal(width)
        new = self.maps[rng.integers(2)] @ old * np.exp(stretch)
        with np.errstate(all="ignore"):
            value, lower = weigh(new)
        if value - excess @ stretch + rng.standard_exponential() > weigh(old)[0]:
            drawn = stacks.solve_transposed(lower[:-1], rng.normal(lower[-1])[:, None])[:, 0]
            old[:], standardized[:, : drawn.shape[1]] = new, drawn
            state.residuals[:] = response - (z * (new @ drawn)[:, codes]).sum(axis=0)


def jumps_for(layout: Layout, regions: FloatArray) -> Iterator[Jump]:
    """One for each term that needs it, between the first region and roots of the same size with no correlation."""
    for term, span in layout.spans.items():
        root, plain = regions[0, span, span], np.diagonal(regions[1, span, span])
        if (np.diagonal(root) / np.linalg.norm(root, axis=1)).min() < _NEARLY_COLLINEAR:
            forward = root / plain * plain[-1] / root[-1, -1]
            level = [level.name for level in layout.levels].index(term.grouping)
            yield Jump(level, span, (forward, np.tril(np.linalg.inv(forward))))
