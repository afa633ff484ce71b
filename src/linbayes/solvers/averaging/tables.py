"""The terms, coefficients and best models of an average, as records and as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import listed
from linbayes.design.design import Design
from linbayes.posterior.estimates import Estimate
from linbayes.render import numbers
from linbayes.render.blocks import Grid
from linbayes.solvers.averaging.mixture import ModelMixture
from linbayes.solvers.averaging.space import log_bayes_factor

MOST_TERMS = 60
_MODELS_IN_A_TABLE = 6
_LARGEST_FACTOR = 1e6
_STRONG = 0.95


@dataclass(frozen=True)
class TermRow:
    """`bayes_factor` is the posterior odds of the term's being in, over the prior odds."""

    name: str
    inclusion_probability: float
    prior_probability: float
    bayes_factor: float
    mcse: float
    forced: bool


@dataclass(frozen=True)
class AveragedEstimate(Estimate):
    """A coefficient counts as 0 in the models without it. The last two fields average over the others alone."""

    inclusion_probability: float = 1.0
    mean_if_included: float = math.nan
    sd_if_included: float = math.nan


@dataclass(frozen=True)
class ModelRow:
    """The Bayes factor is against the model with no terms, and `r_squared` is that of least squares."""

    terms: list[str]
    probability: float
    log_bayes_factor: float
    r_squared: float


def term_rows(mixture: ModelMixture, design: Design) -> tuple[TermRow, ...]:
    search, forced = mixture.search, mixture.space.forced
    after, before = search.inclusion, search.prior_inclusion
    with np.errstate(divide="ignore", invalid="ignore"):
        # Nearer to 1 than this, what is left of a probability is rounding error.
        factors = after / np.where(after > 1 - 1e-12, 0.0, 1 - after) * (1 - before) / before
    mcse = search.sampled.mcse if search.sampled else np.full(len(after), np.nan)
    columns = after, before, np.where(forced, np.nan, factors), mcse, forced
    rows = zip(design.terms, *(column.tolist() for column in columns), strict=True)
    return tuple(TermRow(term.label, *values) for term, *values in rows)


def model_rows(mixture: ModelMixture, design: Design) -> tuple[ModelRow, ...]:
    space, search = mixture.space, mixture.search
    rss = mixture.least_squares(search.best)[0]
    evidence = log_bayes_factor(rss, search.best @ space.widths, space.g, space.df)
    labels = np.array([term.label for term in design.terms], dtype=object)
    rows = np.column_stack([search.best_probabilities, evidence, np.maximum(1 - rss, 0.0)]).tolist()
    return tuple(ModelRow(labels[model].tolist(), *row) for model, row in zip(search.best, rows, strict=True))


def term_grid(terms: Sequence[TermRow], sampled: bool, notes: list[str]) -> Grid:
    headers = ["Term", "Probability", *["MCSE"] * sampled]
    rows = [
        [term.name, "forced" if term.forced else numbers.probability(term.inclusion_probability)]
        + ["" if term.forced else numbers.decimals(term.mcse, 4)] * sampled
        for term in terms
    ]
    if not any(math.isnan(term.prior_probability) for term in terms):
        headers += ["Prior", "Bayes factor"]
        for term, row in zip(terms, rows, strict=True):
            factor = ">1e6" if term.bayes_factor > _LARGEST_FACTOR else numbers.significant(term.bayes_factor)
            row += ["", ""] if term.forced else [numbers.probability(term.prior_probability), factor]
    return Grid(headers, rows, "Inclusion probabilities", notes)


def coefficient_grid(estimates: Sequence[AveragedEstimate], level: float, notes: list[str]) -> Grid:
    rows = []
    for row in estimates:
        values = [row.mean, row.sd, row.low, row.high, row.mean_if_included, row.sd_if_included]
        cells = numbers.to_spread(values, row.sd_if_included if row.sd_if_included > 0 else row.sd)
        cells[4:4] = [numbers.probability(row.probability_positive)]
        if row.name in (SIGMA2.name, "sigma"):  # It is positive, and in every model.
            cells[4:] = ["", "", ""]
        rows.append([row.name, *cells])
    headers = ["Parameter", "Mean", "SD", *numbers.interval_headers(level), "P(>0)", "Mean if in", "SD if in"]
    note = "A coefficient counts as 0 in the models without it. The last two columns leave those models out."
    return Grid(headers, rows, "Coefficients, averaged over the models", [note, *notes])


def model_grids(models: Sequence[ModelRow], ranked: Sequence[str], sampled: bool) -> list[Grid]:
    """The models side by side, a few to a table, with the terms in the `ranked` order."""
    grids = []
    title = "The most probable models" + " that the chains met" * sampled
    key = "x marks a term that is in. The Bayes factor is against the model with no terms."
    for first in range(0, len(models), _MODELS_IN_A_TABLE):
        some = models[first : first + _MODELS_IN_A_TABLE]
        held = [set(model.terms) for model in some]
        names = [name for name in ranked if any(name in terms for terms in held)]
        rows = [[name, *("x" if name in terms else "·" for terms in held)] for name in names[:MOST_TERMS]]
        rows += [
            ["Number of terms", *(f"{len(terms):,}" for terms in held)],
            ["Probability", *(_model_probability(model.probability) for model in some)],
            ["Log Bayes factor", *(numbers.decimals(model.log_bayes_factor, 2) for model in some)],
            ["R²", *(numbers.decimals(model.r_squared, 3) for model in some)],
        ]
        notes = [] if first else [key]
        if len(names) > MOST_TERMS:
            notes.append(f"The {MOST_TERMS} most probable of their {len(names):,} terms are shown.")
        if not first and math.isnan(some[0].probability):
            notes.append("The chains met these models too seldom to give their probabilities.")
        headers = ["Term", *(f"Model {first + place + 1}" for place in range(len(some)))]
        grids.append(Grid(headers, rows, "" if first else title, notes))
    return grids


def _model_probability(value: float) -> str:
    return numbers.significant(value) if value < 0.01 else numbers.probability(value)


def inclusion_in_words(ranked: Sequence[TermRow]) -> list[str]:
    """The terms that were not forced in, by how probably they belong in the model."""
    bands = {
        f"Very probably in the model (above {_STRONG:.0%})": (_STRONG, 2.0),
        "More likely in than out": (0.5, _STRONG),
        "More likely out than in": (-1.0, 0.5),
    }
    sentences = [
        f"{label}: {listed(names)}."
        for label, (low, high) in bands.items()
        if (names := [t.name for t in ranked if not t.forced and low < t.inclusion_probability <= high])
    ]
    return [" ".join(sentences)] if sentences else []
