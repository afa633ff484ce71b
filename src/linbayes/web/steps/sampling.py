"""Step 4: the sampler and the length of its chains."""

import json
from collections.abc import Sequence
from typing import Any

from htmltools import Tag, TagList, tags
from shiny import ui

from linbayes.api.keywords import FitOptions, SamplingOptions, SelectOptions
from linbayes.api.toolkit import declared
from linbayes.web import widgets as w
from linbayes.web.steps.priors import ONE_MODEL
from linbayes.web.visit import Visit

_MEANINGS = {
    "auto": "Exact wherever the model allows. Otherwise four chains run until they converge.",
    "exact": "No Monte Carlo error. Iterations is the number of independent draws, 10,000 if left blank.",
    "gibbs": "Draws each block of parameters in turn, given the others.",
    "metropolis": "A random walk whose steps are tuned before the burn-in.",
}
# The options that only some samplers take.
_CHAINS_ONLY = dict.fromkeys(("burn_in", "thin", "start"), "auto gibbs metropolis") | {
    "proposal": "metropolis"
}
_ROUND_NUMBERS = [step * 10**power for power in range(2, 6) for step in (1, 2, 5)] + [1_000_000]


def panel() -> Tag:
    samplers = w.OPTIONS["sampler"].choices
    kinds = ui.input_radio_buttons("sampler", "Sampler", dict(samplers))
    sliders = {
        "iterations": _slider("iterations", _ROUND_NUMBERS, "Of each chain, after its burn-in."),
        "burn_in": _slider(
            "burn_in", [0, *_ROUND_NUMBERS[:-3]], "Thrown away first. Setting it runs a chain."
        ),
        "thin": _slider("thin", [1, 2, 5, 10, 20, 50, 100], "Keep one iteration in so many."),
    }
    others = w.names_in(SamplingOptions, but=["sampler", *sliders])
    main = w.card(
        "",
        *(
            w.when(f"sampler={name}", tags.h2(label), w.hint(_MEANINGS[name]))
            for name, label in samplers.items()
        ),
        *(_where_it_applies(name, slider) for name, slider in sliders.items()),
        w.row(*(_where_it_applies(name, w.option(name)) for name in others)),
        w.hint(
            "With Iterations set, one chain runs unless you ask for more. The results always state their seed."
        ),
    )
    go = tags.button("Fit the model →", type="button", class_="btn btn-primary onward", data_press="go")
    return w.columns(w.card("", kinds, class_="kinds"), TagList(main, go))


def _where_it_applies(name: str, control: Tag) -> Tag:
    if name not in declared(SelectOptions):
        control = w.when(ONE_MODEL, control)
    return w.when(f"sampler={_CHAINS_ONLY[name]}", control) if name in _CHAINS_ONLY else control


def _slider(id: str, stops: Sequence[int], meaning: str) -> Tag:
    """The box holds the value. page.js keeps the slider with it, whose first stop is a blank."""
    slider = tags.input(
        {
            "aria-label": f"{w.OPTIONS[id].label or id.capitalize()} slider",
            "data-for": id,
            "data-stops": json.dumps(stops),
        },
        type="range",
        min=0,
        max=len(stops),
        value=0,
    )
    return tags.div(w.option(id), tags.div(slider, w.hint(meaning)), class_="slider")


def chosen(visit: Visit) -> dict[str, Any]:
    """The options that are in view and not blank."""
    taken = declared(SelectOptions if visit.text("prior") == "averaging" else FitOptions)
    names = (name for name in declared(SamplingOptions) if name in taken)
    return visit.options(name for name in names if visit.text("sampler") in _CHAINS_ONLY.get(name, _MEANINGS))
