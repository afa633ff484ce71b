"""Step 2: the formula, the errors and the rows."""

from htmltools import Tag, TagChild, TagList, tags

from linbayes.api.draft import Draft
from linbayes.api.results import spelled
from linbayes.api.toolkit import counted, listed
from linbayes.web import widgets as w
from linbayes.web.boxes import BOXES, OPTIONS, in_groups
from linbayes.web.choices import OF_THE_DESIGN, drafted
from linbayes.web.columns import MOST_LISTED, require_known_levels
from linbayes.web.steps.builder import builder
from linbayes.web.visit import Visit, action

_COMMON = "robust", "cluster", "standardize"


def draft(visit: Visit) -> Draft:
    require_known_levels(visit.choices["subset"], visit.preview())
    return visit.need(drafted, visit.choices.only(*OF_THE_DESIGN))


@action
def add_term(visit: Visit, name: str, column: str) -> None:
    visit.set(**{name: " + ".join(filter(None, [visit.choices[name].strip(), column]))})


def panel(visit: Visit) -> Tag:
    choices, seen = visit.choices, visit.analysis.seen
    columns = list(seen.columns.values())[:MOST_LISTED] if seen else []
    every = {spelled(column.name): column.name for column in columns}

    def box(name: str) -> TagChild:
        """Where a box takes columns, they are offered."""
        if BOXES[name].metavar == "TERMS":
            more = w.menu(
                {"": "Add a column"} | every,
                "",
                w.edit(add_term, name),
                aria_label=f"Add to {BOXES[name].label}",
            )
            return tags.div(w.box(choices, name), more, class_="pair")
        if BOXES[name].metavar != "COLUMN":
            return w.box(choices, name)
        if BOXES[name].repeated:
            return w.some_of(choices, name, every.values(), most=2)
        return w.box(
            choices, name, {column.name: column.name for column in columns if column.kind == "number"}
        )

    def fold(title: str, names: list[str]) -> Tag:
        return w.folded(title, *map(box, names), settings=choices.in_words(names))

    others = [name for name in in_groups("Model") if name in OPTIONS and name not in (*_COMMON, "errors")]
    formula = w.text_area(choices, "formula", "Choose terms in the builder, or type")
    right = TagList(
        w.card("Formula", formula, w.region("formula_check", _verdict, visit)),
        w.card(
            "",
            w.radios(choices, "errors"),
            w.row(
                w.box(choices, "errors_t_df"),
                w.box(
                    choices, "errors_ar1_time", {spelled(c.name): c.name for c in columns if c.kind != "text"}
                ),
                w.box(choices, "errors_ar1_by", every),
            ),
            *map(box, _COMMON),
            fold("Spread, censoring and quantiles", others),
            fold("Subset and weights", in_groups("Rows")),
        ),
        w.onward("Priors"),
    )
    return tags.div(
        w.card("Formula builder", w.region("builder", builder, visit)), tags.div(right), class_="halves"
    )


def _verdict(visit: Visit) -> TagChild:
    row_counts, columns = (found := draft(visit)).row_counts, found.names
    left_out = f" Left out: {row_counts.reasons()}." * (row_counts.used < row_counts.read)
    size = f"{counted(len(columns), 'coefficient')}, {counted(row_counts.used, 'row')}."
    return tags.p(
        tags.strong(size), f"{left_out} ", tags.span(listed(columns, most=12)), class_="fine", role="status"
    )
