"""The same model with a wider or narrower prior."""

from dataclasses import replace

from linbayes.core import priors
from linbayes.model.model import Model
from linbayes.model.noise import noise_prior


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


def with_scale(model: Model, part: str, factor: float) -> Model:
    """`part` is "noise" or "coefficients"."""
    return (with_noise_scale if part == "noise" else with_coefficient_scale)(model, factor)
