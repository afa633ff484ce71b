"""Bayesian linear regression from a data file and a formula: exact where possible, checked where not.

The public names are imported on first use, so that a program loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linbayes.core.version import __version__ as __version__

__all__ = [
    "BetaBinomial",
    "Binomial",
    "Conjugate",
    "ConvergenceWarning",
    "DataError",
    "Exponential",
    "Finding",
    "Fit",
    "Flat",
    "FormulaError",
    "G",
    "HalfCauchy",
    "HalfNormal",
    "HalfT",
    "Horseshoe",
    "InverseGamma",
    "Jeffreys",
    "Lasso",
    "LimitError",
    "LinbayesError",
    "Normal",
    "PriorError",
    "Ridge",
    "StudentT",
    "Uniform",
    "Weak",
    "compare",
    "describe",
    "diagnose",
    "example_data",
    "fit",
    "fit_arrays",
    "load",
    "select",
]

_HOMES = {
    "api.compare": ("compare",),
    "api.description": ("describe",),
    "api.diagnosis": ("diagnose",),
    "api.example": ("example_data",),
    "api.fitting": ("Fit", "fit", "fit_arrays", "load"),
    "api.selection": ("select",),
    "core.errors": (
        "ConvergenceWarning",
        "DataError",
        "FormulaError",
        "LimitError",
        "LinbayesError",
        "PriorError",
    ),
    "core.findings": ("Finding",),
}
"""The module of each name that is not a prior."""

if TYPE_CHECKING:
    from linbayes.api.compare import compare
    from linbayes.api.description import describe
    from linbayes.api.diagnosis import diagnose
    from linbayes.api.example import example_data
    from linbayes.api.fit import Fit
    from linbayes.api.fitting import fit, fit_arrays, load
    from linbayes.api.selection import select
    from linbayes.core.errors import (
        ConvergenceWarning,
        DataError,
        FormulaError,
        LimitError,
        LinbayesError,
        PriorError,
    )
    from linbayes.core.findings import Finding
    from linbayes.core.priors import (
        BetaBinomial,
        Binomial,
        Conjugate,
        Exponential,
        Flat,
        G,
        HalfCauchy,
        HalfNormal,
        HalfT,
        Horseshoe,
        InverseGamma,
        Jeffreys,
        Lasso,
        Normal,
        Ridge,
        StudentT,
        Uniform,
        Weak,
    )
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'linbayes' has no attribute {name!r}")
        home = next((module for module, names in _HOMES.items() if name in names), "core.priors")
        return getattr(import_module(f"linbayes.{home}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
