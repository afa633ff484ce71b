"""The same model with a wider or narrower prior."""

from dataclasses import replace

import numpy as np

from linbayes.model.model import Model


def with_scale(model: Model, part: str, factor: float) -> Model:
    """The scale of the prior on the "noise" or on smooths' SDs ("groups"), times `factor`.

    For "coefficients" it is the SD of every normal prior that was declared.
    """
    if part == "noise":
        return replace(model, noise=model.noise.scaled(factor))
    if part == "groups":
        return replace(model, smooths=tuple(replace(s, prior=s.prior.scaled(factor)) for s in model.smooths))
    conjugate, independent = (
        replace(block, root=block.root / np.where(np.isin(block.columns, model.prior.penalised), 1.0, factor))
        for block in (model.prior.conjugate, model.prior.independent)
    )
    return replace(model, prior=replace(model.prior, conjugate=conjugate, independent=independent))


def without_penalty(model: Model) -> Model:
    """The smooths' penalised coefficients made flat."""
    prior = model.prior
    flat = np.union1d(prior.flat, prior.penalised)
    return replace(
        model, prior=replace(prior, flat=flat, independent=prior.declared, penalised=flat[:0]), smooths=()
    )
