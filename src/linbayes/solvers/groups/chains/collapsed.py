"""Normal errors with every effect and coefficient integrated out, for many values of the variances at once.

This is the blocked Cholesky factor of Bates, Alday and Kokandakar (2025) in square-root form. Each group of the
nested levels has a small block, whose rows are whitened by their own covariance and handed to the group around it. No
sum is taken from another, so large effects cost few digits. Any other levels join X as dense columns.
"""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.solvers.groups.chains import stacks
from linbayes.solvers.groups.chains.layout import Layout, Level, Rows

_VALUES_AT_ONCE = 200_000


def seconds_per_value(layout: Layout) -> float:
    """A rough cost of the likelihood at one root."""
    width = (
        layout.size + 1 + sum(level.size * level.width for level in layout.levels if level not in layout.nest)
    )
    rows = sum(level.size * level.width for level in layout.nest)
    return 1e-6 + rows * width * (3e-9 * len(layout.nest) + 3e-11 * width) + 3e-10 * width**3


class Collapsed:
    """Roots have shape (row, column, value). Within, everything is in units of sigma."""

    def __init__(self, layout: Layout, rows: Rows) -> None:
        self.layout, nest = layout, layout.nest
        self._dense: dict[Level, slice] = {}
        self._count = 0
        parts = [rows.z[level.span] for level in nest]
        for level in (level for level in layout.levels if level not in nest):
            self._dense[level] = slice(self._count, self._count + level.size * level.width)
            self._count = self._dense[level].stop
            parts += [
                z * (rows.codes[level.name] == np.arange(level.size)[:, None]) for z in rows.z[level.span]
            ]
        columns, self._blocks, self._orders = np.vstack([*parts, rows.xy]), [], []
        # Each row that is handed outwards is known by one of the given rows of its group.
        places, handed = np.arange(columns.shape[1]), np.zeros(0, np.intp)
        for level in nest:
            codes = rows.codes[level.name]
            order = np.argsort(codes[places], kind="stable")
            columns, places, sizes = columns.take(order, axis=1), places[order], np.bincount(codes)
            self._blocks.append(stacks.sweep_groups(columns, level.width, sizes)[:, :, None])
            own, columns = np.tile(places[np.cumsum(sizes) - 1], level.width), columns[level.width :]
            both = np.append(handed, own)
            order = np.argsort(codes[both], kind="stable")
            self._orders.append((order, np.bincount(codes[both])))
            handed = np.append(both[order], own) if len(handed) else own
        prior = np.pad(layout.prior_rows, ((0, 0), (self._count, 0)))
        self._within, self._prior = columns @ columns.T, prior.T @ prior
        self.batch = max(1, _VALUES_AT_ONCE // (len(columns) * (len(handed) + len(columns))))
        """How many roots to take at once."""

    def likelihood(self, roots: FloatArray) -> tuple[FloatArray, FloatArray]:
        """log p(y | root) less a constant, and the factor from which `coefficients` draws."""
        value, lower, _ = self._factor(roots)
        return value, lower[self._count :, self._count :]

    def coefficients(self, lower: FloatArray, roots: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One draw of the whitened coefficients given each root."""
        noise = roots[-1, -1] * rng.standard_normal(lower[-1].shape)
        return stacks.solve_transposed(lower[:-1], (lower[-1] + noise)[:, None])[:, 0]

    def effects(
        self, whitened: FloatArray, roots: FloatArray, rng: np.random.Generator
    ) -> dict[str, FloatArray]:
        """One joint draw given each value of the parameters: by grouping, of shape (effect, draw, group)."""
        layout, count, sigma, drawn = self.layout, self._count, roots[-1, -1], {}
        _, lower, blocks = self._factor(roots)
        contrast = np.vstack([-whitened, np.ones(len(sigma))])
        mean = np.einsum("ckd,cd->kd", lower[count:, :count], contrast)
        noise = sigma * rng.standard_normal(mean.shape)
        dense = stacks.solve_transposed(lower[:count, :count], (mean + noise)[:, None])[:, 0]
        dense = np.einsum("dij,jd->id", self._scaling(roots)[:, :count, :count], dense)
        for level, span in self._dense.items():
            drawn[level.name] = dense[span].reshape(level.width, level.size, -1).swapaxes(1, 2)
        contrast = np.vstack([-dense, contrast])[:, :, None]
        for place, level in reversed(list(enumerate(layout.nest))):
            parents, block = layout.model.sums.parents[level.name], blocks[place] / sigma[:, None]
            outer = [-drawn[each.name][:, :, parents[each.name]] for each in layout.nest[place + 1 :]]
            known = np.vstack([*outer, contrast.repeat(level.size, axis=2)])[:, None]
            residuals, root = (
                stacks.product(block[:, level.width :], known),
                roots[level.span, level.span, :, None],
            )
            mean, spread = stacks.conditional_effects(block[:, : level.width], residuals, root)
            drawn[level.name] = (mean + stacks.product(spread, rng.standard_normal(mean.shape)))[:, 0]
        return drawn

    def _factor(self, roots: FloatArray) -> tuple[FloatArray, FloatArray, list[FloatArray]]:
        """The log likelihood, the factor of the dense columns with y as a last row, and each nested level's blocks."""
        layout, sigma, blocks = self.layout, roots[-1, -1], []
        value = (layout.size - layout.observations) * np.log(sigma)
        handed: list[FloatArray] = []
        for level, block, (order, sizes) in zip(layout.nest, self._blocks, self._orders, strict=True):
            if handed:
                own = np.broadcast_to(block, (*block.shape[:2], len(sigma), level.size))
                columns = np.concatenate([*handed, *own], axis=-1).take(order, axis=-1)
                block, handed = stacks.sweep_groups(columns, level.width, sizes), [columns[level.width :]]
            root = (roots[level.span, level.span] / sigma)[..., None]
            lower = stacks.root_beyond_identity(stacks.product(block[:, : level.width], root))
            value -= stacks.log_determinant(lower).sum(axis=-1)
            handed += list(stacks.solve_lower(lower, block[:, level.width :]))
            blocks.append(block)
        products = self._within + sigma[:, None, None] ** 2 * self._prior
        for columns in handed:
            products += columns.transpose(1, 0, 2) @ columns.transpose(1, 2, 0)
        if self._count:
            scaling = self._scaling(roots)
            products = scaling.swapaxes(1, 2) @ products @ scaling
            products[:, range(self._count), range(self._count)] += 1.0
        lower = stacks.cholesky(np.ascontiguousarray(products[:, :, :-1].transpose(1, 2, 0)))
        squares = products[:, -1, -1] - (lower[-1] ** 2).sum(axis=0)
        return value - stacks.log_determinant(lower) - abs(squares) / (2 * sigma**2), lower, blocks

    def _scaling(self, roots: FloatArray) -> FloatArray:
        """For each root, the matrix that takes standardized dense effects to the effects, and leaves [X y] alone."""
        scaling = np.tile(np.eye(len(self._within)), (roots.shape[2], 1, 1))
        for level, span in self._dense.items():
            places = np.arange(span.start, span.stop).reshape(level.width, level.size)
            relative = roots[level.span, level.span] / roots[-1, -1]
            scaling[:, places[:, None], places] = relative.transpose(2, 0, 1)[..., None]
        return scaling
