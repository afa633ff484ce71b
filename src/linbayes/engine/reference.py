"""What the data says alone, for the models whose posterior is known only through draws."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.request import QUANTILES, Request, Sampling
from linbayes.core.threads import single_threaded_blas
from linbayes.engine.result import Result
from linbayes.model.noise import log_noise_prior

# Undoing the prior by weighting the draws moves no mean by more than sqrt(1 / share - 1) SDs, where `share` is the
# weights' effective size over their number. At this share that is a third of an SD, which is not material.
_SHARE_FOR_NO_INFLUENCE = 0.9
# Down to this share the weighted draws stand in for a second run.
_SHARE_FOR_WEIGHTING = 0.7
_MOST_DRAWS = 2000


def short_run(sampling: Sampling) -> Sampling:
    """Enough to place quantiles to about a tenth of an SD."""
    return Sampling(iterations=1000, chains=2, seed=sampling.seed)


def without_priors(result: Result, refit: Callable[[Request], Result]) -> Mapping[str, FloatArray] | None:
    """The quantiles under the default priors, or `None` if the priors make no difference."""
    if not result.model.has_priors:
        return None
    with single_threaded_blas():
        draws, weights = _undoing_weights(result)
    share = weights.mean() ** 2 / np.mean(weights**2)
    if share > _SHARE_FOR_NO_INFLUENCE:
        return None
    if share > _SHARE_FOR_WEIGHTING:
        quantiles = np.quantile(draws, QUANTILES, axis=1, weights=weights, method="inverted_cdf")
        return result.model.determined(result.names, quantiles.T)
    try:
        alone = refit(replace(result.request.without_priors(), sampling=short_run(result.request.sampling)))
    except LinbayesError:  # The posterior is improper without the priors.
        return {}
    return alone.model.determined(alone.names, alone.quantiles)


def _undoing_weights(result: Result) -> tuple[FloatArray, FloatArray]:
    model, count = result.model, len(result.model.names)
    draws = result.draws.reshape(len(result.names), -1)
    draws = draws[:, :: -(-draws.shape[1] // _MOST_DRAWS)]
    working, v = model.coordinates.from_original(draws[:count]), draws[count]
    conjugate, independent = model.prior.conjugate, model.prior.independent
    log_prior = log_noise_prior(np.log(v), model.noise.terms) - independent.squares(working) / 2
    log_prior -= (conjugate.squares(working) / v + len(conjugate.columns) * np.log(v)) / 2
    return draws, np.exp(log_prior.min() - log_prior)
