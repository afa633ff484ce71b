"""From a request, a design and a summary of the rows to a `Model`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, quoted
from linbayes.design.design import Design
from linbayes.linalg.echelon import Echelon, reduce_to_echelon, rounding_errors
from linbayes.model.aliases import Alias, columns_to_leave_out, find_aliases
from linbayes.model.assignment import Assignment, assign_priors
from linbayes.model.blocks import NormalBlock, declared_block, join_blocks
from linbayes.model.coordinates import Coordinates
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.model.model import CoefficientPrior, Model
from linbayes.model.noise import noise_prior
from linbayes.model.smooths import Smoothness, penalties
from linbayes.model.weak import weak_about_means, weak_about_zero
from linbayes.request.request import Request

# Variances are squares of sizes, and floats end near 1e±308.
_LARGEST_EXPONENT = 145


def build_model(
    request: Request,
    design: Design,
    data: DataSummary,
    decisions: Decisions | None = None,
    held: Sequence[Smoothness] = (),
) -> Model:
    """Work out the priors, and leave out the columns that neither the data nor a prior can tell apart.

    `decisions` are those of an earlier build from the same data, which then stand in for today's rules. `held`
    has the SDs of smooths.
    """
    with single_threaded_blas(len(design.columns)):
        return _build(request, design, data, decisions, held)


def _build(
    request: Request,
    design: Design,
    data: DataSummary,
    decisions: Decisions | None,
    held: Sequence[Smoothness],
) -> Model:
    assignments = assign_priors(request.prior, design)
    if isinstance(request.noise_prior, priors.Fixed) and not design.group_terms:
        raise PriorError(
            "A fixed sigma needs group effects, as in the meta-analysis y ~ 1 + (1 | study). For effects that "
            "are all the same, give those the group prior half_normal with a tiny scale."
        )
    _require_ordinary_units(design, data)
    first, count = int(not design.has_intercept), len(design.columns)
    moments = data.moments
    sd = moments.sd[first:-1]
    weak = _covered_by(assignments, priors.Weak)
    centred = design.has_intercept and (request.standardize or 0 in weak)
    coordinates = Coordinates.standard(moments.mean[first:-1], sd, centred, request.standardize)

    conjugate, independent = (
        _declared(assignments, kind, design) for kind in (priors.Conjugate, priors.Normal)
    )
    weak_prior = decisions.weak if decisions else None
    if weak.size:
        weak_prior = weak_prior or (
            weak_about_means(data, True) if design.has_intercept else weak_about_zero(data)
        )
        independent.append(weak_prior.block(weak, design.has_intercept, coordinates.scale))
    scaled_prior = _prior_scaled_to_columns(assignments, bool(conjugate or independent))
    smooths = penalties(request, design, data, held, decisions.smooth_scales if decisions else ())
    independent += [
        NormalBlock(s.columns, np.zeros(len(s.columns)), np.diag(1 / (s.sd * coordinates.scale[s.columns])))
        for s in smooths
    ]
    scaled = _covered_by(assignments, priors.SLOPES_ONLY)
    # These priors are scaled by a column's spread, so they say nothing about a constant one.
    sizes_about_zero = 0.0 if design.has_intercept else moments.mean[first:-1] ** 2
    scaled = scaled[(sd + sizes_about_zero)[scaled] > 0]
    informed = np.concatenate([scaled, *(block.columns for block in conjugate + independent)])
    flat = np.setdiff1d(np.arange(count), informed, assume_unique=True)
    order = np.concatenate([flat, informed])

    units = np.append(coordinates.scale, 1.0)
    centre = np.concatenate([np.zeros(first), coordinates.centre, [0.0]])
    working = data.factor.about(centre)[:, first:] / units
    rounding = rounding_errors(data.factor)[first:]
    sizes = np.array([_spreads(data, design.has_intercept), rounding[:-1]])
    # The g-prior is made from the columns themselves, so it cannot separate them either.
    unprotected = len(flat) + len(scaled) * isinstance(scaled_prior, priors.G)

    def reduced(order: IntArray) -> tuple[Echelon, tuple[Alias, ...]]:
        with_response = np.append(order, count)
        echelon = reduce_to_echelon(working[:, with_response], (rounding / units)[with_response])
        rank = int(np.sum(echelon.pivots < unprotected))
        if unprotected > rank >= data.observations:
            raise too_few_rows("flat" if len(flat) > rank else "g", unprotected, data.observations)
        found = find_aliases(echelon, order, unprotected, coordinates, sizes) if rank < unprotected else ()
        return echelon, found

    echelon, aliases = reduced(order)
    left_out = decisions.aliased if decisions else columns_to_leave_out(aliases, design, sizes[0])
    if left_out is not None and set(left_out) != {alias.column for alias in aliases}:
        order[:unprotected] = order[np.argsort(np.isin(order[:unprotected], left_out), kind="stable")]
        echelon, aliases = reduced(order)
    rank = unprotected - len(aliases)
    is_kept = np.ones(count + 1, dtype=bool)
    is_kept[[alias.column for alias in aliases]] = False
    kept, places = np.flatnonzero(is_kept[:-1]), np.cumsum(is_kept) - 1
    flat, scaled = flat[is_kept[flat]], scaled[is_kept[scaled]]
    r = echelon.r[:, np.argsort(np.append(order, count))]

    if isinstance(scaled_prior, priors.G):
        root = r[len(flat) : rank, scaled] / np.sqrt(scaled_prior.g or data.observations)
        conjugate, scaled = [*conjugate, NormalBlock(scaled, np.zeros(len(scaled)), root)], scaled[:0]
    shrinkage = scaled_prior if isinstance(scaled_prior, priors.Shrinkage) and scaled.size else None
    default_noise = priors.Exponential(rate=1 / weak_prior.sigma_mean) if weak_prior else priors.Jeffreys()
    return Model(
        names=tuple(design.columns[column] for column in kept),
        columns=kept,
        has_intercept=design.has_intercept,
        data=data,
        coordinates=coordinates.subset(kept),
        r=r[:, is_kept],
        rounding=(rounding / units)[is_kept],
        residual_sum=float(echelon.r[-1, -1] ** 2) if count in echelon.pivots else 0.0,
        prior=CoefficientPrior(
            places[flat],
            join_blocks(conjugate, places),
            join_blocks(independent, places),
            places[scaled],
            shrinkage,
            places[[column for smooth in design.smooths for column in smooth.penalised]],
        ),
        noise=noise_prior(request.noise_prior or default_noise),
        likelihood=request.likelihood,
        assignments=tuple(
            replace(a, weak=weak_prior) if isinstance(a.prior, priors.Weak) else a for a in assignments
        ),
        aliases=aliases,
        smooths=tuple(
            replace(s, columns=places[s.columns], has_line=bool(t.line in kept))
            for s, t in zip(smooths, design.smooths, strict=True)
        ),
    )


def too_few_rows(prior: str, coefficients: int, observations: float) -> PriorError:
    """The refusal of a prior that needs more rows than there are."""
    return PriorError(
        f"There are too few rows for the {prior} prior: {counted(round(observations), 'row')} for "
        f"{counted(coefficients, 'coefficient')} leave the posterior improper. Use fewer terms, or a prior that "
        "works with few rows: weak, conjugate, ridge, lasso, horseshoe, or normal with an inverse_gamma noise prior."
    )


def _covered_by(assignments: Sequence[Assignment], kind: Any) -> IntArray:
    chosen = [assignment.columns for assignment in assignments if isinstance(assignment.prior, kind)]
    return np.sort(np.concatenate([np.zeros(0, np.intp), *chosen]))


def _declared(
    assignments: Sequence[Assignment], kind: type[priors.Gaussian], design: Design
) -> list[NormalBlock]:
    return [
        declared_block(a.prior, a.columns, design.columns) for a in assignments if isinstance(a.prior, kind)
    ]


def _prior_scaled_to_columns(assignments: Sequence[Assignment], beside_normal: bool) -> priors.Prior | None:
    """The one g-prior or shrinkage prior, if there is one."""
    found = list(dict.fromkeys(a.prior for a in assignments if isinstance(a.prior, priors.SLOPES_ONLY)))
    if len(found) > 1:
        raise PriorError(f"A model can have one shrinkage prior, and this has {found[0]} and {found[1]}.")
    if found and beside_normal and isinstance(found[0], priors.Shrinkage):
        raise PriorError(
            f"{found[0].name} cannot be mixed with normal, conjugate or weak priors. "
            "To keep a coefficient from being shrunk, make it flat."
        )
    return found[0] if found else None


def _spreads(data: DataSummary, has_intercept: bool) -> FloatArray:
    """The length of each design column, apart from what an intercept explains."""
    if has_intercept:
        return np.append(abs(data.factor.r[0, 0]), data.factor.centred_norms[1:-1])
    return np.hypot(data.factor.centred_norms, data.factor.means * data.factor.r[0, 0])[1:-1]


def _require_ordinary_units(design: Design, data: DataSummary) -> None:
    """Refuse units in which the variance of the noise or of a coefficient would be 0 or infinite."""
    spreads = np.abs(data.factor.r[1:, 1:]).max(axis=0, initial=0.0)  # Norms would underflow.
    varying = np.flatnonzero(spreads)
    exponents = np.log10(spreads[varying])
    extreme = exponents < -_LARGEST_EXPONENT
    if spreads[-1] and not extreme.any():
        extreme = np.abs(exponents - exponents[-1]) > _LARGEST_EXPONENT
    if extreme.any():
        name = (*design.layout.slopes, design.response)[varying[extreme][-1]]
        raise DataError(
            f"The size of {quoted(name)} puts a posterior variance beyond the range of floating point. "
            "Give it, or the response, in other units."
        )
