"""Whether the prior made the result: the posterior beside the one that the default priors give."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.errors import PriorError
from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed, printable
from linbayes.engine.result import Result
from linbayes.model.building import build_model
from linbayes.solvers.normal.exact import ExactPosterior, exact_posterior

MATERIAL_SHIFT = 0.5
"""A move of the median, in SDs of what the data says alone."""
CONFLICTING_SHIFT = 3.0
MATERIAL_STRETCH = 4 / 3
"""A ratio of interquartile ranges, either way round."""

_QUARTILES_IN_SDS = 1.349
_INTERVAL_IN_SDS = 3.92
_ADVICE = (
    " That is as it should be if the prior holds what you know. If it was meant to be vague, it is not vague in "
    "these units: widen it or leave it out. sensitivity shows what other scales give."
)


@dataclass(frozen=True)
class DataAlone:
    """The quantiles, under the default priors, of the parameters that the data determines."""

    quantiles: Mapping[str, FloatArray]
    exact: ExactPosterior | None = None


def data_alone(result: Result) -> DataAlone | None:
    """`None` where it is known to be the same as the posterior. Shrinkage that was asked for is kept."""
    if result.exact is None:
        return None if result.without_priors is None else DataAlone(result.without_priors)
    if not result.model.has_priors:
        return None
    try:
        model = build_model(result.request.without_priors(), result.design, result.model.data)
        posterior = exact_posterior(model)
    except PriorError:
        return DataAlone({})
    if posterior.rule is None:
        return DataAlone({})
    return DataAlone(model.determined((*model.names, "sigma2"), posterior.quantiles), posterior)


def prior_findings(result: Result) -> Iterator[Finding]:
    """One finding for each parameter that the prior changes materially, the largest move first."""
    alone = data_alone(result)
    if alone is None:
        return
    posterior = dict(zip(result.names, result.quantiles, strict=True))
    # The strength of a shrinkage prior is measured against sigma, so a move in it says nothing new.
    compared = {*result.model.names, "sigma2", "nu"}.intersection(alone.quantiles)
    shrunk = [result.model.names[place] for place in result.model.prior.shrunk]
    if shared := [name for name in posterior if name in compared]:
        ours, theirs = (np.array([side[name] for name in shared]) for side in (posterior, alone.quantiles))
        yield from _changes(shared, ours, theirs, np.isin(shared, shrunk))
    left_out = {result.design.columns[part] for alias in result.model.aliases for part in alias.multiples}
    if undetermined := [name for name in posterior if name not in alone.quantiles and name not in left_out]:
        which = listed(map(printable, undetermined)) if shared else "the parameters"
        cause = "some columns are collinear" if shared else "the columns can fit the response exactly"
        message = (
            f"The data alone cannot determine {which}, since {cause}. There the result rests on the prior."
        )
        yield Finding("prior_influential", message, undetermined[0])


def _changes(names: list[str], ours: FloatArray, theirs: FloatArray, shrunk: BoolArray) -> Iterator[Finding]:
    """Both arrays hold the five standard quantiles of each parameter. Those from sigma2 on are positive."""
    noise = names.index("sigma2")
    (_, first, median, third, _), (low, their_first, their_median, their_third, high) = (
        np.vstack([side[:noise], np.log(side[noise:])]).T for side in (ours, theirs)
    )
    with np.errstate(all="ignore"):  # A stuck chain has no spread.
        shift = np.abs(median - their_median) / (their_third - their_first) * _QUARTILES_IN_SDS
        stretch = np.log((third - first) / (their_third - their_first))
        # A shrunk slope's quartiles may lie in the spike at 0, whose width is the shrinkage's doing.
        shift[shrunk] = (np.abs(median - their_median) / (high - low) * _INTERVAL_IN_SDS)[shrunk]
        stretch[shrunk] = 0.0
    # A larger sigma2 widens every interval, which is said once and not for each coefficient.
    through_noise = (median[noise] - their_median[noise]) / 2
    own_stretch = np.minimum(
        np.abs(stretch), np.abs(stretch - through_noise * (np.arange(len(names)) < noise))
    )
    moved = shift > MATERIAL_SHIFT
    flagged = np.flatnonzero(moved | (own_stretch > np.log(MATERIAL_STRETCH)))
    for rank, place in enumerate(flagged[np.argsort(-shift[flagged])]):
        verb = "moves" if moved[place] else "widens" if stretch[place] > 0 else "narrows"
        message = (
            f"The prior {verb} {printable(names[place])}: {_in_words(ours[place], '95% interval ')} with it, "
            f"and {_in_words(theirs[place])} from the data alone."
        )
        if place == noise and abs(through_noise) > 0.05:
            message += f" That alone scales the coefficients' intervals by {np.exp(through_noise):.2f}."
        serious = bool(shift[place] > CONFLICTING_SHIFT)
        yield Finding("prior_influential", message + _ADVICE * (rank == 0), names[place], serious)


def _in_words(quantiles: FloatArray, label: str = "") -> str:
    low, _, median, _, high = quantiles
    digits = int(np.clip(np.log10(abs(median) / (high - low)) + 2.3, 2, 12)) if median and high > low else 3
    return f"{figure(median, digits)} ({label}{figure(low, digits)} to {figure(high, digits)})"
