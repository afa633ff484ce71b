"""Loading and compiling what each model's first fit needs, while the visitor is still choosing a file."""

import io
import warnings
from typing import Any

import linbayes as lb
from linbayes.api.toolkit import Progress
from linbayes.web import widgets

_TERMS = "log(wage) ~ education + experience"
MODELS: dict[str, dict[str, Any]] = {
    "Gibbs": {"sampler": "gibbs"},
    "Clusters": {"cluster": "hours"},
    "Absorbed effects": {"formula": f"{_TERMS} | hours + region"},
    "Groups": {"formula": f"{_TERMS} + (1 | hours)"},
    "Group slopes": {"formula": f"{_TERMS} + (education | hours)"},
    "Spline": {"formula": "log(wage) ~ education + s(experience)"},
    "Student-t": {"errors": "t"},
    "AR(1)": {"errors": "ar1"},
    "Sigma by": {"sigma_by": "union"},
    "Censoring": {"censored_above": 4},
    "Quantile": {"quantile": 0.9},
    "Horseshoe": {"prior": "horseshoe"},
}
"""Keywords of `fit` for the example data, the commonest first."""


def warm_up(progress: Progress) -> None:
    # The page shows each verdict, so the terminal need not.
    warnings.simplefilter("ignore", lb.ConvergenceWarning)
    text = lb.example_data().write_csv()
    for name, keywords in MODELS.items():
        given: dict[str, Any] = {"formula": _TERMS, "seed": 1} | keywords
        fit = lb.fit(**given, data=io.StringIO(text), progress=progress)
        fit.summary()
        if name == "Gibbs":
            widgets.picture("", fit.plot, progress)
