"""Student-t errors: gathering the rows into memory, and choosing the sampler."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from linbayes.core.errors import LimitError, LinbayesError
from linbayes.core.memory import free_memory
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Design, DesignRows
from linbayes.likelihoods.student import NU, StudentT
from linbayes.linalg.factor import column_norms
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.model.rotation import rotate
from linbayes.posterior.chains import ChainPosterior, ChainSolver
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import Sampler
from linbayes.samplers.starts import given_starts
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.independence import Independence, has_rows_to_spare
from linbayes.solvers.student.whitening import Whitening
from linbayes.tables.batch import Batch

# Beside the columns: the response, the counts, and each chain's residuals and weights.
_OTHER_VALUES_A_ROW = 12
# From this many coefficients, Gibbs is faster along one axis at a time, which takes a second copy of the rows.
_WIDE = 60
# Sparse products are quicker where at most one value in so many is filled.
_SPARSE = 20
# An estimated nu can always be near 1, but values with less of the posterior than this leave no mark on a run.
_NEGLIGIBLE_NU = 0.01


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
        if request.sampling.sampler == "exact":
            raise LinbayesError("Student-t errors have no exact posterior. Use the sampler auto or gibbs.")
        if request.sampling.proposal == "identity":
            raise LinbayesError(
                "With Student-t errors, Metropolis draws its proposals about the mode with the Hessian there, "
                "so it has no identity proposal. Leave the proposal out."
            )
        require_memory(rows or 0, len(design.columns))

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        """Independence Metropolis where a pilot finds that it suits, and otherwise Gibbs."""
        with single_threaded_blas():
            density = student_density(model, access)
            given = given_starts(sampling, density.names)
            if density.errors.df is None and (nu := given[density.names.index(NU.name, density.size)]) <= 1:
                raise LinbayesError(f"'nu' cannot start at {nu:g}: an estimated nu is above 1.")
            approximation = approximate(density, access.progress)
            asked = sampling.sampler == "metropolis" or sampling.proposal
            allowed = asked or (sampling.sampler == "auto" and has_rows_to_spare(density))
            if allowed and (independence := Independence(approximation, given)).suits():
                return independence
            if asked:
                raise LinbayesError(
                    "With Student-t errors, Metropolis draws its proposals from one t about the mode, and this "
                    "posterior is too far from that for the draws to be trusted. Use the sampler auto or gibbs, "
                    "with no proposal."
                )
            from linbayes.solvers.student.gibbs import StudentGibbs

            auto = sampling.sampler == "auto"
            return StudentGibbs(approximation, given, auto, auto and density.size >= _WIDE, access.progress)


def require_memory(rows: int, columns: int, what: str = "Student-t errors") -> None:
    """Refuse rows that would not fit in memory. `what` names the errors that need them there."""
    needed = 8 * rows * (columns * (2 if columns >= _WIDE else 1) + _OTHER_VALUES_A_ROW)
    if (memory := free_memory()) is not None and needed > 0.9 * memory:
        raise LimitError(
            f"{what} need all the rows in memory. About {rows:,} rows of {columns:,} columns take "
            f"{needed / 1e9:,.1f} GB, and only {memory / 1e9:,.1f} GB is free. Use a subset of the rows, or "
            "plain normal errors, which take any number."
        )


def student_density(model: Model, access: RowAccess) -> StudentDensity:
    """Read the rows again, and keep them whitened."""
    assert isinstance(model.likelihood, StudentT)
    data, flat = model.data, len(model.prior.flat)
    if variance_tail(model) < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", flat, data.observations)
    require_memory(data.rows, len(model.names))
    whitening = Whitening(model, rotate(model))
    rows, done = np.empty((data.rows, len(model.names) + 1)), 0
    counts = np.empty(data.rows) if data.observations != data.rows else None
    pieces: list[Any] | None = [] if _is_sparse(model, whitening, access.source.design) else None
    for more, copies, piece in access.source.map(
        partial(_whitened, whitening, pieces is not None), access.scan
    ):
        span, done = slice(done, done + len(more)), done + len(more)
        if done <= data.rows:
            rows[span] = more
            if counts is not None:
                counts[span] = copies
            if pieces is not None:
                pieces.append(piece)
    sparse = vstack(pieces, format="csr") if pieces else None
    return StudentDensity(whitening, model.likelihood, rows, counts, sparse)


def _is_sparse(model: Model, whitening: Whitening, design: Design) -> bool:
    """Whether most columns are levels of factors, and none so collinear that raw cross-products would lose it."""
    filled = sum(len(term.columns) / term.cells for term in design.terms)
    lengths = column_norms(model.data.factor.r)[:, None]
    return (
        _SPARSE * (filled + 2) < len(model.names)
        and np.abs(lengths * whitening.transform[:, :-1]).max() < 1e4
    )


def _whitened(whitening: Whitening, sparse: bool, batch: Batch, rows: DesignRows) -> tuple[Any, ...]:
    shifted = whitening.shifted(rows.matrix, rows.weights)
    piece = csr_array(shifted) if sparse else shifted
    return piece @ whitening.transform, rows.counts, piece
