"""The errors and warnings that users meet."""


class LinbayesError(ValueError):
    """Something that the user can put right. The message names the cause."""


class DataError(LinbayesError):
    """The data cannot be read or used as it is."""


class FormulaError(LinbayesError):
    """A formula or expression is malformed or names something unknown."""


class PriorError(LinbayesError):
    """A prior is malformed, does not fit the model, or leaves the posterior improper."""


class LimitError(LinbayesError):
    """The input is past one of the limits in `linbayes.core.limits`."""


class ConvergenceWarning(UserWarning):
    """A chain cannot be trusted."""
