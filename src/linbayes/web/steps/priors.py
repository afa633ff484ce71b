"""Step 3: the priors, and what they imply."""

from htmltools import Tag, TagChild, TagList, tags

from linbayes.api.toolkit import listed
from linbayes.web import widgets as w
from linbayes.web.boxes import PRIORS, in_groups
from linbayes.web.steps import prior_grid
from linbayes.web.steps.model import draft
from linbayes.web.visit import Visit


def panel(visit: Visit) -> Tag:
    choices, kind = visit.choices, visit.choices["prior"]
    title, meaning = PRIORS[kind]
    main = w.card(
        title,
        w.hint(meaning),
        w.row(
            *(
                w.box(choices, name)
                for name in ("prior_mean", "prior_variance", "full_covariance", "g", "model_prior")
            )
        ),
        w.region("forced_terms", _forced_terms, visit) if kind == "averaging" else None,
        w.region("prior_remarks", prior_grid.remarks, visit) if kind != "averaging" else None,
        w.region("prior_grid", prior_grid.grid, visit)
        if kind in ("weak", "normal", "conjugate", "g")
        else None,
    )
    of_groups = [
        name for name in in_groups("Priors") if name.startswith(("group_prior", "correlation_prior"))
    ]
    noise = w.card(
        "",
        w.row(
            w.box(
                choices, "noise_prior", {"": f"Default ({'exponential' if kind == 'weak' else 'Jeffreys'})"}
            )
        ),
        w.region("noise_range", prior_grid.noise_range, visit),
        w.folded(
            "Priors on group effects",
            *(w.row(w.box(choices, name)) for name in ("group_prior", "correlation_prior")),
            settings=choices.in_words(of_groups),
        ),
    )
    side = w.card("", w.radios(choices, "prior"), class_="kinds")
    return w.columns(
        side, TagList(main, noise if choices.applies("noise_prior") else None, w.onward("Sampling"))
    )


def _forced_terms(visit: Visit) -> TagChild:
    terms = draft(visit).terms
    unused = [term for term in visit.choices.several("force") if term not in terms]
    note = tags.p(f"Not in this model, so unused: {listed(unused)}.", class_="stale") if unused else None
    return TagList(w.some_of(visit.choices, "force", terms), note)
