"""The names that `import linbayes` offers."""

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
