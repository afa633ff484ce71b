"""Whether the prior made the result: the posterior beside the one that the default priors give."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Parameters, Role
from linbayes.core.wording import figure, listed, printable

MATERIAL_SHIFT = 0.5
"""A move of the median, in SDs of what the data says alone."""
CONFLICTING_SHIFT = 3.0
MATERIAL_STRETCH = 4 / 3
"""A ratio of interquartile ranges, either way round."""

_QUARTILES_IN_SDS = 1.349
_INTERVAL_IN_SDS = 3.92
ADVICE = (
    " That is as it should be if the prior holds what you know. If it was meant to be vague, it is not vague in "
    "these units: widen it or leave it out. sensitivity shows what other scales give."
)


def prior_findings(
    parameters: Parameters,
    posterior: Mapping[str, FloatArray],
    alone: Mapping[str, FloatArray],
    shrunk: Sequence[str],
    confounded: Collection[str],
    advice: str = ADVICE,
) -> Iterator[Finding]:
    """One for each parameter that the prior changes materially, the largest move first, then the largest stretch.

    `posterior` and `alone` hold quantiles at `QUANTILES`, with the priors and without.
    """
    # The strength of a shrinkage prior is measured against sigma, so a move in it says nothing new.
    if shared := Parameters(p for p in parameters if p.name in alone and p.role is not Role.HYPER):
        ours, theirs = (np.array([side[name] for name in shared.names()]) for side in (posterior, alone))
        yield from _changes(shared, ours, theirs, np.isin(shared.names(), shrunk), advice)
    if undetermined := [name for name in posterior if name not in alone and name not in confounded]:
        which = listed(map(printable, undetermined)) if shared else "the parameters"
        cause = "some columns are collinear" if shared else "the columns can fit the response exactly"
        message = (
            f"The data alone cannot determine {which}, since {cause}. There the result rests on the prior."
        )
        yield Finding("prior_influential", message, undetermined[0])


def _changes(
    parameters: Parameters, ours: FloatArray, theirs: FloatArray, shrunk: BoolArray, advice: str
) -> Iterator[Finding]:
    names, noise = parameters.names(), parameters.place.get(SIGMA2.name)
    positive = np.array([[parameter.positive] for parameter in parameters])
    (_, first, median, third, _), (low, their_first, their_median, their_third, high) = (
        np.log(side, out=side.copy(), where=positive).T for side in (ours, theirs)
    )
    with np.errstate(all="ignore"):  # A stuck chain has no spread.
        shift = np.abs(median - their_median) / (their_third - their_first) * _QUARTILES_IN_SDS
        stretch = np.log((third - first) / (their_third - their_first))
        # A shrunk slope's quartiles may lie in the spike at 0, whose width is the shrinkage's doing.
        shift[shrunk] = (np.abs(median - their_median) / (high - low) * _INTERVAL_IN_SDS)[shrunk]
        stretch[shrunk] = 0.0
    # A larger sigma2 widens every interval, which is said once and not for each coefficient.
    through_noise = 0.0 if noise is None else (median[noise] - their_median[noise]) / 2
    own_stretch = np.minimum(np.abs(stretch), np.abs(stretch - through_noise * ~positive[:, 0]))
    moved = shift > MATERIAL_SHIFT
    flagged = np.flatnonzero(moved | (own_stretch > np.log(MATERIAL_STRETCH)))
    order = np.lexsort((-np.where(moved, shift, own_stretch)[flagged], ~moved[flagged]))
    for rank, place in enumerate(flagged[order]):
        verb = "moves" if moved[place] else "widens" if stretch[place] > 0 else "narrows"
        message = (
            f"The prior {verb} {printable(names[place])}: {_in_words(ours[place], '95% interval ')} with it, "
            f"and {_in_words(theirs[place])} from the data alone."
        )
        if place == noise and abs(through_noise) > 0.05:
            message += f" That alone scales the coefficients' intervals by {np.exp(through_noise):.2f}."
        serious = bool(shift[place] > CONFLICTING_SHIFT)
        yield Finding("prior_influential", message + advice * (rank == 0), names[place], serious)


def _in_words(quantiles: FloatArray, label: str = "") -> str:
    low, _, median, _, high = quantiles
    digits = int(np.clip(np.log10(abs(median) / (high - low)) + 2.3, 2, 12)) if median and high > low else 3
    return f"{figure(median, digits)} ({label}{figure(low, digits)} to {figure(high, digits)})"
