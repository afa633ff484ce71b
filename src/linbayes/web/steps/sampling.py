"""Step 4: the sampler and the length of its chains."""

from contextlib import suppress
from typing import Any

from htmltools import Tag, TagChild, TagList, tags

from linbayes import LinbayesError
from linbayes.web import widgets as w
from linbayes.web.boxes import BOXES, in_groups
from linbayes.web.choices import Choices
from linbayes.web.visit import Visit, action, go

_MEANINGS = {
    "auto": "Exact wherever the model allows. Otherwise four chains run until they converge.",
    "exact": "No Monte Carlo error. Iterations is the number of independent draws, 10,000 if left blank.",
    "gibbs": "Draws each block of parameters in turn, given the others.",
    "metropolis": "A random walk whose steps are tuned before the burn-in.",
}
_ROUND_NUMBERS = [step * 10**power for power in range(2, 6) for step in (1, 2, 5)] + [1_000_000]
_SLIDERS = {
    "iterations": (_ROUND_NUMBERS, "Of each chain, after its burn-in."),
    "burn_in": ([0, *_ROUND_NUMBERS[:-3]], "Thrown away first. Setting it runs a chain."),
    "thin": ([1, 2, 5, 10, 20, 50, 100], "Keep one iteration in so many."),
}


@action
def slide(visit: Visit, name: str, place: str) -> None:
    """A slider's first place stands for a blank box."""
    visit.set(**{name: str(["", *_SLIDERS[name][0]][int(place)])})


def panel(visit: Visit) -> Tag:
    choices = visit.choices
    main = w.card(
        BOXES["sampler"].choices[choices["sampler"]],
        w.hint(_MEANINGS[choices["sampler"]]),
        *(_slider(choices, name) for name in _SLIDERS if choices.applies(name)),
        w.row(
            *(w.box(choices, name) for name in in_groups("Sampling") if name not in ("sampler", *_SLIDERS))
        ),
        w.hint(
            "With Iterations set, one chain runs unless you ask for more. The results always state their seed."
        ),
    )
    fit = w.button("Fit the model →", go, class_="primary onward", disabled=not choices.file)
    return w.columns(w.card("", w.radios(choices, "sampler"), class_="kinds"), TagList(main, fit))


def _slider(choices: Choices, name: str) -> TagChild:
    (stops, meaning), place = _SLIDERS[name], 0
    with suppress(LinbayesError):
        if (typed := choices.value(name)) is not None:
            place = max(1, sum(stop <= typed for stop in stops))
    labels: dict[str, Any] = {
        "aria-label": f"{BOXES[name].label} slider",
        "aria-valuetext": choices[name] or "Automatic",
    }
    slider = tags.input(w.edit(slide, name), labels, type="range", min=0, max=len(stops), value=place)
    return tags.div(
        w.box(choices, name), tags.div(slider, w.hint(meaning)), class_="slider", id=f"{name}_slider"
    )
