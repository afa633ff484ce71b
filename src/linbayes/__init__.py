"""Bayesian linear regression from a data file and a formula: exact where possible, checked where not.

The public names are imported on first use, so that a program loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linbayes.core.version import __version__ as __version__

# fmt: off
__all__ = [
    "LKJ", "BetaBinomial", "Binomial", "Conjugate", "ConvergenceWarning", "DataError", "Exponential", "Finding", "Fit",
    "Fixed", "Flat", "FormulaError", "G", "HalfCauchy", "HalfNormal", "HalfT", "Horseshoe", "InverseGamma", "Jeffreys",
    "Lasso", "LimitError", "LinbayesError", "ModelAverage", "Normal", "PriorError", "Ridge", "StudentT", "Uniform",
    "Weak", "anova", "compare", "describe", "diagnose", "example_data", "fit", "fit_arrays", "load", "select",
    "table",
]

# Where the names are, in the order of their cost to import.
_MODULES = (
    "core.errors", "core.findings", "core.priors", "api.example", "likelihoods.student", "api.fitting",
    "api.description", "api.compare", "api.diagnosis", "api.anova", "api.table",
)

if TYPE_CHECKING:
    from linbayes.api.anova import anova  # noqa: I001
    from linbayes.api.average import ModelAverage
    from linbayes.api.compare import compare
    from linbayes.api.description import describe
    from linbayes.api.diagnosis import diagnose
    from linbayes.api.example import example_data
    from linbayes.api.fit import Fit
    from linbayes.api.fitting import fit, fit_arrays, load, select
    from linbayes.api.table import table
    from linbayes.core.errors import ConvergenceWarning, DataError, FormulaError, LimitError, LinbayesError, PriorError
    from linbayes.core.findings import Finding
    from linbayes.core.priors import (
        BetaBinomial, Binomial, Conjugate, Exponential, Flat, G, HalfCauchy, HalfNormal, HalfT, Horseshoe,
        InverseGamma, Jeffreys, Lasso, LKJ, Fixed, Normal, Ridge, Uniform, Weak,
    )
    from linbayes.likelihoods.student import StudentT
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'linbayes' has no attribute {name!r}")
        modules = (import_module(f"linbayes.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
# fmt: on
