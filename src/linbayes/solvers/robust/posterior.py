"""The robust posterior, as results see it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Role
from linbayes.core.records import as_json
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, listed, printable, quoted
from linbayes.model.model import Model
from linbayes.model.rescaling import with_scale, without_penalty
from linbayes.model.rowwise import Estimability, on_matrix
from linbayes.posterior.closed_form import ClosedFormPosterior
from linbayes.posterior.estimates import Estimate
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.joint import ZeroTail
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.run import Run
from linbayes.posterior.single_model import ModelPosterior
from linbayes.render.blocks import Grid
from linbayes.rows.access import RowAccess
from linbayes.samplers.driver import chain_generators
from linbayes.solvers.robust.estimate import RobustEstimate
from linbayes.solvers.robust.penalised import PenalisedEstimate
from linbayes.solvers.robust.solution import RobustPredictor, RobustSolution

_FEW_DEGREES = 4
_NO_LIKELIHOOD = "robust and clustered intervals assume no distribution for the errors"


class RobustPosterior(ClosedFormPosterior):
    """`plain` is the ordinary posterior under the flat prior, which gives the residuals and sigma2."""

    combines_own_draws = True

    def __init__(
        self, solver: str, problem: Problem, model: Model, plain: ModelPosterior, estimate: RobustEstimate
    ) -> None:
        super().__init__(solver, problem, replace(model, noise=plain.model.noise))
        self.plain, self.estimate = plain, estimate
        variance = plain.model.residual_sum / (plain.model.data.observations - len(model.names))
        if model.smooths:
            estimate, model = PenalisedEstimate.of(estimate, model, variance), without_penalty(model)
        self.solution = RobustSolution(estimate, model, estimate.covariance_root(variance), variance)
        methods = (
            f"The least-squares estimate was taken as the data (Müller, 2013), with the CR2 sandwich covariance for "
            f"{self._clusters_in_words()} and Bell and McCaffrey's (2002) degrees of freedom for each quantity."
        )
        self.run = Run("exact", plain.run.lines, " ".join([methods, *self._caveats()]))

    def state(self) -> dict[str, Any]:
        return super().state() | {"plain": self.plain.state(), "estimate": self.estimate.without_rows()}

    @property
    def withheld(self) -> dict[str, str]:
        withheld = dict.fromkeys(("likelihood", "leave_one_out", "new_observations"), _NO_LIKELIHOOD) | {
            "evidence": "robust or clustered intervals, which assume no likelihood. Compare the models without them",
            "update": "robust and clustered intervals need every row's residual under the new estimate",
        }
        if set(self.without_spread).issuperset(self.parameters.names(Role.SLOPE) or self.model.names):
            withheld["coefficients"] = "none has an interval"
        return super().withheld | withheld

    @cached_property
    def degrees(self) -> dict[str, float]:
        """Each coefficient's degrees of freedom, or NaN if it has no interval."""
        return dict(zip(self.model.names, self._marginals[0].degrees, strict=True))  # type: ignore[arg-type]

    @property
    def without_spread(self) -> Sequence[str]:
        return [name for name, degrees in self.degrees.items() if np.isnan(degrees)]

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        coefficients = self.solution.draw(np.eye(len(self.model.names)), count, rng)
        return np.vstack([coefficients, self.plain.draw(count, rng)[-1]])

    def draws_of_combinations(self, weights: FloatArray) -> FloatArray:
        """Of shape (combination, chain, draw), for `weights @ parameters` with no weight on sigma2."""
        (_, chains, count), own = self.draws.shape, weights[:, self.parameters.places(self.model.names)]
        with single_threaded_blas():
            generators = chain_generators(self.request.sampling.seed, chains)
            return np.stack([self.solution.draw(own, count, rng) for rng in generators], axis=1)

    def draws_of(self, name: str) -> FloatArray:
        if name in self.without_spread:
            raise LinbayesError(
                f"{quoted(name)} has no draws, since the residuals cannot show its uncertainty."
            )
        return super().draws_of(name)

    @cached_property
    def _marginals(self) -> tuple[Marginals, Marginals]:
        with single_threaded_blas():
            coefficients = self._combinations(np.eye(len(self.model.names)), 0.0)
        return coefficients, cast(Marginals, self.plain.marginal(SIGMA2.name))

    def _combinations(self, weights: FloatArray, constant: float) -> Marginals:
        return cast(Marginals, self.solution.marginals(weights, constant))

    def covariance(self) -> FloatArray:
        """Given the sandwich, since each combination has degrees of freedom of its own."""
        rotation = self.solution.rotation
        return (rotation.basis * rotation.conditional(np.ones(1))[1]) @ rotation.basis.T

    def zero_tail(self, names: Sequence[str]) -> ZeroTail:
        return self.estimate.zero_tail(np.equal.outer(names, self.model.names).astype(float))

    def working_covariance(self) -> FloatArray:
        root = cast(PenalisedEstimate, self.solution.estimate).working_root
        return root @ root.T

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return RobustPredictor(self.solution, level)

    def fitted(self) -> Fitted:
        fitted = self.plain.fitted()
        if not self.model.smooths:
            return fitted
        mean = on_matrix(self.model, self.solution.centres(np.eye(len(self.model.names)))[:, None])
        return replace(fitted, loadings=np.vstack([mean, fitted.loadings[1:]]))

    def estimability(self) -> Estimability | None:
        return self.plain.estimability()

    def deviance(self, access: RowAccess | None = None) -> None:
        return None

    @cached_property
    def _alone(self) -> "RobustPosterior":
        return type(self)(self.solver, self.problem, self.plain.model, self.plain, self.estimate)

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        model = with_scale(self.model, part, factor)
        return type(self)(self.solver, self.problem, model, self.plain, self.estimate)

    def remarks(self) -> Iterator[Finding]:
        unit = "cluster" if self.design.clusters else "row"
        if unknown := self.without_spread:
            message = (
                f"No interval can be given for {listed(map(printable, unknown))}: the model fits some {unit} by a "
                f"coefficient of its own, as with a single treated {unit} or a leverage of 1, or some rows exactly, "
                f"so no residual shows how far off that may be. Sums that do not rest on one {unit} still have theirs."
            )
            yield Finding("no_interval", message, unknown[0], serious=bool(self._of_interest(unknown)))
        if few := self.unfolded([name for name, degrees in self.degrees.items() if degrees < _FEW_DEGREES]):
            message = (
                f"A few {unit}s hold most of what is known of {listed(map(printable, few))}, which leaves under "
                f"{_FEW_DEGREES} degrees of freedom. Such intervals are wide and rough, and may have no SD."
            )
            yield Finding("few_degrees_of_freedom", message, few[0])
        yield from (Finding("approximate_sandwich", caveat) for caveat in self._caveats())
        yield from (finding for finding in super().remarks() if finding.code != "aliased")
        yield from (finding for finding in self.plain.remarks() if finding.code == "aliased")

    def _of_interest(self, names: Sequence[str]) -> set[str]:
        """The names without the intercept and the dummies of long or clustering factors, which are only controls."""
        design = self.design
        labels = {label for name in design.clusters for label in (name, f"factor({name})")}
        controls = {design.columns[c] for term in design.terms if term.label in labels for c in term.columns}
        rest = set(self.unfolded(self.model.names)) - controls - {"Intercept"}
        return set(names) & rest if rest else set(names)

    def _caveats(self) -> list[str]:
        bound = (
            "With so many coefficients, a sum of several has a lower bound for its degrees of freedom, so its "
            "interval is on the wide side. Each coefficient's own is exact."
        )
        is_exact = all(way.is_exact for way in self.estimate.sandwiches)
        return [*self.estimate.stand_ins, *[bound] * (not is_exact)]

    def _clusters(self) -> dict[str, int]:
        ways = zip(self.design.clusters, self.estimate.sandwiches, strict=False)
        return {name: way.clusters for name, way in ways}

    def _clusters_in_words(self) -> str:
        ways = [f"{counted(count, 'cluster')} of {name}" for name, count in self._clusters().items()]
        return listed(ways) or f"{counted(self.estimate.sandwiches[0].clusters, 'row')}, each its own cluster"

    def facts(self) -> list[tuple[str, str]]:
        kinds = "robust to unequal variance", "cluster-robust", "two-way cluster-robust"
        kind = kinds[len(self.design.clusters)]
        method = "a sandwich posterior: CR2, with Bell-McCaffrey degrees of freedom (df)"
        own = (line for line in self.plain.facts() if line[0] != "Fit")
        return [*own, ("Intervals", f"{kind}; {self._clusters_in_words()}"), ("", method)]

    def details(self) -> dict[str, Any]:
        with single_threaded_blas():
            spread = self.solution.estimate.spread(np.eye(len(self.model.names)))
        errors, degrees = (dict(zip(self.model.names, as_json(values), strict=True)) for values in spread)
        robust = {"method": "CR2", "clusters": self._clusters(), "standard_errors": errors, "df": degrees}
        return self.plain.details() | {"robust": robust}

    def tables(self, rows: Sequence[Estimate], level: float, full: bool) -> list[Grid]:
        main, *others = super().tables(rows, level, full)
        note = "sigma2 is the errors' average variance. Its own interval is not robust."
        notes = [*main.notes, *(note for row in rows if row.name == SIGMA2.name)]
        return [replace(main, notes=notes), *others]

    def model_in_words(self) -> str:
        free = "may differ in variance" + " and be dependent within clusters" * bool(self.design.clusters)
        return f"We fitted the linear regression {self.request.formula}, whose errors {free}, to"
