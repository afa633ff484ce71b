"""The groups' effects for results: joint draws of some groupings, and normal distributions for the others."""

from collections.abc import Iterator

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.solvers.groups.chains import stacks
from linbayes.solvers.groups.chains.kept import Kept
from linbayes.solvers.groups.chains.layout import Layout, Level
from linbayes.solvers.groups.effects import Effects, Loads


class ChainEffects(Effects):
    """A grouping that `kept` lacks is the innermost, whose groups are worked out from their blocks when asked for."""

    def __init__(self, layout: Layout, parameters: FloatArray, kept: Kept, seed: int) -> None:
        self.places, self._layout, self._kept, self._seed = kept.places, layout, kept, seed
        whitened, self._roots = layout.states(parameters[:, kept.places])
        self._contrast = layout.whiten @ np.vstack([-whitened, np.ones(len(kept.places))])
        if layout.nest[0].name not in {*kept.draws, *kept.moments}:
            self._z, self._xy, _ = layout.inner_blocks()

    def conditional(self, loads: Loads) -> tuple[FloatArray, FloatArray]:
        means, variances = np.zeros((2, len(next(iter(loads.values()))[0]), len(self.places)))
        for _, _, mean, spread in self._parts(loads):
            means += mean
            variances += (spread**2).sum(axis=0)
        return means, variances

    def drawn(self, loads: Loads) -> FloatArray:
        total = np.zeros((len(next(iter(loads.values()))[0]), len(self.places)))
        for level, codes, mean, spread in self._parts(loads):
            total += mean
            if len(spread):
                groups, rows = np.unique(codes, return_inverse=True)
                streams = (np.random.default_rng([self._seed, level.span.start, g]) for g in groups.tolist())
                normals = np.stack(
                    [rng.standard_normal((level.width, len(self.places))) for rng in streams], axis=1
                )
                total += (spread * normals[:, rows]).sum(axis=0)
        return total

    def _parts(self, loads: Loads) -> Iterator[tuple[Level, IntArray, FloatArray, FloatArray]]:
        """For each level: the rows' groups, their sums' means, and what each standard normal of the group adds."""
        for level in self._layout.levels:
            terms = [term for term in self._layout.spans if term.grouping == level.name and term.key in loads]
            codes = np.max([loads[term.key][0] for term in terms], axis=0) if terms else np.zeros(0, np.intp)
            if not (codes >= 0).any():
                continue
            z = np.zeros((len(self._roots), len(codes)))
            for term in terms:
                z[self._layout.spans[term]] = np.where(loads[term.key][0] >= 0, loads[term.key][1].T, 0.0)
            groups, rows = np.unique(codes.clip(0), return_inverse=True)
            sums = np.einsum(
                "ar,abrd->brd", self._layout.centred(z)[level.span], self._moments(level, groups)[:, :, rows]
            )
            yield level, groups[rows], sums[0], sums[1:]

    def _moments(self, level: Level, groups: IntArray) -> FloatArray:
        """The mean and then any root of the covariance, with shape (effect, column, group, draw)."""
        kept, layout = self._kept, self._layout
        if level.name in kept.draws:
            return kept.draws[level.name][:, None, groups]
        if level.name in kept.moments:
            return kept.moments[level.name][:, :, groups, None]
        z, sigma = self._z[:, groups].transpose(2, 0, 1)[..., None], self._roots[-1, -1]
        residuals = (self._xy[groups] @ self._contrast).swapaxes(0, 1)[:, None]
        for outer in layout.nest[1:]:
            parents = layout.model.sums.parents[level.name][outer.name][groups]
            residuals -= stacks.product(z[:, outer.span], self._moments(outer, parents))
        root = self._roots[level.span, level.span, None]
        return np.hstack(stacks.conditional_effects(z[:, level.span] / sigma, residuals / sigma, root))
