"""Step 2: the formula, the errors and the rows."""

from collections.abc import Callable
from dataclasses import dataclass

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, req, ui

from linbayes.api.draft import Draft
from linbayes.api.keywords import ModelOptions, RowOptions
from linbayes.api.toolkit import counted, listed
from linbayes.web import widgets as w
from linbayes.web.choices import Declared, Specification
from linbayes.web.steps.builder import builder, suggested_formula
from linbayes.web.steps.data import Data
from linbayes.web.tasks import Task, Work, following
from linbayes.web.visit import Visit, offer, shown

MODEL_OPTIONS = w.names_in(ModelOptions, but=["prior", "noise_prior", "errors"])
_COMMON = "standardize", "robust", "cluster"
_ERRORS = {"normal": "Normal", "t": "Student-t, which resists outliers", "ar1": "Autocorrelated"}


@dataclass(frozen=True)
class ModelStep:
    """What the later steps need from this one."""

    specification: Callable[[], Specification]
    draft: Callable[[], Task[Draft]]
    errors: Callable[[], Declared]


def panel() -> Tag:
    formula = ui.input_text_area(
        "formula", "Tick terms in the builder, or type", rows=3, width="100%", spellcheck="false"
    )
    subset, *others = map(w.option, w.names_in(RowOptions))
    rows = w.folded("Subset and weights", subset, w.row(*others))
    right = TagList(
        w.card("Formula", formula, ui.output_ui("formula_check", aria_live="polite")),
        w.card(
            "",
            ui.input_radio_buttons("errors", "Errors", _ERRORS, inline=True),
            w.when("errors=t", w.text_box("errors_df", "Degrees of freedom", placeholder="Estimate them")),
            w.when(
                "errors=ar1", w.text_box("errors_time", "Time column", placeholder="The order of the rows")
            ),
            w.when("errors=ar1", w.text_box("errors_by", "Series column", placeholder="One series")),
            *map(w.option, _COMMON),
            w.folded(
                "Spread, censoring, quantiles and group priors",
                *(w.option(name) for name in MODEL_OPTIONS if name not in _COMMON),
            ),
            rows,
            class_="labelled",
        ),
        w.onward("Priors"),
    )
    return tags.div(w.card("Formula builder", ui.output_ui("builder")), tags.div(right), class_="halves")


def serve(visit: Visit, data: Data) -> ModelStep:
    formulas: dict[tuple[str, ...], str] = {}
    """The formula that was in use with each earlier set of columns."""
    names: tuple[str, ...] = ()

    @visit.effect
    def _follow_the_columns() -> None:
        nonlocal names
        description = data.preview().description
        with reactive.isolate():
            formulas[names] = visit.text("formula")
        earlier, names = names, tuple(column.name for column in description.entries)
        if not (formulas[earlier] and set(earlier) <= set(names)):
            ui.update_text_area("formula", value=formulas.get(names) or suggested_formula(description))
            ui.update_text("subset", value="")
        every = {column.name: column.kind for column in description.entries}
        for id in (name for name, option in w.OPTIONS.items() if option.metavar == "COLUMN"):
            usable = [name for name, kind in every.items() if kind == "number" or id == "cluster"]
            offer(id, {"": "None"} | {name: name for name in usable}, visit)

    def terms() -> Work[TagChild]:
        description = data.preview().description
        return lambda _: builder(description)

    visit.slow_output(terms, "builder", after=data.reading)

    @reactive.calc
    def specification() -> Specification:
        return Specification(data.source(), visit.text("formula"), visit.options(w.names_in(RowOptions)))

    @following
    def draft() -> Work[Draft]:
        req(data.preview())
        return specification().draft

    @visit.output
    def formula_check() -> TagChild:
        return shown(draft(), _verdict)

    def errors() -> Declared:
        if visit.text("errors") == "ar1":
            columns = {key: visit.text(f"errors_{key}") for key in ("time", "by")}
            return Declared(f"ar1({', '.join(f'{key}={text!r}' for key, text in columns.items() if text)})")
        df = visit.text("errors_df")
        return Declared("t", {"df": df} if df else {}) if visit.text("errors") == "t" else Declared("normal")

    return ModelStep(specification, draft, errors)


def _verdict(draft: Draft) -> TagChild:
    row_counts, columns = draft.row_counts, draft.names
    left_out = f" Left out: {row_counts.reasons()}." * (row_counts.used < row_counts.read)
    size = f"{counted(len(columns), 'coefficient')}, {counted(row_counts.used, 'row')}."
    return tags.p(tags.strong(size), f"{left_out} ", tags.span(listed(columns, most=12)), class_="fine")
