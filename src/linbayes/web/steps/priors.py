"""Step 3: the priors, and what they imply."""

from collections.abc import Callable

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, ui
from shiny.types import SilentException

from linbayes.api.draft import Draft
from linbayes.api.results import PriorRanges
from linbayes.web import widgets as w
from linbayes.web.choices import Averaging, Declared, NormalGrid, Priors
from linbayes.web.steps import prior_grid
from linbayes.web.steps.model import MODEL_OPTIONS, ModelStep
from linbayes.web.tasks import Work, following
from linbayes.web.visit import Visit, finished, shown

_PRIORS = {
    "flat": ("Flat", "Adds nothing to the data, so means and intervals equal those of least squares."),
    "weak": ("Weak", "Normal priors scaled to the data: they rule out only what is absurd."),
    "normal": ("Normal", "Your own means and variances, independent of sigma2."),
    "conjugate": ("Conjugate", "Your own means, with variances that are multiples of sigma2."),
    "g": ("Zellner's g", "Shrinks all slopes alike, whatever their units."),
    "ridge": (
        "Ridge",
        "Shrinks all slopes smoothly, by an amount learned from the data. For many small effects.",
    ),
    "lasso": ("Lasso", "Shrinks small slopes more than large ones, by an amount learned from the data."),
    "horseshoe": (
        "Horseshoe",
        "Leaves large slopes alone and pulls the rest to 0. For a few effects among many.",
    ),
    "averaging": (
        "Model averaging",
        "Weighs every model that the formula's terms can make, under the g-prior, and gives each term's "
        "probability of belonging. A factor enters whole, and an interaction needs its main effects.",
    ),
}
ONE_MODEL = "prior=" + " ".join(name for name in _PRIORS if name != "averaging")
"""The condition for what model averaging has no use for."""

_NOISE = {
    "default": ("Default: Jeffreys, or exponential with Weak", {}),
    "inverse_gamma": ("Inverse gamma on sigma2", {"shape": "0.0005", "scale": "0.0005"}),
    "exponential": ("Exponential on sigma", {"rate": "1"}),
    "half_normal": ("Half-normal on sigma", {"scale": "1"}),
    "half_cauchy": ("Half-Cauchy on sigma", {"scale": "1"}),
    "half_t": ("Half-t on sigma", {"df": "3", "scale": "1"}),
    "jeffreys": ("Jeffreys on sigma2", {}),
    "flat": ("Flat on sigma", {}),
}
_MODEL_PRIORS = {
    "beta_binomial": ("Beta-binomial: every size is equally likely", {}),
    "uniform": ("Uniform: every model is equally likely", {}),
    "binomial": ("Binomial: each term has probability p", {"p": "0.5"}),
}
_Families = dict[str, tuple[str, dict[str, str]]]


def panel() -> Tag:
    kinds = ui.input_radio_buttons("prior", "Prior", {name: label for name, (label, _) in _PRIORS.items()})
    noise = w.card("", _family_inputs("noise_prior", "Noise prior", _NOISE), ui.output_ui("noise_range"))
    main = w.card(
        "",
        *(w.when(f"prior={name}", tags.h2(label), w.hint(text)) for name, (label, text) in _PRIORS.items()),
        w.when(
            "prior=normal conjugate",
            w.row(
                w.text_box("prior_mean", "Mean of all", "0"),
                w.text_box("prior_variance", "Variance of all", "1000"),
                ui.input_switch("full_covariance", "Full covariance matrix"),
            ),
        ),
        w.when("prior=g averaging", w.row(w.text_box("g", "g", placeholder="Number of rows"))),
        w.when(
            "prior=averaging",
            _family_inputs("model_prior", "Model prior", _MODEL_PRIORS),
            ui.output_ui("forced_terms"),
        ),
        w.when(ONE_MODEL, ui.output_ui("prior_remarks", aria_live="polite")),
        w.when("prior=weak normal conjugate g", ui.output_ui("prior_grid")),
    )
    return w.columns(
        w.card("", kinds, class_="kinds"), TagList(main, w.when(ONE_MODEL, noise), w.onward("Sampling"))
    )


def _family_inputs(id: str, label: str, families: _Families) -> Tag:
    settings = (
        w.when(
            f"{id}={name}",
            w.row(*(w.text_box(f"{name}_{key}", key.capitalize(), value) for key, value in given.items())),
        )
        for name, (_, given) in families.items()
        if given
    )
    return w.row(
        tags.div(w.menu(id, label, {name: text for name, (text, _) in families.items()}), class_="wide"),
        *settings,
    )


def serve(visit: Visit, model: ModelStep) -> Callable[[], Priors | Averaging]:
    def family(id: str, families: _Families) -> Declared:
        name = visit.text(id)
        return Declared(name, {key: visit.text(f"{name}_{key}") for key in families.get(name, ("", {}))[1]})

    def cells() -> dict[tuple[str, ...], str]:
        typed = {
            tuple(map(str, key)): str(text) for *key, text in visit.value("prior_cells", {}).get("cells", ())
        }
        return {
            key: text for key, text in typed.items() if len(set(key)) == 1 or visit.value("full_covariance")
        }

    @reactive.calc
    def chosen() -> Priors | Averaging:
        kind = visit.text("prior")
        if kind == "averaging":
            force = tuple(map(str, visit.value("force", ())))
            return Averaging(family("model_prior", _MODEL_PRIORS), visit.text("g"), force, model.errors())
        coefficients: NormalGrid | Declared = Declared(kind, visit.filled("g") if kind == "g" else {})
        if kind in ("normal", "conjugate"):
            coefficients = NormalGrid(kind, visit.text("prior_mean"), visit.text("prior_variance"), cells())
        noise = None if visit.text("noise_prior") == "default" else family("noise_prior", _NOISE)
        return Priors(coefficients, noise, model.errors(), visit.options(MODEL_OPTIONS))

    @following
    def ranges() -> Work[PriorRanges]:
        draft, priors = finished(model.draft()), chosen()
        if isinstance(priors, Averaging):
            raise SilentException
        return lambda _: draft.prior_ranges(**priors.options(draft.names))

    def with_draft(layout: Callable[[Draft], TagChild]) -> TagChild:
        return shown(model.draft(), layout)

    @visit.output
    def prior_remarks() -> TagChild:
        standardized = bool(visit.value("standardize"))
        return with_draft(lambda _: shown(ranges(), lambda found: prior_grid.remarks(found, standardized)))

    @visit.output
    def noise_range() -> TagChild:
        return prior_grid.noise_range(finished(ranges()))

    def grid() -> Work[TagChild]:
        names, editable = (
            finished(model.draft()).names,
            visit.text("prior") in ("normal", "conjugate"),
        )
        full = editable and bool(visit.value("full_covariance"))
        return lambda _: prior_grid.grid(names, editable, full)

    visit.slow_output(grid, "prior_grid")

    @visit.output
    def forced_terms() -> TagChild:
        def terms(draft: Draft) -> TagChild:
            with reactive.isolate():
                forced = visit.value("force", ())
            labels = {term: term for term in draft.terms}
            return w.checklist("force", "Terms to keep in every model", labels, forced)

        return with_draft(terms)

    return chosen
