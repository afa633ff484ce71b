"""The stated limits on input. Each is well above real use and is checked before anything is allocated."""

from linbayes.core.errors import LimitError

EXPRESSION_CHARACTERS = 200_000
PRIOR_CHARACTERS = 5_000_000
"""Room for a full covariance matrix of some 450 coefficients."""
EXPRESSION_NESTING = 60
DESIGN_COLUMNS = 10_000
SELECTION_COLUMNS = 5_000
ENUMERATED_TERMS = 32
POLY_DEGREE = 25
SPLINE_COLUMNS = 500
FACTOR_LEVELS = 5_000
CHAINS = 256
UPLOAD_MEGABYTES = 500
LAGS = 1_000
ITERATIONS = 1_000_000_000
STORED_VALUES = 250_000_000
"""Kept draws times parameters: 2 GB."""


def require_within(amount: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse an amount past its limit. `what` completes "... is 12, and the limit is 10"."""
    if amount > limit:
        raise LimitError(f"{what} is {amount:,}, and the limit is {limit:,}. {advice}".rstrip())
