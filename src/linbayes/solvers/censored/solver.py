"""Censoring: gathering the rows, starting the search for modes, and choosing the sampler."""

from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import quoted
from linbayes.design.design import Design, DesignRows
from linbayes.likelihoods.normal import NormalErrors
from linbayes.likelihoods.student import StudentT
from linbayes.linalg.factor import triangle
from linbayes.model.data import DataSummary
from linbayes.model.model import Model
from linbayes.model.rotation import rotate
from linbayes.model.whitening import Whitening, contrast
from linbayes.posterior.chains import ChainPosterior, ChainSolver
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.rows.gathering import require_memory
from linbayes.samplers.independence import Independence, require_options, unsuited
from linbayes.samplers.protocol import Sampler
from linbayes.samplers.starts import given_starts
from linbayes.solvers.censored.density import CensoredDensity, Rows
from linbayes.solvers.censored.gibbs import CensoredGibbs
from linbayes.solvers.censored.limits import CensoredSummary, Limits, summarize_rows
from linbayes.solvers.censored.posterior import CensoredPosterior
from linbayes.solvers.censored.proposal import Proposal
from linbayes.solvers.censored.propriety import require_proper, unseen_directions
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.density import StudentDensity
from linbayes.tables.batch import Batch

_LIMITS = ("censored_below", "censored_above")
_MOST_STARTS = 8
_LIGHT_W = 2.0
_NEEDS_ROWS = "Censored models"

Start = tuple[FloatArray, float, float]
"""Theta, sigma and w."""


@dataclass(frozen=True)
class CensoredSolver(ChainSolver):
    limits: Limits = field(default_factory=Limits)
    """Those of the request that is being run."""

    name = "censored"
    likelihoods = (NormalErrors, StudentT)
    options = (*ChainSolver.options, *_LIMITS)
    summary_type = CensoredSummary
    posterior = CensoredPosterior

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        require_options(request.sampling, "censoring")
        for key in filter(design.sides.get, _LIMITS):
            if any(variable.is_factor for variable in design.sides[key].bound_formula.variables):
                raise DataError(
                    f"{key} is the limit itself, so it must be a number, and {quoted(getattr(request, key))} is "
                    "text or a condition. If a column flags the censored rows, write ifelse(flag, response, far), "
                    "where far is a number that no row reaches."
                )
        require_memory(rows or 0, len(design.columns), _NEEDS_ROWS)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        """The priors that are scaled to the data see the censored responses at their limits."""
        work = partial(summarize_rows, Limits.of(problem.request), scale=problem.design.response_scale)
        parts = access.source.map(work, access.scan)
        summaries, counts = zip(*filter(None, parts), strict=True)
        model = replace(problem, data=reduce(DataSummary.merge, summaries)).model()
        below, above = np.sum(counts, axis=0).tolist()
        data = CensoredSummary(**vars(problem.data), below=below, above=above)
        posterior = self.run(replace(problem, data=data), model, access)
        posterior.prior_check = posterior.check_priors(access)
        return posterior

    def run(self, problem: Problem, model: Model, access: RowAccess) -> ChainPosterior:
        return ChainSolver.run(replace(self, limits=Limits.of(problem.request)), problem, model, access)

    def sampler(self, model: Model, sampling: Sampling, access: RowAccess) -> Sampler:
        """Independence Metropolis where a pilot finds that it suits, and otherwise Gibbs."""
        with single_threaded_blas():
            density, starts = _density_and_starts(model, self.limits, access)
            given = given_starts(sampling, density.names)
            proposal = Proposal.about_modes(density, starts, access.progress)
            if sampling.sampler != "gibbs" and (suited := proposal.suited()):
                return Independence(suited, given)
            if sampling.sampler == "metropolis" or sampling.proposal:
                raise unsuited("censoring")
            return CensoredGibbs(proposal, given)


def _density_and_starts(
    model: Model, limits: Limits, access: RowAccess
) -> tuple[CensoredDensity, FloatArray]:
    """Read the rows again and keep them whitened, apart from those that fold into a factor."""
    whitening, errors, width = Whitening(model, rotate(model)), model.likelihood, len(model.names) + 1
    require_memory(model.data.rows, width, _NEEDS_ROWS)
    # Uncensored rows fill it from the top, and censored ones from the bottom.
    held, counts = np.empty((model.data.rows, width)), np.empty(model.data.rows)
    factor, uncensored, top, bottom = np.zeros((1, width)), 0.0, 0, len(held)
    for plain, censored in access.source.map(partial(_whitened, whitening, limits), access.scan):
        factor = triangle(np.vstack([factor, plain.values * np.sqrt(plain.counts)[:, None]]))
        uncensored += plain.counts.sum()
        kept = len(plain) * errors.needs_rows
        if top + kept <= bottom - len(censored):  # If not, the file has changed, and the pass will say so.
            upper, lower = slice(top, top := top + kept), slice(bottom - len(censored), bottom)
            held[upper], counts[upper] = plain.values[:kept], plain.counts[:kept]
            held[lower], counts[lower], bottom = censored.values, censored.counts, lower.start
    observed = Rows(held[:top], counts[:top]) if errors.needs_rows else Rows(factor, np.ones(len(factor)))
    censored = Rows(held[bottom:], counts[bottom:])
    require_proper(access.source.design, whitening, factor, uncensored, censored)
    starts = _least_squares(whitening)
    if isinstance(errors, StudentT) and not unseen_directions(whitening, factor).size:
        starts = _robust_fits(whitening, errors, observed, access) + starts
    origin = starts[0][0]
    density = CensoredDensity(whitening, errors, 0 * origin, observed, uncensored, censored).recentred(origin)
    states = [
        np.append(contrast(theta - origin) / sigma, [w] * len(errors.parameters))
        for theta, sigma, w in starts
    ]
    return density, np.array(states)


def _whitened(whitening: Whitening, limits: Limits, batch: Batch, rows: DesignRows) -> tuple[Rows, Rows]:
    rows, signs = limits.censor(rows)
    values, plain = whitening.rows(rows.matrix, rows.weights), signs == 0
    counts = np.ones(len(signs)) if rows.counts is None else rows.counts
    return Rows(values[plain], counts[plain]), Rows(values[~plain] * signs[~plain, None], counts[~plain])


def _least_squares(whitening: Whitening) -> list[Start]:
    """As if no row were censored. Where the prior disagrees with that, also the fit that follows the prior."""
    rotation, starts = whitening.rotation, []
    gap = rotation.conflict[1]
    for squares in rotation.residual_sum, rotation.residual_sum + gap @ gap:
        variance = max(squares, 2 * whitening.model.noise.terms.scale) / rotation.observations
        variance = variance or whitening.model.data.response_sd**2 or 1.0
        theta = rotation.inverse_basis @ (rotation.offset - whitening.origin)
        starts.append(
            (theta + rotation.conditional(np.array([variance]))[0][0], float(variance**0.5), _LIGHT_W)
        )
    return starts if starts[1][1] > 1.2 * starts[0][1] else starts[:1]


def _robust_fits(whitening: Whitening, errors: StudentT, observed: Rows, access: RowAccess) -> list[Start]:
    """The modes that Student-t errors give the uncensored rows alone."""
    model, size, total = whitening.model, len(whitening.origin), float(observed.counts.sum())
    whitening = replace(whitening, model=replace(model, data=replace(model.data, observations=total)))
    counts = None if total == len(observed) else observed.counts
    centres = approximate(StudentDensity(whitening, errors, observed.values, counts), access.progress).centres
    return [(centre[:size], np.exp(centre[size] / 2), centre[-1]) for centre in centres[:_MOST_STARTS]]
