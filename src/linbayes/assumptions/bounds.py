"""Whether the response piles up at a bound."""

import numpy as np

from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.residuals import Trouble
from linbayes.core.wording import quoted
from linbayes.posterior.protocol import Posterior

_SMALLEST_PILE, _FEWEST_VALUES = 0.05, 10


def pile(excerpt: Excerpt, posterior: Posterior) -> Trouble | None:
    """Far more responses at the lowest or highest value than at any between, or only two values in all."""
    values, counts = np.unique(excerpt.fitted["observed"], return_counts=True)
    response, total = quoted(posterior.design.response), int(counts.sum())
    if len(values) == 2:
        words = (
            f"{response} has only two values, so a coefficient is a change in the share of rows with the higher one. "
            "The errors' spread changes with that share, and predictions can fall outside its range."
        )
        return Trouble("piled_at_bound", words, {"robust": True})
    if len(values) <= _FEWEST_VALUES:
        return None
    enough = max(5, _SMALLEST_PILE * total, 3 * counts[1:-1].max())
    ends = {
        option: end
        for option, end in (("censored_below", 0), ("censored_above", -1))
        if counts[end] >= enough and getattr(posterior.request, option) is None
    }
    if not ends:
        return None
    where = " and ".join(
        f"its {'highest' if end else 'lowest'} value, {values[end]:.6g}, in {counts[end]:,}"
        for end in ends.values()
    )
    words = (
        f"{response} has {where} of {total:,} rows. If they stand for values beyond that, the slopes are drawn "
        "towards 0, and the response is censored."
    )
    limits = {option: float(values[end]) or 0 for option, end in ends.items()}
    return Trouble("piled_at_bound", words, limits)
