"""The exact posterior, or chains that are held against it if the options ask for them."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2
from linbayes.core.quantiles import QUANTILES
from linbayes.core.records import rebuilt
from linbayes.core.wording import figure, listed, printable
from linbayes.design.design import Design
from linbayes.diagnostics.verdict import ExactQuantiles
from linbayes.likelihoods.normal import NormalErrors
from linbayes.posterior.chains import ChainPosterior
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import INDEPENDENT_DRAWS, Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.samplers.driver import require_room, run_chains
from linbayes.samplers.protocol import Chains
from linbayes.samplers.verdict import Verdict, likely_cause, verdict_on_chains
from linbayes.solvers.normal.gibbs import Gibbs
from linbayes.solvers.normal.metropolis import Metropolis
from linbayes.solvers.normal.posterior import ExactPosterior

# Tuning from an identity proposal copes with posterior SDs that differ by less than this.
_AWKWARD_SCALE_RATIO = 300


class NormalSolver(Solver):
    name = "normal"
    likelihoods = (NormalErrors,)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        if request.sampling.sampler == "exact" and (options := request.sampling.chain_options):
            raise LinbayesError(
                f"The exact sampler makes independent draws, so it has no use for {listed(options)}. "
                "Leave that out, or choose the sampler gibbs or metropolis."
            )

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        sampling, posterior = problem.request.sampling, ExactPosterior.of(problem, problem.model())
        name = sampling.sampler
        if name == "auto" and sampling.chain_options:
            name = "gibbs" if posterior.model.noise.is_conjugate and not sampling.proposal else "metropolis"
        # The posterior of a perfect fit is one point, which no chain can improve on.
        if name in ("auto", "exact") or not isinstance(posterior, ExactPosterior):
            draws = (sampling.chains or 1) * (sampling.iterations or INDEPENDENT_DRAWS)
            require_room(len(posterior.names), draws)
            return posterior
        sampler = (Gibbs if name == "gibbs" else Metropolis)(posterior.solution, sampling)
        return CheckedChains(posterior, run_chains(sampler, sampling, access.progress))

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        posterior = ExactPosterior.of(problem, problem.model(state))
        if state.get("chains") and isinstance(posterior, ExactPosterior):
            return CheckedChains(posterior, rebuilt(Chains, state["chains"]))
        return posterior


class CheckedChains(ChainPosterior, ExactPosterior):
    """The summary is that of the chains. Their verdict, and all else, comes from the exact posterior."""

    methods = ChainPosterior.methods | {"metropolis": "a block random-walk Metropolis sampler"}
    draw, rescaled = ExactPosterior.draw, ExactPosterior.rescaled

    def __init__(self, exact: ExactPosterior, chains: Chains) -> None:
        super().__init__(NormalSolver(), exact.problem, exact.model, chains)  # type: ignore[arg-type]
        self.solution, self._exact = exact.solution, exact

    @property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        return self._exact.without_priors

    def remarks(self) -> Iterator[Finding]:
        return self._exact.remarks()

    def moment_orders(self) -> dict[str, float]:
        if self.solution.quadrature.tail_index > 2:
            return {}
        rows = self._exact.estimates(DEFAULT_LEVEL)
        return {row.name: 1 if math.isnan(row.mean) else 2 for row in rows if math.isnan(row.sd)}

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        known = ExactQuantiles(np.array(QUANTILES), np.array(list(self._exact.standard_quantiles.values())))
        usual = likely_cause(self.chains, bool(self.request.sampling.start))
        cause = self._likely_cause() or f"{usual} The exact sampler needs no chain."
        return verdict_on_chains(self.chains, known, cause)

    def _likely_cause(self) -> str | None:
        """The cause of a failure, where the exact posterior shows one."""
        rotation, names = self.solution.rotation, self.model.names
        modes = [mode.parameters[self.parameters.place[SIGMA2.name]] for mode in self.chains.reports[0].modes]
        if len(modes := modes or list(np.exp(self.solution.quadrature.modes()))) > 1:
            return (
                f"The posterior has separate modes, near sigma2 = {listed(map(figure, modes))}, and a "
                "chain seldom crosses between them: the prior and the data conflict. Use the exact sampler, and "
                "check the prior."
            )
        if self.request.sampling.proposal != "identity" or not names:
            return None
        at_mode = rotation.conditional(np.exp([self.solution.variance.log_mode]))[1][0]
        sd = np.sqrt(rotation.basis**2 @ at_mode)
        if sd.max() < _AWKWARD_SCALE_RATIO * sd.min():
            return None
        other = "" if self.request.standardize else ", or standardize the covariates"
        return (
            f"The likely cause is the very different scales of the coefficients (the SD of "
            f"{printable(names[sd.argmax()])} is {figure(sd.max() / sd.min(), 2)} times that of "
            f"{printable(names[sd.argmin()])}), which one step size cannot suit. Use the hessian proposal{other}."
        )
