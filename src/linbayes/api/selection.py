"""Bayesian model averaging: `select`, and what it gives."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from linbayes.analysis.averaged_prediction import averaged_predictor, averaged_sample, some_predictions
from linbayes.api.options import (
    ReadingOptions,
    SelectOptions,
    make_reading,
    make_request,
    refuse_swapped,
    several,
)
from linbayes.api.plots import plot_folder, save_figure
from linbayes.api.work import working_on
from linbayes.core import limits, priors
from linbayes.core.errors import ConvergenceWarning, LinbayesError
from linbayes.core.files import PathLike, replacing
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.core.request import DEFAULT_LEVEL, Request, checked_level, require_choice, whole_number
from linbayes.core.wording import quoted, suggestion
from linbayes.language.priors import parse_model_prior
from linbayes.plots.files import FORMATS
from linbayes.render.blocks import Block
from linbayes.render.progress import shown_progress
from linbayes.results.forecaster import Forecaster
from linbayes.results.output import Output, by_column
from linbayes.results.prediction import Prediction, as_table, checked_draws, gather
from linbayes.rows.small_parts import in_small_parts
from linbayes.solvers.averaging.posterior import (
    AveragedEstimate,
    ModelRow,
    SelectionSummary,
    summarize_selection,
)
from linbayes.solvers.averaging.search import BEST_MODELS
from linbayes.solvers.averaging.solver import Candidates, average_models
from linbayes.solvers.averaging.tables import selection_blocks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS = {
    "inclusion": "Inclusion probabilities",
    "models": "The most probable models",
    "sizes": "The number of terms",
    "coefficients": "Averaged coefficients",
    "density": "Averaged posterior densities",
    "predictions": "Averaged predictions",
}
"""The title of each kind of plot."""

_SHOWN_MODELS = 5


@dataclass(frozen=True, repr=False, eq=False)
class ModelAverage(Output):
    """What `linbayes.select` gives. `average["Age"]` is one coefficient, with `.mean`, `.sd`, `.low` and so on."""

    record: SelectionSummary
    shown_models: int
    full: bool

    def __getitem__(self, name: str) -> AveragedEstimate:
        rows = {row.name: row for row in self.record.parameters}
        if name not in rows:
            raise LinbayesError(f"There is no parameter {quoted(name)}. {suggestion(str(name), rows)}")
        return rows[name]

    @property
    def inclusion(self) -> dict[str, float]:
        """Each term's posterior probability of being in the model."""
        return {term.name: term.inclusion_probability for term in self.record.terms}

    @property
    def models(self) -> tuple[ModelRow, ...]:
        """Up to 100 of the most probable models, the best first, each with `.terms` and `.probability`."""
        return self.record.models

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know, the serious things first."""
        return self.record.findings

    @property
    def request(self) -> Request:
        """With `keywords`, all that is needed to repeat the run."""
        return self.record.result.request

    @property
    def keywords(self) -> dict[str, Any]:
        """The options of `select` that `fit` lacks, where they differ from their defaults."""
        candidates, level = self.record.result.candidates, self.record.level
        options = {
            "model_prior": candidates.model_prior != priors.BetaBinomial() and str(candidates.model_prior),
            "g": candidates.g,
            "force": list(candidates.force),
            "level": level != DEFAULT_LEVEL and level,
            "models": self.shown_models != _SHOWN_MODELS and self.shown_models,
            "full": self.full,
        }
        return {name: value for name, value in options.items() if value}

    def blocks(self) -> Sequence[Block]:
        return selection_blocks(self.record, self.shown_models, self.full)

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict()

    def columns(self) -> Mapping[str, Any]:
        columns = by_column([row.to_dict() for row in self.record.parameters])
        return {key: values for key, values in columns.items() if key == "name" or not np.isnan(values).all()}

    def predict(
        self,
        new_data: Any,
        level: float | None = None,
        *,
        original_units: bool = False,
        draws: int = 0,
        seed: int | None = None,
        output: PathLike | None = None,
        progress: Progress | None = None,
        scheduler: str | None = None,
        client: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Prediction:
        """Predictions averaged over the models, with intervals that allow for not knowing which is right.

        The options are those of `Fit.predict`.
        """
        result, draws = self.record.result, checked_draws(draws)
        level, design = checked_level(self.record.level if level is None else level), result.design
        seed = self.request.sampling.seed if seed is None else whole_number("seed", seed, 0)
        predictor, rng = averaged_predictor(result, level), np.random.default_rng([seed or 0, 1])
        forecaster = Forecaster(design, predictor, original_units=original_units, keep_rows=bool(draws))
        how = replace(make_reading(reading, result), keep_empty_rows=True)
        with working_on(as_table(new_data, design), how, progress, scheduler, client) as work:
            return gather(
                forecaster,
                design.select(work.table, response=False),
                in_small_parts(work.scan),
                level,
                output,
                drawing=(averaged_sample(result, draws, rng), rng) if draws else None,
            )

    def plot(self, kind: str = "inclusion", *, new_data: Any = None) -> "Figure":
        """A Matplotlib figure of the "inclusion" probabilities, "models", "sizes", "coefficients" or "density".

        "predictions" shows those of `new_data`, or else those of the fitted rows beside their responses.
        """
        require_choice("plot", kind, tuple(PLOTS))
        from linbayes.solvers.averaging import plots as selection

        record, result = self.record, self.record.result
        if kind != "predictions":
            if new_data is not None:
                raise LinbayesError(
                    f'The {kind} plot has no use for new_data. Ask for the plot "predictions".'
                )
            return getattr(selection, kind)(record)
        data = result.rows if new_data is None else as_table(new_data, result.design)
        with working_on(data, self.request.reading) as work:
            new = None if new_data is None else work.table
            return selection.predictions(record, some_predictions(result, record.level, new, work.scan))

    def report(self, path: PathLike, *, progress: Progress | None = None) -> None:
        """Write one self-contained HTML page."""
        from linbayes.api.selection_report import selection_report_html

        with (
            shown_progress(progress) as shown,
            replacing(path) as scratch,
        ):
            scratch.write_text(selection_report_html(self, shown), encoding="utf-8")

    def save_plots(self, folder: PathLike, format: str = "png") -> list[Path]:
        """Write every kind of plot as png, svg or pdf, making the folder if need be."""
        require_choice("plot format", format, FORMATS)
        folder = plot_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{kind}.{format}" for kind in PLOTS]
        for kind, path in zip(PLOTS, paths, strict=True):
            save_figure(self.plot(kind), path)
        return paths


def select(
    formula: str,
    data: Any,
    *,
    model_prior: priors.Prior | str | None = None,
    g: float | None = None,
    force: str | Sequence[str] = (),
    level: float = DEFAULT_LEVEL,
    models: int = _SHOWN_MODELS,
    full: bool = False,
    progress: Progress | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Unpack[SelectOptions],
) -> ModelAverage:
    """Average over the models that can be made from a formula's terms, under Zellner's g-prior.

    A factor enters or leaves whole, an interaction needs its main effects, and the intercept is always in.

    Args:
        formula, data: As for `fit`. The formula lists all the candidate terms.
        model_prior: "beta_binomial" (the default: every number of terms is equally likely), "uniform" (every model
            is), or "binomial(p=0.2)" (each term is in with that probability).
        g: That of the g-prior: the number of observations by default.
        force: Terms that are in every model.
        level: The probability of each interval.
        models: How many of the best models to print, up to 100.
        full: Print every term, where there are more than 60.
        sampler: "exact" enumerates the models and "gibbs" samples them. "auto" enumerates up to about 25 terms.
        iterations: Each chain's passes over all the terms. If unset, four chains run until they converge. Where the
            models are enumerated, it is the number of draws behind the intervals of predictions.
        burn_in, chains, seed, subset, weights, counts, progress, scheduler, client: As for `fit`, like the options
            for reading.
    """
    refuse_swapped(formula, data)
    for name in options:
        require_choice("option", name, tuple(SelectOptions.__annotations__))
    request, level, models = (
        make_request(formula, options),
        checked_level(level),
        whole_number("models", models, 0),
    )
    limits.require_within(models, BEST_MODELS, "The number of models to print")
    chosen = priors.BetaBinomial() if model_prior is None else parse_model_prior(str(model_prior))
    candidates = Candidates(chosen, priors.G(g).g, tuple(map(str, several(force))))
    with working_on(data, request.reading, progress, scheduler, client) as work:
        result = average_models(request, candidates, work.table, work.scan, work.progress)
        record = summarize_selection(result, level, work.progress)
    if record.converged is False:
        warnings.warn(str(record.verdict), ConvergenceWarning, stacklevel=2)
    return ModelAverage(record, models, full)
