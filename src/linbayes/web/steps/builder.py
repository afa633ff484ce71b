"""The formula builder. Its controls show what the formula says, and each of them rewrites it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape

from htmltools import HTML, Tag, TagChild, TagList, tags

from linbayes import LinbayesError
from linbayes.api.preview import Preview
from linbayes.api.results import ColumnDescription, spelled
from linbayes.api.toolkit import counted
from linbayes.web import widgets as w
from linbayes.web.columns import MOST_LISTED
from linbayes.web.formula import ROLES, Formula
from linbayes.web.steps.data import labels_of
from linbayes.web.visit import Visit, action


def _readable(visit: Visit) -> dict[str, ColumnDescription]:
    """By their names in a formula."""
    columns = visit.analysis.seen.columns if visit.analysis.seen else {}
    return {spelled(name): column for name, column in columns.items() if not column.problem}


def _formula(visit: Visit, text: str | None = None) -> Formula:
    columns = _readable(visit)
    numbers = [name for name, column in columns.items() if column.kind in ("number", "date")]
    return Formula(visit.choices["formula"] if text is None else text, list(columns), numbers)


def _first_roles(visit: Visit) -> dict[str, str]:
    """The role in which each column enters when it is ticked."""
    labelled = visit.analysis.seen.categories if visit.analysis.seen else {}
    return {
        name: "factor" if column.name in labelled else "plain" for name, column in _readable(visit).items()
    }


def _include(visit: Visit, formula: Formula, names: Iterable[str]) -> None:
    roles, taken = _first_roles(visit), {*formula.roles(), formula.response_role[0]}
    for name in names:
        if name not in taken:
            formula.set_role(name, roles.get(name, "plain"))


@contextmanager
def _moving(visit: Visit, menu: str) -> Iterator[Formula]:
    """The formula to change. It is the one from before the menu was first moved, so a choice passed costs nothing."""
    last_menu, written, before = visit.analysis.before_menu
    before = before if (last_menu, written) == (menu, visit.choices["formula"]) else visit.choices["formula"]
    yield (formula := _formula(visit, before))
    visit.set(formula=str(formula))
    visit.analysis.before_menu = menu, str(formula), before


@action
def respond(visit: Visit, column: str) -> None:
    with _moving(visit, "") as formula:
        formula.set_response(column, _formula(visit).response_role[1] == "log")


@action
def log_response(visit: Visit, on: str) -> None:
    formula = _formula(visit)
    bare = formula.response[4:-1] if formula.response_role[1] == "log" else formula.response
    formula.response = f"log({bare})" if on else bare
    visit.set(formula=str(formula))


@action
def give_role(visit: Visit, column: str, role: str) -> None:
    with _moving(visit, column) as formula:
        if role == "yes":
            _include(visit, formula, [column])
        else:
            formula.set_role(column, role)


@action
def include_all(visit: Visit) -> None:
    _include(visit, formula := _formula(visit), [*_readable(visit)][:MOST_LISTED])
    visit.set(formula=str(formula))


@action
def include_none(visit: Visit) -> None:
    visit.set(formula=f"{_formula(visit).response} ~ 1")


@action
def join(visit: Visit, first_box: str, second_box: str) -> None:
    """Add an interaction, or a slope that varies by group."""
    formula, first, second = _formula(visit), visit.choices[first_box], visit.choices[second_box]
    if not first or not second or first == second:
        raise LinbayesError("Choose two different columns, and then press Add.")
    _include(visit, formula, (first, second))
    (formula.interact if first_box == "first" else formula.vary)(first, second)
    visit.set(formula=str(formula), **{first_box: "", second_box: ""})


def builder(visit: Visit) -> TagChild:
    seen, formula, choices = visit.preview(), _formula(visit), visit.choices
    (response, form), roles = formula.response_role, formula.roles()
    listed = dict(list(_readable(visit).items())[:MOST_LISTED])
    names = {name: column.name for name, column in listed.items()}
    numeric = {name: column.name for name, column in listed.items() if column.kind != "text"}
    head = tags.tr(tags.th("Covariate", scope="col"), tags.th("Enters", scope="col"))
    rows = (
        _row(seen, name, column, roles.get(name, "")) for name, column in listed.items() if name != response
    )
    cut = f"The first {MOST_LISTED:,} columns. Type the others' names, or . for all."

    def pair(first: str, second: str, what: str) -> Tag:
        add = w.button("Add", join, first, second, aria_label=f"Add {what}")
        return tags.div(w.box(choices, first, names), w.box(choices, second, names), add, class_="pair")

    return TagList(
        tags.div(
            tags.label("Response", for_="response"),
            w.menu(numeric, response or formula.response, w.edit(respond), id="response"),
            w.tick("Log", form == "log", w.edit(log_response)),
            tags.div(w.button("All", include_all), w.button("None", include_none), class_="line"),
            class_="line response",
        ),
        tags.div(tags.table(tags.thead(head), tags.tbody(HTML("".join(rows)))), class_="ticks sheet"),
        w.hint(cut) if len(seen.columns) > MOST_LISTED else None,
        *(
            w.problem(f"Not listed: {column.problem}")
            for column in [c for c in seen.columns.values() if c.problem][:5]
        ),
        pair("first", "second", "the interaction"),
        w.folded("Slopes that vary by group", pair("slope", "slope_by", "the varying slope")),
    )


def _row(seen: Preview, name: str, column: ColumnDescription, role: str) -> str:
    """As markup, since a thousand rows of `Tag`s would slow every click."""
    is_number = column.kind == "number"
    impossible = {"log": not (is_number and column.min > 0), "square": not is_number}
    impossible |= dict.fromkeys(("spline", "factor"), column.kind not in ("number", "date"))
    offered = {key: label for key, (label, _) in ROLES.items() if key == role or not impossible.get(key)}
    kind = counted(len(column.levels), "level") if column.levels else "" if is_number else column.kind
    kind = labels_of(seen, column.name) if column.name in seen.categories else kind
    edit, title = f'data-edit="{escape(w.edit(give_role, name)["data-edit"])}"', escape(column.name)
    return (
        f'<tr><th scope="row" title="{escape(column.label or "")}"><label class="tick">'
        f'<input type="checkbox" {edit} aria-label="Include {title}"{" checked" * bool(role)}>{title}</label>'
        f'<small>{escape(kind)}</small></th><td><select {edit} aria-label="How {title} enters">'
        f"{w.options({'': 'Left out'} | offered, role)}</select></td></tr>"
    )
