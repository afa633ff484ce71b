"""The collapsed Gibbs sampler, for large crossed groupings, many correlations and Student-t errors, at O(N) a sweep."""

from collections.abc import Callable, Iterator

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.progress import Progress
from linbayes.likelihoods.student import StudentT
from linbayes.samplers.protocol import Chain, Sampler
from linbayes.solvers.groups.chains import sweeps
from linbayes.solvers.groups.chains.jumps import jumps_for
from linbayes.solvers.groups.chains.kept import Keeper
from linbayes.solvers.groups.chains.layout import Layout, Rows

_BETWEEN_JUMPS, _BETWEEN_JUMPS_IN_BURN_IN = 20, 2
_FIRST_NUS = 4.0, 30.0, 2.0, 10.0


class CollapsedGibbs(Sampler):
    """Each chain starts in the next of the layout's regions. It hands its effects to a new `keeper`."""

    name = "gibbs"

    def __init__(
        self,
        layout: Layout,
        rows: Rows,
        given: tuple[FloatArray, float],
        keeper: Callable[[], Keeper],
        progress: Progress,
    ) -> None:
        self.layout, self.names, self._given, self._keeper = layout, layout.names, given, keeper
        self._regions, self._response = layout.regions(rows), rows.xy[-1]
        self.jumps = list(jumps_for(layout, self._regions))
        self.keepers: list[Keeper] = []
        errors = layout.model.fixed.likelihood
        student = errors if isinstance(errors, StudentT) else None
        self._nu = student.df if student else np.inf
        ends, powers = np.arange(1, len(layout.priors) + 1), np.zeros((len(layout.priors), 2))
        for term, span in layout.spans.items():
            if term.eta:
                width, ends[span] = len(term.columns), span.stop
                powers[span] = [
                    (term.eta + (width - 1) / 2, 2 * (term.eta + width - 1 - k)) for k in range(width)
                ]
        steps, twins, parents = map(np.array, zip(*_steps(layout), strict=True))
        self.inputs = sweeps.Inputs(
            columns=np.ascontiguousarray(np.vstack([rows.z, rows.xy[:-1]])),
            codes=np.array([rows.codes[level.name] for level in layout.levels], np.uint32),
            counts=rows.counts,
            observations=float(layout.observations),
            prior_products=layout.prior_rows.T @ layout.prior_rows,
            steps=steps,
            twins=twins,
            parents=parents,
            ends=ends,
            priors=np.hstack([layout.priors, powers]),
            draws_sigma=not layout.known,
            has_weights=bool(student),
            nu_prior=np.array(student.shape_and_rate if student and not student.df else (), float),
        )
        widths, columns = steps[:, 2], steps[:, 2] + layout.size
        a_row = 5e-10 * columns.sum() + bool(student) * (
            6e-8 + 1e-9 * widths @ columns + 1e-10 * layout.size**2
        )
        groups = 3e-10 * (widths * steps[:, 3]) @ (40 + columns**2)
        self.seconds_per_iteration = float(1e-6 * (widths**2).sum() + a_row * len(rows.counts) + groups)
        self.burn_in = 500 if self.seconds_per_iteration < 1e-4 else 100
        self.sweep = compiled(sweeps.sweep, tight=True)
        state, rng = self._state(self._regions[0], 1.0), np.random.default_rng(0)
        await_compiling(lambda: self.sweep(self.inputs, state, np.empty((0, 0)), rng), progress)

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        (sds, nu), region = self._given, self._regions[index % len(self._regions)]
        spread = np.exp(rng.normal(0, 0.5, len(region)))
        spread[-1] **= self.inputs.draws_sigma
        root = region * spread
        nu = self._nu or (_FIRST_NUS[index % len(_FIRST_NUS)] if np.isnan(nu) else nu)
        self.keepers.append(self._keeper())
        state = self._state(root * np.nan_to_num(sds / np.linalg.norm(root, axis=1), nan=1.0)[:, None], nu)
        return _GibbsChain(self, state, self.keepers[-1], rng)

    def _state(self, root: FloatArray, nu: float) -> sweeps.State:
        size, count = self.layout.size, len(root) - 1
        width, groups = self.inputs.steps[:, 2:4].max(axis=0)
        return sweeps.State(
            coefficients=np.zeros(size),
            root=root,
            nu=np.array([nu], float),
            standardized=np.zeros((count, groups)),
            residuals=self._response.copy(),
            weights=self.inputs.counts.copy(),
            products=np.zeros((count, width + size, groups)),
            gram=np.zeros((size + 1, size + 1)),
            shifts=np.zeros((width, count)),
            curvature=np.zeros((width, width + size + 1, groups)),
            block=np.zeros((width, width + size + 1, groups)),
            dense=np.zeros((size, size + 1, 1)),
            changes=np.zeros((width, groups)),
        )


def _steps(layout: Layout) -> Iterator[tuple[list[int], IntArray, IntArray]]:
    """A step for each level, and one more for each level within it that has some of the same columns."""
    count, most = len(layout.priors), max(level.size for level in layout.levels)
    for number, level in enumerate(layout.levels):
        step = [number, level.span.start, level.width, level.size]
        yield [*step, 0], np.full(count, -1), np.zeros(most, np.intp)
        for inner in layout.levels:
            parents = layout.model.sums.parents[inner.name].get(level.name)
            effects = {column: effect for effect, column in enumerate(inner.columns, inner.span.start)}
            if parents is not None and effects.keys() & level.columns:
                twins = np.full(count, -1)
                twins[: level.width] = [effects.pop(column, -1) for column in level.columns]
                yield [*step, inner.size], twins, np.resize(parents, most)


class _GibbsChain(Chain):
    def __init__(
        self, sampler: CollapsedGibbs, state: sweeps.State, keeper: Keeper, rng: np.random.Generator
    ) -> None:
        self._sampler, self._state, self._keeper, self._rng = sampler, state, keeper, rng
        self._chooser, self._done = rng.spawn(1)[0], 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, layout, state = self._sampler, self._sampler.layout, self._state
        path, kept = np.empty((iterations, layout.size + state.root.size + 1)), np.arange(iterations)[keep]
        self._keeper.thin(self._done + keep.start, keep.step)
        chosen, done, effects = self._chooser.random(len(kept)) < self._keeper.rate, 0, []
        wanted, gap = set(kept[chosen].tolist()), _BETWEEN_JUMPS if len(kept) else _BETWEEN_JUMPS_IN_BURN_IN
        tries = range(0, iterations if sampler.jumps else 0, gap)
        for last in sorted({*wanted, *tries}):
            sampler.sweep(sampler.inputs, state, path[done : last + 1], self._rng)
            done = last + 1
            if last in wanted:
                values = state.root[:-1, :-1] @ state.standardized
                effects.append(
                    self._keeper.reduced({e.name: values[e.span, : e.size] for e in layout.levels})
                )
            for jump in sampler.jumps if last in tries else ():
                jump.attempt(sampler.inputs, state, self._rng)
        sampler.sweep(sampler.inputs, state, path[done:], self._rng)
        values = path[keep].T
        roots = values[layout.size : -1].reshape(*state.root.shape, -1)
        draws = layout.parameters(
            values[: layout.size], roots, *[values[-1]] * bool(len(sampler.inputs.nu_prior))
        )
        self._keeper.keep(self._done + kept[chosen], draws[:, chosen], effects)
        self._done += iterations
        return draws
