"""The same model with a wider or narrower prior."""

from dataclasses import replace

from linbayes.model.model import Model


def with_scale(model: Model, part: str, factor: float) -> Model:
    """The scale of the "noise" prior, or the SD of every normal prior on the "coefficients", times `factor`."""
    if part == "noise":
        return replace(model, noise=model.noise.scaled(factor))
    conjugate, independent = (
        replace(block, root=block.root / factor) for block in (model.prior.conjugate, model.prior.independent)
    )
    return replace(model, prior=replace(model.prior, conjugate=conjugate, independent=independent))
