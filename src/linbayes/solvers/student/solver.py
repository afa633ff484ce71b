"""Student-t errors: gathering the rows into memory, and choosing the sampler."""

import math

import numpy as np

from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Design
from linbayes.likelihoods.student import NU, StudentT
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.model.rotation import rotate
from linbayes.model.whitening import Whitening
from linbayes.posterior.chains import ChainPosterior, ChainSolver
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.rows.gathering import require_memory, whitened_rows
from linbayes.samplers.independence import Independence, require_options, unsuited
from linbayes.samplers.protocol import Sampler
from linbayes.samplers.starts import given_starts
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.independence import has_rows_to_spare, suited_proposal

# From this many coefficients, Gibbs is faster along one axis at a time, which takes a second copy of the rows.
_WIDE = 60
# An estimated nu can always be near 1, but values with less of the posterior than this leave no mark on a run.
_NEGLIGIBLE_NU = 0.01
_ERRORS = "Student-t errors"


class StudentPosterior(ChainPosterior):
    methods = ChainPosterior.methods | {"metropolis": "an independence Metropolis sampler"}

    def moment_orders(self) -> dict[str, float]:
        """A coefficient that rests on a single row has the tails of the errors."""
        orders = super().moment_orders()
        for name in (self.names[place] for place in self.chains.reports[0].lone):
            nu = self.likelihood.df or np.quantile(self.draws_of(NU.name), _NEGLIGIBLE_NU)  # type: ignore[attr-defined]
            orders[name] = min(orders.get(name, math.inf), float(nu))
        return orders


class StudentSolver(ChainSolver):
    name = "student"
    likelihoods = (StudentT,)
    posterior = StudentPosterior

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        require_options(request.sampling, _ERRORS)
        _require_memory(rows or 0, len(design.columns))

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        """Independence Metropolis where a pilot finds that it suits, and otherwise Gibbs."""
        with single_threaded_blas():
            density = student_density(model, access)
            given = given_starts(sampling, density.names)
            approximation = approximate(density, access.progress)
            asked = sampling.sampler == "metropolis" or sampling.proposal
            allowed = asked or (sampling.sampler == "auto" and has_rows_to_spare(density))
            if allowed and (proposal := suited_proposal(approximation)):
                return Independence(proposal, given)
            if asked:
                raise unsuited(_ERRORS)
            from linbayes.solvers.student.gibbs import StudentGibbs

            auto = sampling.sampler == "auto"
            return StudentGibbs(approximation, given, auto, auto and density.size >= _WIDE, access.progress)


def _require_memory(rows: int, columns: int) -> None:
    require_memory(rows, columns, _ERRORS, copies=1 + (columns >= _WIDE))


def student_density(model: Model, access: RowAccess) -> StudentDensity:
    """Read the rows again, and keep them whitened."""
    assert isinstance(model.likelihood, StudentT)
    data, flat = model.data, len(model.prior.flat)
    if variance_tail(model) < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", flat, data.observations)
    _require_memory(data.rows, len(model.names))
    whitening = Whitening(model, rotate(model))
    rows = whitened_rows(whitening, access)
    counts = None if data.observations == data.rows else rows.counts
    return StudentDensity(whitening, model.likelihood, rows.values, counts, rows.sparse)
