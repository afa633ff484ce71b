"""Robust and clustered intervals beside absorbed effects.

Without weights, a factor that is nested in the clusters changes nothing in CR2 once it is swept out (Pustejovsky
and Tipton 2018). Any other takes part through its dummies, as further columns of Z, while that can be afforded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import DesignRows
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.model import Model
from linbayes.posterior.predictive import Forecast, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.single_model import ModelPosterior
from linbayes.rows.access import RowAccess
from linbayes.solvers.absorbed.effects import Effects
from linbayes.solvers.absorbed.equations import NormalEquations
from linbayes.solvers.absorbed.posterior import AbsorbedPosterior
from linbayes.solvers.absorbed.solver import AbsorbedSolver, swept_model
from linbayes.solvers.robust.calibration import calibrated
from linbayes.solvers.robust.posterior import RobustPosterior
from linbayes.solvers.robust.residuals import Residualizer
from linbayes.solvers.robust.sandwich import MANY_CLUSTERS, Sandwich
from linbayes.solvers.robust.solver import RobustSolver
from linbayes.tables.batch import Batch

# Limits on the dummies: their number times that of the slopes, and their square times the rows. Among many
# clusters each holds so little of a level that they are worth much less.
_SIDE, _WORK, _WORK_AMONG_MANY, _TABLE_VALUES = 2000, 1e10, 1e8, 2e7
# Past so many rows, the stand-in is calibrated only if the smaller factors use this share of what the largest leaves.
_ALWAYS_CALIBRATED, _SPARSE = 500_000, 0.02


@dataclass(frozen=True)
class MeanWithEffects:
    """The mean alone, since the absorbed effects have no robust intervals."""

    effects: Effects
    slopes: FloatArray
    columns: IntArray
    draws, values_per_row = None, 64

    def __call__(self, rows: DesignRows, /) -> Forecast:
        effects, columns = self.effects.on_columns(rows), self.columns
        mean = effects[:, -1] + (rows.matrix[:, columns] - effects[:, columns]) @ self.slopes
        return Forecast(*np.full((7, len(mean)), np.nan))._replace(mean=mean, median=mean)


class RobustAbsorbedPosterior(RobustPosterior):
    plain: AbsorbedPosterior

    @property
    def withheld(self) -> dict[str, str]:
        reason = "absorbed effects have no robust or clustered intervals"
        return super().withheld | {
            "groups": f"{reason}. Fit without those to see them",
            "new_observations": f"{reason}, so neither has the mean",
        }

    def predictor(self, level: float, median: bool = False) -> Predictor:
        slopes = self.solution.centres(np.eye(len(self.model.names)))
        return MeanWithEffects(self.plain.effects, slopes, self.model.matrix_columns)


class RobustAbsorbedSolver(RobustSolver, AbsorbedSolver):
    name, plain, posterior_type = "robust absorbed", AbsorbedSolver(), RobustAbsorbedPosterior

    def model(self, problem: Problem, state: Mapping[str, Any] | None = None) -> Model:
        return swept_model(problem, state)

    def with_effects(
        self, residualizer: Residualizer, plain: ModelPosterior, access: RowAccess
    ) -> Residualizer:
        assert isinstance(plain, AbsorbedPosterior)
        effects, data, groupings, way = (
            plain.effects,
            plain.data,
            plain.design.groupings,
            residualizer.clusters,
        )
        names, levels = effects.names, [len(table) for table in effects.tables]
        many = (max(groupings[name].size for name in way) if way else data.rows) > MANY_CLUSTERS
        work = (_WORK_AMONG_MANY if many else _WORK) / data.rows
        most = min(max(_SIDE / len(plain.model.names), _SIDE / 5), work**0.5, _TABLE_VALUES / max(levels))
        weighted, crossing = bool(plain.request.weights), sorted(range(len(names)), key=levels.__getitem__)
        as_precisions = weighted and 2 * sum(levels) > most
        if way and (as_precisions or not weighted):
            crossing = [k for k in crossing if not all(_is_nested(names[k], name, access) for name in way)]
        count = int(np.sum(np.cumsum([levels[k] for k in crossing]) <= most))
        controls, crossing = crossing[:count], crossing[count:]

        # The effects hold the columns' means, which would cost a Unix time its digits.
        centre, loadings, first = data.factor.means, residualizer.loadings, effects.equations.first
        tables = [
            (table - centre if k == first else table) @ loadings for k, table in enumerate(effects.tables)
        ]
        if controls:
            more = _swept_dummies(effects.equations, controls)
            tables = [
                np.hstack([t[:, :-1], m * residualizer.mean_weight**0.5, t[:, -1:]])
                for t, m in zip(tables, more, strict=True)
            ]
            loadings = np.insert(loadings, [-1] * more[0].shape[1], 0.0, axis=1)
        return replace(
            residualizer,
            centre=centre,
            loadings=loadings,
            effects=dict(zip(names, tables, strict=True)),
            crossing={names[k]: 1 / effects.weights[k] for k in crossing},
            as_precisions=as_precisions,
            controls=[names[k] for k in controls],
            kept_share=float(np.prod([1 - levels[k] / data.observations for k in crossing])),
        )

    def sandwich(
        self, residualizer: Residualizer, basis: FloatArray, plain: ModelPosterior, access: RowAccess
    ) -> Sandwich:
        assert isinstance(plain, AbsorbedPosterior)
        found = super().sandwich(residualizer, basis, plain, access)
        data, names = plain.data, plain.effects.names
        if not residualizer.crossing:
            return found
        large = [k for k, name in enumerate(names) if name not in residualizer.controls]
        *smaller, largest = sorted(len(data.sizes[k]) for k in large)
        is_sparse = sum(smaller) > _SPARSE * (data.observations - largest)
        if smaller and (is_sparse or data.rows <= _ALWAYS_CALIBRATED):
            found = calibrated(
                found, residualizer, [names[k] for k in large], data.equations.among(large), access
            )
        # What rests on one cluster has about one degree of freedom, so most fits are spared this pass.
        if found.degrees(np.hstack([found.probes, np.eye(len(basis))])).min() < 2:
            found = replace(
                found, blind=found.blind + self._blind_columns(residualizer, basis, plain, access)
            )
        return found

    def _blind_columns(
        self, residualizer: Residualizer, basis: FloatArray, plain: AbsorbedPosterior, access: RowAccess
    ) -> FloatArray:
        """The `blind` of the columns without the effects, since sweeping spreads one cluster's column over others."""
        factor, columns = plain.data.factor, np.append(0, plain.model.matrix_columns)
        centre = np.append(0.0, factor.means[1:])
        own = inverse_triangle(triangle(factor.about(centre)[:, columns])) * residualizer.mean_weight**0.5
        loadings = np.zeros((len(centre), len(columns) + 1))
        loadings[columns, :-1] = own
        unswept = Residualizer(
            centre, loadings, residualizer.mean_weight, residualizer.clusters, as_precisions=True
        )
        to_swept = np.linalg.solve(basis, own[1:])
        return to_swept @ super().sandwich(unswept, own, plain, access).blind @ to_swept.T


def _is_nested(factor: str, cluster: str, access: RowAccess) -> bool:
    """Whether each level of the factor lies within one cluster."""
    levels, clusters = (access.source.design.groupings[name].size for name in (factor, cluster))
    if factor == cluster or levels < clusters:
        return factor == cluster
    owners = np.full(levels, -1)
    for inner, outer in access.source.map(partial(_codes, (factor, cluster)), access.scan):
        new = owners[inner] < 0
        owners[inner[new]] = outer[new]
        if (owners[inner] != outer).any():
            return False
    return True


def _codes(names: Sequence[str], batch: Batch, rows: DesignRows) -> list[IntArray]:
    return [rows.side[name] for name in names]


def _swept_dummies(equations: NormalEquations, controls: Sequence[int]) -> list[FloatArray]:
    """A table for each factor. Their rows add up to an orthonormal basis of what the others leave of the controls."""
    factors = range(len(equations.weights))
    crosses = [
        sparse.hstack([sparse.csr_array(equations.cross(j, k)) for k in controls]).toarray() for j in factors
    ]
    products, others = np.vstack([crosses[k] for k in controls]), [k for k in factors if k not in controls]
    squares, tables = products.diagonal().copy(), {}
    if others:
        found = equations.among(others).solve([crosses[k] for k in others], squares)
        tables = dict(zip(others, found, strict=True))
        products -= sum(crosses[k].T @ tables[k] for k in others)
    values, vectors = np.linalg.eigh(products / np.sqrt(np.outer(squares, squares)))
    basis = vectors[:, values > 1e-9] / np.sqrt(np.outer(squares, values[values > 1e-9]))
    own = dict(zip(controls, np.split(-basis, np.cumsum([len(crosses[k]) for k in controls])), strict=False))
    return [own[k] if k in own else tables[k] @ basis for k in factors]
