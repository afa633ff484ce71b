"""Step 4: the sampler and the length of its chains."""

import json
from collections.abc import Sequence
from typing import Any

from htmltools import Tag, TagList, tags
from shiny import ui

from linbayes.web import widgets as w
from linbayes.web.choices import count
from linbayes.web.steps.priors import ONE_MODEL
from linbayes.web.visit import Visit

_SAMPLERS = {
    "auto": ("Automatic", "Exact wherever the model allows. Otherwise four chains run until they converge."),
    "exact": (
        "Exact",
        "No Monte Carlo error. Iterations is the number of independent draws, 10,000 if left blank.",
    ),
    "gibbs": ("Gibbs", "Draws each block of parameters in turn, given the others."),
    "metropolis": ("Metropolis", "A random walk whose steps are tuned before the burn-in."),
}
_PROPOSALS = {"": "From the Hessian", "identity": "Identity"}
_ROUND_NUMBERS = [step * 10**power for power in range(2, 6) for step in (1, 2, 5)] + [1_000_000]


def panel() -> Tag:
    kinds = ui.input_radio_buttons(
        "sampler", "Sampler", {name: label for name, (label, _) in _SAMPLERS.items()}
    )
    main = w.card(
        "",
        *(
            w.when(f"sampler={name}", tags.h2(label), w.hint(text))
            for name, (label, text) in _SAMPLERS.items()
        ),
        _slider("iterations", "Iterations", _ROUND_NUMBERS, "Of each chain, after its burn-in."),
        w.when(
            "sampler=auto gibbs metropolis",
            _slider(
                "burn_in", "Burn-in", [0, *_ROUND_NUMBERS[:-3]], "Thrown away first. Setting it runs a chain."
            ),
            w.when(
                ONE_MODEL,
                _slider("thin", "Thinning", [1, 2, 5, 10, 20, 50, 100], "Keep one iteration in so many."),
            ),
        ),
        w.row(
            w.text_box("chains", "Chains", placeholder="Automatic"),
            w.text_box("seed", "Seed", placeholder="New each time"),
            w.when("sampler=metropolis", w.when(ONE_MODEL, w.menu("proposal", "Proposal", _PROPOSALS))),
        ),
        w.hint(
            "With Iterations set, one chain runs unless you ask for more. The results always state their seed."
        ),
    )
    go = tags.button("Fit the model →", type="button", class_="btn btn-primary onward", data_press="go")
    return w.columns(w.card("", kinds, class_="kinds"), TagList(main, go))


def _slider(id: str, label: str, stops: Sequence[int], meaning: str) -> Tag:
    """The box holds the value. page.js keeps the slider with it, whose first stop is a blank."""
    slider = tags.input(
        {"aria-label": f"{label} slider", "data-for": id, "data-stops": json.dumps(stops)},
        type="range",
        min=0,
        max=len(stops),
        value=0,
    )
    return tags.div(
        w.text_box(id, label, placeholder="Automatic"), tags.div(slider, w.hint(meaning)), class_="slider"
    )


def chosen(visit: Visit) -> dict[str, Any]:
    """The options that are in view and not blank."""
    sampler, one_model = visit.text("sampler"), visit.text("prior") != "averaging"
    names = ["iterations", "chains", "seed"] + (
        ["burn_in", *["thin"] * one_model] if sampler != "exact" else []
    )
    options: dict[str, Any] = {name: count(name, text) for name, text in visit.filled(*names).items()}
    return (
        options
        | {"sampler": sampler}
        | (visit.filled("proposal") if sampler == "metropolis" and one_model else {})
    )
