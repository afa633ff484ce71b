"""Where chains start."""

from collections.abc import Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import quoted, suggestion
from linbayes.language.quantities import resolve_name
from linbayes.request.sampling import Sampling

# Starts are spread this much wider than the posterior, so that R-hat can see a chain that has not mixed.
DISPERSION = 1.5
SHARE_WORTH_A_START = 0.01
"""A chain that starts at a mode with less of the posterior than this could only mislead by staying there."""


def given_starts(sampling: Sampling, names: Sequence[str]) -> FloatArray:
    """The user's starting value for each parameter, on the original scale, and NaN where there is none.

    `names` are those of a `Sampler`. sigma2 and the parameters after it must be positive.
    """
    values = np.full(len(names), np.nan)
    for typed, value in sampling.start:
        name = resolve_name(typed, [*names, "sigma"])
        if name is None:
            raise LinbayesError(f"There is no parameter {quoted(typed)} to start. {suggestion(typed, names)}")
        place = names.index(SIGMA2.name if name == "sigma" else name)
        if abs(value) > 1e70 or (place >= names.index(SIGMA2.name) and value < 1e-70):
            raise LinbayesError(f"{quoted(name)} cannot start at {value:g}: that is outside its range.")
        if name == "nu" and place > names.index(SIGMA2.name) and value <= 1:
            raise LinbayesError(f"'nu' cannot start at {value:g}: an estimated nu is above 1.")
        values[place] = value**2 if name == "sigma" else value
    return values
