"""Student-t errors: gathering the rows into memory, and choosing the sampler."""

from functools import partial

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LimitError, LinbayesError, PriorError
from linbayes.core.memory import free_memory
from linbayes.core.priors import Shrinkage
from linbayes.core.progress import Progress
from linbayes.core.request import Request, Sampling
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Rows
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model
from linbayes.model.rotation import rotate
from linbayes.model.student import variance_tail
from linbayes.rows.source import RowSource
from linbayes.rows.verification import RecognisedRows
from linbayes.samplers.protocol import Sampler
from linbayes.samplers.starts import given_starts
from linbayes.solvers.normal.exact import LEAST_TAIL_INDEX
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.independence import Independence, has_rows_to_spare
from linbayes.solvers.student.posterior import StudentPosterior
from linbayes.solvers.student.whitening import Whitening
from linbayes.tables.batch import Batch, Scan

# Beside the columns: the response, the counts, and each chain's residuals and weights.
_OTHER_VALUES_A_ROW = 12
# From this many coefficients, Gibbs is faster along one axis at a time, which takes a second copy of the rows.
_WIDE = 60


def require_possible(request: Request, rows: int | None, columns: int) -> None:
    """Refuse what Student-t errors cannot obey, and rows that will not fit in memory."""
    sampling = request.sampling
    for _, prior in request.priors:
        if isinstance(prior, Shrinkage):
            raise PriorError(
                f"The {prior.name} prior is only for normal errors. With Student-t errors, use flat, normal, "
                "conjugate, weak or g."
            )
    if sampling.sampler == "exact":
        raise LinbayesError("Student-t errors have no exact posterior. Use the sampler auto or gibbs.")
    if sampling.proposal == "identity":
        raise LinbayesError(
            "With Student-t errors, Metropolis draws its proposals about the mode with the Hessian there, so it "
            "has no identity proposal. Leave the proposal out."
        )
    _require_memory(rows or 0, columns)


def _require_memory(rows: int, columns: int) -> None:
    needed, memory = (
        8 * rows * (columns * (2 if columns >= _WIDE else 1) + _OTHER_VALUES_A_ROW),
        free_memory(),
    )
    if memory is not None and needed > 0.9 * memory:
        raise LimitError(
            f"Student-t errors need all the rows in memory. About {rows:,} rows of {columns:,} columns take "
            f"{needed / 1e9:,.1f} GB, and only {memory / 1e9:,.1f} GB is free. Use a subset of the rows, or "
            "normal errors, which take any number."
        )


def student_sampler(
    model: Model, sampling: Sampling, rows: RowSource, scan: Scan, progress: Progress
) -> Sampler:
    """Independence Metropolis where a pilot finds that it suits, and otherwise Gibbs."""
    with single_threaded_blas():
        posterior = student_posterior(model, rows, scan)
        given = given_starts(sampling, posterior.names)
        if posterior.errors.df is None and (nu := given[posterior.names.index("nu", posterior.size)]) <= 1:
            raise LinbayesError(f"'nu' cannot start at {nu:g}: an estimated nu is above 1.")
        approximation = approximate(posterior, progress)
        asked = sampling.sampler == "metropolis" or sampling.proposal
        allowed = asked or (sampling.sampler == "auto" and has_rows_to_spare(posterior))
        if allowed and (independence := Independence(approximation, given)).suits():
            return independence
        if asked:
            raise LinbayesError(
                "With Student-t errors, Metropolis draws its proposals from one t about the mode, and this posterior "
                "is too far from that for the draws to be trusted. Use the sampler auto or gibbs, with no proposal."
            )
        from linbayes.solvers.student.gibbs import StudentGibbs

        chosen = sampling.sampler == "auto"
        return StudentGibbs(approximation, given, chosen, chosen and posterior.size >= _WIDE, progress)


def student_posterior(model: Model, source: RowSource, scan: Scan) -> StudentPosterior:
    """Read the rows again, and keep them whitened."""
    assert model.errors is not None
    data, flat = model.data, len(model.prior.flat)
    if variance_tail(model) < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", flat, data.observations)
    _require_memory(data.rows, len(model.names))
    whitening = Whitening(model, rotate(model))
    advice = "It changed while it was being read. Fit it again."
    source = RecognisedRows(source.design, source.table, source.selection, data, advice)
    rows, done = np.empty((data.rows, len(model.names) + 1)), 0
    counts = np.empty(data.rows) if data.observations != data.rows else None
    for more, copies in source.map(partial(_whitened, whitening), scan):
        span, done = slice(done, done + len(more)), done + len(more)
        if done <= data.rows:
            rows[span] = more
            if counts is not None:
                counts[span] = copies
    return StudentPosterior(whitening, model.errors, rows, counts)


def _whitened(whitening: Whitening, batch: Batch, rows: Rows) -> tuple[FloatArray, FloatArray | None]:
    return whitening.rows(rows.matrix, rows.weights), rows.counts
