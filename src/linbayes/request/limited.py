"""The values of the options for censoring and quantiles."""

import math
from numbers import Real

from linbayes.core.checking import several
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted
from linbayes.language.parser import parse
from linbayes.language.quantities import constant_value
from linbayes.language.tree import Name, walk


def checked_limit(option: str, given: object) -> float | str | None:
    """A number, which text such as "log(1e6)" becomes, or else an expression of columns."""
    if given is None:
        return None
    value = given
    if isinstance(given, str):
        tree = parse(given)
        if any(isinstance(node, Name) and node.name != "pi" for node in walk(tree)):
            return given.strip()
        value = constant_value(tree)
    if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
        raise LinbayesError(
            f"{option} must be a finite number or an expression of columns, not {quoted(given)}."
        )
    return float(value)


def checked_quantiles(given: object) -> tuple[float, ...]:
    """In rising order. Text may list several, with commas."""
    found = set()
    wholes = [whole.split(",") if isinstance(whole, str) else [whole] for whole in several(given)]
    for each in (part for whole in wholes for part in whole):
        value = constant_value(parse(each)) if isinstance(each, str) else each
        if not isinstance(value, Real) or not 0 < float(value) < 1:
            raise LinbayesError(f"quantile must lie between 0 and 1, as 0.9 does, not {quoted(each)}.")
        found.add(float(f"{float(value):.12g}"))  # Without the rounding that np.arange leaves.
    return tuple(sorted(found))
