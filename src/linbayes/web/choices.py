"""What a visitor has chosen, as frozen records that can be compared, and the run that they ask for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import linbayes as lb
from linbayes.api.draft import Draft
from linbayes.api.toolkit import Progress, quoted

Options = Mapping[str, Any]

_THOUSANDS = re.compile(r"[, ](?=\d{3}\b)")


@dataclass(frozen=True)
class DataFile:
    """A file and how to read it. As a `Path` it is never taken for a URL or a pattern."""

    path: Path
    reading: Options


@dataclass(frozen=True)
class Specification:
    """All that decides the design matrix. `rows` has the subset, weights and counts."""

    source: DataFile
    formula: str
    rows: Options

    @property
    def options(self) -> dict[str, Any]:
        return {**self.source.reading, **self.rows}

    def draft(self, progress: Progress, count_rows: bool = True) -> Draft:
        return Draft(self.formula, self.source.path, count_rows=count_rows, progress=progress, **self.options)


@dataclass(frozen=True)
class NormalGrid:
    """A normal prior as typed. `cells` has the entries that differ from the common `mean` and `variance`.

    Its keys are (name,) for a mean, and (name, name) for a variance or a covariance.
    """

    kind: str
    mean: str
    variance: str
    cells: Mapping[tuple[str, ...], str]

    def prior(self, names: Sequence[str]) -> lb.Normal | lb.Conjugate | dict[str, lb.Normal | lb.Conjugate]:
        """The shortest way to say it. Cells of coefficients that the model no longer has are ignored."""
        family, known = lb.Conjugate if self.kind == "conjugate" else lb.Normal, set(names)
        mean, variance = number(self.mean, "The prior mean"), number(self.variance, "The prior variance")
        cells = {
            key: number(text, _cell_name(key)) for key, text in self.cells.items() if known.issuperset(key)
        }
        if "*" in known or any(len(set(key)) > 1 and value for key, value in cells.items()):
            matrix = [
                [cells.get((a, b), cells.get((b, a), variance * (a == b))) for b in names] for a in names
            ]
            return family([cells.get((name,), mean) for name in names], covariance=matrix)
        own = {
            name: family(cells.get((name,), mean), variance=cells.get((name, name), variance))
            for name in names
            if (name,) in cells or (name, name) in cells
        }
        return {**own, "*": family(mean, variance=variance)}


@dataclass(frozen=True)
class Declared:
    """A prior or error model by its name, with its settings as typed."""

    name: str
    settings: Mapping[str, str] = field(default_factory=dict)

    def text(self) -> str:
        """Its text form."""
        given = (f"{key}={number(text, f'In {self.name}, {key}')!r}" for key, text in self.settings.items())
        return f"{self.name}({', '.join(given)})" if self.settings else self.name


@dataclass(frozen=True)
class Priors:
    """The priors of one model, and its errors."""

    coefficients: NormalGrid | Declared
    noise: Declared | None
    errors: Declared
    others: Options

    def options(self, names: Sequence[str]) -> dict[str, Any]:
        given = self.coefficients
        return {
            "prior": given.prior(names)
            if isinstance(given, NormalGrid)
            else None
            if given.name == "flat"
            else given.text(),
            "noise_prior": self.noise and self.noise.text(),
            "errors": self.errors.text(),
            **self.others,
        }


@dataclass(frozen=True)
class Averaging:
    """The priors of an average over models."""

    model_prior: Declared
    g: str
    force: tuple[str, ...]
    errors: Declared

    def options(self, terms: Sequence[str]) -> dict[str, Any]:
        if self.errors.name != "normal":
            raise lb.LinbayesError("Model averaging needs normal errors. Choose them in the Model step.")
        return {
            "model_prior": self.model_prior.text(),
            "g": number(self.g, "g") if self.g else None,
            "models": 10,
            "force": [term for term in self.force if term in terms],
        }


@dataclass(frozen=True)
class Choices:
    """Everything that Go! acts on. Results are stale once these differ from the page's."""

    specification: Specification
    priors: Priors | Averaging
    sampling: Options

    def carry_out(self, progress: Progress) -> lb.Fit:
        given, priors = self.specification, self.priors
        formula, path = given.formula, given.source.path
        options = given.options | dict(self.sampling)
        names: Sequence[str] = ()
        terms: Sequence[str] = ()
        if priors.force if isinstance(priors, Averaging) else getattr(priors.coefficients, "cells", None):
            draft = given.draft(progress, count_rows=False)
            names, terms = draft.names, draft.terms
        if isinstance(priors, Averaging):
            return lb.select(formula, path, progress=progress, **options, **priors.options(terms))
        return lb.fit(formula, path, progress=progress, **options, **priors.options(names))


def number(text: str, what: str) -> float:
    """A typed number, or a fraction such as 10/3."""
    top, slash, bottom = text.partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        instead = f", not {quoted(text)}" if text else ""
        raise lb.LinbayesError(f"{what} must be a number such as 0.5, 1e-3 or 10/3{instead}.") from None


def count(text: str, what: str) -> int | float:
    """A typed whole number, such as 5000, 5,000 or 5e3. The library refuses one that is out of range."""
    try:
        return int(digits) if (digits := _THOUSANDS.sub("", text)).isdecimal() else float(text)
    except ValueError:
        raise lb.LinbayesError(f"{what} must be a whole number, not {quoted(text)}.") from None


def _cell_name(key: tuple[str, ...]) -> str:
    what = "mean" if len(key) == 1 else "variance" if key[0] == key[1] else "covariance"
    return f"The prior {what} of {' and '.join(map(quoted, dict.fromkeys(key)))}"
