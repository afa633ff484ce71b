"""Every box, menu and switch of the page. Most are the library's declared options, and the others are declared here."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from linbayes import LinbayesError
from linbayes.api.keywords import DEFAULT_LEVEL, PLOT_FORMATS, FitOptions, SelectOptions
from linbayes.api.toolkit import Option, declared, quoted

Typed = str | tuple[str, ...]
"""What a box holds: its text, or the choices of a row of menus. A switch that is on holds "yes"."""

_THOUSANDS = re.compile(r"[, ](?=\d{3}\b)")
_BETWEEN_CODES = re.compile(r",(?!\d)|(?<=\d)\s+(?=-?\d)")


@dataclass(frozen=True)
class Box:
    label: str
    group: str
    """Reading, Model, Rows, Priors and Sampling decide the fit. Results and Page decide what is shown of it."""
    default: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    blank: str = ""
    kind: type = str
    repeated: bool = False
    metavar: str | None = None
    when: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The values that other boxes must have for this one to be on the page, and to count."""

    def value(self, typed: Typed) -> Any:
        """As the library takes it."""
        if isinstance(typed, tuple):
            return list(typed)
        if self.repeated:
            parts = _codes(typed) if self.metavar == "CODE" and ";" not in typed else typed.split(";")
            return [part.strip() for part in parts if part.strip()]
        if self.kind is bool:
            return typed == "yes"
        return (
            (count if self.kind is int else number)(typed, self.label) if self.kind in (int, float) else typed
        )


def number(text: str, what: str) -> float:
    """A typed number, or a fraction such as 10/3."""
    top, slash, bottom = text.partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        instead = f", not {quoted(text)}" if text else ""
        raise LinbayesError(f"{what} must be a number such as 0.5, 1e-3 or 10/3{instead}.") from None


def count(text: str, what: str) -> int | float:
    """A typed whole number, such as 5000, 5,000 or 5e3. The library refuses one that is out of range."""
    try:
        return int(digits) if (digits := _THOUSANDS.sub("", text)).isdecimal() else float(text)
    except ValueError:
        raise LinbayesError(f"{what} must be a whole number, not {quoted(text)}.") from None


def _codes(text: str) -> list[str]:
    for code in (codes := _BETWEEN_CODES.split(text)):
        if "," in code:
            raise LinbayesError(
                f"{quoted(code)} could be one code or several. Put a semicolon after each code."
            )
    return codes


PRIORS = {
    "flat": ("Flat", "Adds nothing to the data, so means and intervals equal those of least squares."),
    "weak": ("Weak", "Normal priors scaled to the data: they rule out only what is absurd."),
    "normal": ("Normal", "Your own means and variances, independent of sigma2."),
    "conjugate": ("Conjugate", "Your own means, with variances that are multiples of sigma2."),
    "g": ("Zellner's g", "Shrinks all slopes alike, whatever their units."),
    "ridge": ("Ridge", "Shrinks all slopes smoothly, by an amount learned from the data. For many small effects."),
    "lasso": ("Lasso", "Shrinks small slopes more than large ones, by an amount learned from the data."),
    "horseshoe": ("Horseshoe", "Leaves large slopes alone and pulls the rest to 0. For a few effects among many."),
    "averaging": (
        "Model averaging",
        "Weighs every model that the formula's terms can make, under the g-prior, and gives each term's "
        "probability of belonging. A factor enters whole, and an interaction needs its main effects.",
    ),
}  # fmt: skip
_ONE_MODEL = {"prior": PRIORS.keys() - {"averaging"}}
_AVERAGING, _GRID = {"prior": ["averaging"]}, {"prior": ["normal", "conjugate"]}
_CHAINS = {"sampler": ["auto", "gibbs", "metropolis"]}

_ON_AN_SD = {
    "exponential": ("Exponential on the SD", {"rate": "1"}),
    "half_normal": ("Half-normal on the SD", {"scale": "1"}),
    "half_cauchy": ("Half-Cauchy on the SD", {"scale": "1"}),
    "half_t": ("Half-t on the SD", {"df": "3", "scale": "1"}),
}
FAMILIES: dict[str, dict[str, tuple[str, dict[str, str]]]] = {
    "errors": {
        "": ("Normal", {}),
        "t": ("Student-t, which resists outliers", {"df": ""}),
        "ar1": ("Autocorrelated", {"time": "", "by": ""}),
    },
    "noise_prior": {
        "": ("Default", {}),
        "inverse_gamma": ("Inverse gamma on sigma2", {"shape": "0.0005", "scale": "0.0005"}),
        **{name: (label.replace("the SD", "sigma"), given) for name, (label, given) in _ON_AN_SD.items()},
        "jeffreys": ("Jeffreys on sigma2", {}),
        "flat": ("Flat on sigma", {}),
        "fixed": ("A known sigma, with group effects", {"sigma": "1"}),
    },
    "group_prior": {"": ("Default", {}), **_ON_AN_SD},
    "correlation_prior": {"": ("Default", {}), "lkj": ("LKJ", {"eta": "2"})},
    "model_prior": {
        "": ("Beta-binomial: every size is equally likely", {}),
        "uniform": ("Uniform: every model is equally likely", {}),
        "binomial": ("Binomial: each term has probability p", {"p": "0.5"}),
    },
}
"""Options whose value is a name with settings. Each setting has a box, such as `noise_prior_half_t_df`."""

# Where the page's box differs from what the declaration gives.
_CHANGES: dict[str, dict[str, Any]] = {
    "prior": {"default": "flat", "choices": {name: label for name, (label, _) in PRIORS.items()}, "repeated": False},
    **{name: {"when": _ONE_MODEL} for name in ("noise_prior", "group_prior", "correlation_prior")},
    "model_prior": {"when": _AVERAGING},
    "force": {"when": _AVERAGING, "label": "Terms to keep in every model"},
    "g": {"when": {"prior": ["g", "averaging"]}, "label": "g", "blank": "Number of rows"},
    "burn_in": {"when": _CHAINS},
    **{name: {"when": _CHAINS | _ONE_MODEL} for name in ("thin", "start")},
    "proposal": {"when": {"sampler": ["metropolis"]} | _ONE_MODEL},
    "header": {"choices": {"yes": "Yes", "no": "No"}},
    "sigma_by": {"blank": "such as group + log(x)"},
    **{name: {"blank": "A number, or a column"} for name in ("censored_below", "censored_above")},
    "sheet": {"blank": "First with data"},
    "errors_t_df": {"label": "Degrees of freedom", "blank": "Estimate them"},
    "errors_ar1_time": {"label": "Time column", "blank": "The order of the rows", "kind": str},
    "errors_ar1_by": {"label": "Series column", "blank": "One series", "kind": str},
}  # fmt: skip


def _boxes_of(name: str, option: Option) -> Iterator[tuple[str, Box]]:
    families = FAMILIES.get(name, {})
    box = Box(
        option.label or name.replace("_", " ").capitalize(),
        "Priors" if name.endswith("prior") or name in ("g", "force") else option.group,
        option.default if isinstance(option.default, str) else "",
        {family: label for family, (label, _) in families.items()} or option.choices,
        option.blank,
        option.kind,
        option.repeated,
        option.metavar,
    )
    yield name, (box := replace(box, **_CHANGES.get(name, {})))
    for family, (_, settings) in families.items():
        for setting, default in settings.items():
            own = Box(setting.capitalize(), box.group, default, kind=float, when={**box.when, name: [family]})
            yield (key := f"{name}_{family}_{setting}"), replace(own, **_CHANGES.get(key, {}))


OPTIONS = {
    name: option
    for name, option in (declared(FitOptions) | declared(SelectOptions)).items()
    if name != "models"
}
_LEVELS = {str(level): f"{level:.0%}" for level in (0.5, 0.8, 0.9, 0.95, 0.99)}

BOXES = {
    "formula": Box("Formula", "Model"),
    **dict(pair for name, option in OPTIONS.items() for pair in _boxes_of(name, option)),
    "prior_mean": Box("Mean of all", "Priors", "0", kind=float, when=_GRID),
    "prior_variance": Box("Variance of all", "Priors", "1000", kind=float, when=_GRID),
    "full_covariance": Box("Full covariance matrix", "Priors", kind=bool, when=_GRID),
    "level": Box("Intervals", "Results", str(DEFAULT_LEVEL), _LEVELS, kind=float),
    "full": Box("Full tables, with HPD intervals", "Results", kind=bool),
    "show_standardized": Box("Standardized coefficients", "Results", kind=bool),
    "derive": Box("Quantities or conditions, one a line", "Results"),
    "effect": Box(
        "Show", "Results", "slopes", {"slopes": "Slopes", "means": "Means", "contrasts": "Contrasts"}
    ),
    "effect_of": Box("Of", "Results"),
    "by": Box("By", "Results"),
    "at": Box("At", "Results", blank="such as x=12,16", repeated=True),
    "tested": Box("Test whether these terms are all 0", "Results", blank="Choose a term"),
    "original_units": Box("In the response's own units", "Results", kind=bool),
    "plot_kind": Box("Plot", "Page"),
    "show": Box("Show", "Page", blank="All parameters"),
    "plot_variable": Box("Of", "Page"),
    "scaled_part": Box("Vary", "Page"),
    "scale_step": Box("Scale", "Page"),
    "plot_format": Box("Format", "Page", "png", PLOT_FORMATS),
    "table_format": Box(
        "Format", "Page", "html", {"html": "HTML", "tex": "LaTeX", "md": "Markdown", "csv": "CSV"}
    ),
    "first": Box("Interaction", "Page"),
    "second": Box("with", "Page"),
    "slope": Box("Let the slope of", "Page"),
    "slope_by": Box("vary by", "Page"),
    "step": Box("Step", "Page", "Data"),
    "tab": Box("Tab", "Page", "Summary"),
}


def in_groups(*groups: str) -> list[str]:
    """The names of their boxes."""
    return [name for name, box in BOXES.items() if box.group in groups]
