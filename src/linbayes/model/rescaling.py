"""The same model with a wider or narrower prior."""

from dataclasses import replace

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import FloatArray
from linbayes.model.model import Model
from linbayes.model.noise import noise_prior
from linbayes.solvers.normal.exact import ExactPosterior, exact_posterior


def with_coefficient_scale(model: Model, factor: float) -> Model:
    """The SD of every normal prior on the coefficients multiplied by `factor`."""
    conjugate, independent = (
        replace(block, root=block.root / factor) for block in (model.prior.conjugate, model.prior.independent)
    )
    return replace(model, prior=replace(model.prior, conjugate=conjugate, independent=independent))


def with_noise_scale(model: Model, factor: float) -> Model:
    """The model with the scale of its noise prior, which must be proper, multiplied by `factor`."""
    declared = model.noise.declared
    if isinstance(declared, priors.InverseGamma):
        shape, scale = declared.shape_and_scale
        declared = priors.InverseGamma(shape=shape, scale=scale * factor**2)
    elif isinstance(declared, priors.Exponential):
        declared = priors.Exponential(rate=declared.rate / factor)
    else:
        assert isinstance(declared, priors.HalfNormal | priors.HalfCauchy | priors.HalfT)
        declared = replace(declared, scale=declared.scale * factor)
    return replace(model, noise=noise_prior(declared))


def posterior_with_coefficient_scale(posterior: ExactPosterior, factor: float) -> ExactPosterior:
    """An independent prior's scale changes only the singular values, so the SVD is not repeated."""
    model, old = with_coefficient_scale(posterior.model, factor), posterior.rotation
    if model.prior.conjugate.columns.size:
        return exact_posterior(model)
    stretch: FloatArray = np.where(old.prior_precision > 0, factor, 1.0)
    rotation = replace(
        old,
        basis=old.basis * stretch,
        inverse_basis=old.inverse_basis / stretch[:, None],
        singular=old.singular * stretch,
        prior_mean=old.prior_mean / stretch,
    )
    return exact_posterior(model, rotation)
