"""The exact posterior where the covariance has one hyperparameter, by quadrature over that and log(sigma2)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.quantiles import QUANTILES
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed, printable
from linbayes.design.design import DesignRows
from linbayes.model.model import Model
from linbayes.model.rescaling import with_scale
from linbayes.posterior.chains import PriorCheck
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import SIMULATED, DrawnPredictor, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.rows.access import RowAccess
from linbayes.solvers.covariance.posterior import CovariancePosterior, structure_of
from linbayes.solvers.covariance.structure import ErrorPredictor, ErrorSample, Structure
from linbayes.solvers.covariance.whitening import FactorTable, Sheared, Whitening, in_basis, whitening_of
from linbayes.solvers.groups.exact import NodeLeftOut
from linbayes.solvers.groups.integrated import LatticePosterior
from linbayes.solvers.groups.lattice import Lattice
from linbayes.solvers.normal.quadrature import Quadrature
from linbayes.solvers.normal.variance import VarianceMarginal

# A density of rho at 1 below this log share of the peak's adds nothing to any SD that floats can hold.
_NEGLIGIBLE = -9.0
_MOST_FOR_EXACT_SCORES = 100_000


class ExactPosterior(CovariancePosterior, LatticePosterior):
    def __init__(self, solver: str, problem: Problem, whitening: Whitening) -> None:
        super().__init__(solver, problem, whitening.model)
        self.whitening, self.solution = whitening, Sheared(self.model, whitening)
        self.prior_check = PriorCheck()
        with single_threaded_blas(len(self.names)):
            lattice = self.solution.lattice
        self.log_marginal_likelihood = None if problem.held else self.solution.log_marginal_likelihood
        # The errors' variance grows as exp(h), so it has no mean if the density of h falls only as exp(-h).
        if not self.request.sigma_by:
            edge, mode = lattice.span(0)[1], lattice.nodes[0, lattice.weights.argmax()]
            near, far, peak = lattice.log_marginal(0)(np.array([edge - 1, edge, mode]))
            if near - far < 1.25 and far + edge - peak > _NEGLIGIBLE:
                whitening.tail = 1.0
        self.run = self.exact_run("the coefficients", f"sigma2 and {self.names[-1]}")

    @classmethod
    def of(cls, solver: str, problem: Problem, model: Model, access: RowAccess) -> "ExactPosterior":
        """Rows that the summary does not hold as cells give way to a table of their factors."""
        structure = structure_of(problem)
        with single_threaded_blas(len(model.names)):
            whitening = whitening_of(
                structure, model, in_basis(structure.kept or structure.read_cells(access), model)
            )
            if not structure.kept:
                table = FactorTable.of(
                    whitening.factors, Sheared(model, whitening).lattice, whitening.candidates
                )
                whitening = replace(whitening, factors=table, candidates=table.path)
        return cls(solver, problem, whitening)

    def state(self) -> dict[str, Any]:
        table = None if self.structure.kept else self.whitening.factors
        return super().state() | {"table": table, "prior_check": self.prior_check}

    def hyperparameter_marginal(self) -> Marginals:
        return HyperparameterMarginal(self.solution.lattice, self.structure)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        """Each draw comes with its mirror image, or near a unit root one far intercept would move every mean."""
        draws = self.spaced_draws(min(SIMULATED // 2, self.draws[0].size))
        h, mirrored = self.structure.coordinates(draws[-1])[0], draws.copy()
        means = self.solution.conditional(np.array([h, np.log(draws[-2]) + self.structure.shear * h]))[0]
        mirrored[:-2] = 2 * self.model.coordinates.to_original(means.T) - draws[:-2]
        sample = self.as_sample(np.hstack([draws, mirrored]))
        return ErrorPredictor(sample, DrawnPredictor.of(sample, level, median), self.whitening.tail == 1)

    def exact_scorer(self) -> Scorer | None:
        """Not for many rows, where draws do as well; a table, which a row may leave; or a sigma that may be 0."""
        many = self.data.rows * len(self.names) > _MOST_FOR_EXACT_SCORES
        if many or not self.structure.kept or not self.model.residual_sum:
            return None
        return NodeLeftOut.of(self.solution, self._nodes, self.flat_loadings())

    def _nodes(
        self, points: FloatArray, weights: FloatArray, means: FloatArray, roots: FloatArray
    ) -> "_Nodes":
        others = np.exp(self.solution.u(points)), self.structure.values(points[0])
        to_original = self.model.coordinates.to_original
        samples = [
            self.as_sample(np.vstack([to_original(means.T + move), *others])) for move in (0, *roots.T)
        ]
        return _Nodes(weights / weights.sum(), samples[0], samples[1:])

    def remarks(self) -> Iterator[Finding]:
        sds = np.concatenate([each.sd for each in self._marginals.values()])
        if heavy := [printable(name) for name, sd in zip(self.names, sds, strict=True) if math.isnan(sd)]:
            cause = "there are so few rows to spare"
            if self.whitening.tail == 1:
                cause = "the rows allow a rho of nearly 1, at which a series has no level to return to"
            message = f"No SD exists for {listed(heavy, 4)}, since {cause}. Medians and intervals are sound."
            yield Finding("no_moments", message)
        yield from super().remarks()

    def check_priors(self, access: RowAccess) -> PriorCheck:
        if not self.model.has_priors:
            return PriorCheck()
        problem = replace(self.problem, request=self.request.without_priors())
        try:
            alone = ExactPosterior.of(self.solver, problem, problem.model(), access)
        except LinbayesError:  # The posterior is improper without the priors.
            return PriorCheck({})
        known = alone.model.determined(alone.names, alone.quantiles(np.array(QUANTILES)))
        return PriorCheck({name: tuple(row) for name, row in known.items()})

    @property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        known = self.prior_check.quantiles
        return None if known is None else {name: np.array(row) for name, row in known.items()}

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return ExactPosterior.of(self.solver, self.problem, with_scale(self.model, part, factor), access)


@dataclass(frozen=True)
class _Nodes:
    """The coefficients at their mean given each node, and moved by each column of their covariance's root."""

    weights: FloatArray
    centre: ErrorSample
    moved: list[ErrorSample]

    @property
    def values_per_row(self) -> int:
        return 8 * len(self.weights)

    def moments(self, rows: DesignRows) -> tuple[FloatArray, FloatArray]:
        means = self.centre.conditional(rows)[0]
        return means, sum(((each.conditional(rows)[0] - means) ** 2 for each in self.moved), 0 * means)

    def errors(self, rows: DesignRows) -> FloatArray:
        return self.centre.conditional(rows)[1] * self.centre.variance


class HyperparameterMarginal(VarianceMarginal):
    """That of exp(h), with the structure's parameter as its value instead."""

    def __init__(self, lattice: Lattice, structure: Structure) -> None:
        log_density, step, self._structure = lattice.log_marginal(0), lattice.steps[0] / 2, structure
        nodes = np.arange(lattice.span(0)[0], lattice.span(0)[1], step)
        total = (weights := np.exp(log_density(nodes))).sum()
        super().__init__(log_density, Quadrature(nodes, weights / total, step, math.log(total * step), 0.0))
        values = structure.values(nodes)
        self.mean = np.array([values @ weights / total])
        self.sd = np.sqrt([(values - self.mean) ** 2 @ weights / total])

    def cdf(self, values: FloatArray) -> FloatArray:
        return super().cdf(np.exp(self._inside(values)[0]))

    def density(self, values: FloatArray) -> FloatArray:
        h, slope = self._inside(values)
        return np.exp(self._log_density_of_u(h)) * slope

    def _inside(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        ends = self._structure.values(
            self._quadrature.nodes[[0, -1]] + np.array([-1, 1]) * self._quadrature.step
        )
        h, slope = self._structure.coordinates(values.clip(*ends))
        return h, slope * (values == values.clip(*ends))

    def _log_density(self, z: FloatArray) -> FloatArray:
        slope = self._structure.coordinates(self._values(z))[1]
        return self._log_density_of_u(self.log_mode + self._unit * z) + np.log(slope)

    def _values(self, z: FloatArray) -> FloatArray:
        return self._structure.values(self.log_mode + self._unit * z)
