"""The formula builder. Each tick stands for one term, which builder.js adds to the formula or takes out of it."""

import re
from collections.abc import Sequence

from htmltools import Tag, TagChild, TagList, tags

from linbayes.api.example import EXAMPLE_FILE, EXAMPLE_FORMULA
from linbayes.api.results import ColumnDescription, Description, spelled
from linbayes.api.toolkit import counted

_MOST_LISTED = 1000
_MOST_SUGGESTED_LEVELS = 12
_RESPONSE = re.compile(r"(?i)^(y|response|outcome|target)(?![a-z\d])")
_BOOKKEEPING = re.compile(r"(?i)(?<![a-z])(id|no|nr|number|sample|code|date|year)$")
_FORMS = {"Include": "{}", "Log": "log({})", "Square": "I({}^2)", "Factor": "factor({})"}


def suggested_formula(description: Description) -> str:
    """The likeliest response on all the columns that are neither labels of rows nor mostly missing."""
    names = [column.name for column in description.entries]
    if description.title == EXAMPLE_FILE and {"wage", "education", "experience", "union", "region"} <= set(
        names
    ):
        return EXAMPLE_FORMULA
    usable = [column for column in description.entries if _is_ordinary(column, description.rows)]
    measurements = (column for column in usable if column.kind == "number")
    response = min(measurements, key=_rank_as_response, default=None)
    if response is None:
        return ""
    terms = [spelled(column.name) for column in usable if column is not response]
    if len(terms) > _MOST_LISTED:
        terms = ["."]
    return f"{spelled(response.name)} ~ {' + '.join(terms) or 1}"


def _rank_as_response(column: ColumnDescription) -> int:
    return 0 if _RESPONSE.search(column.name) else 2 if _BOOKKEEPING.search(column.name) else 1


def _is_ordinary(column: ColumnDescription, rows: int) -> bool:
    if column.problem or 2 * (column.n or 0) <= rows:
        return False
    if column.kind == "text":
        return 1 < len(column.levels or ()) <= min(_MOST_SUGGESTED_LEVELS, rows / 2)
    counts_rows = (
        column.min in (0, 1)
        and column.max - column.min == rows - 1
        and column.mean * 2 == column.min + column.max
    )
    return column.sd > 0 and not counts_rows


def builder(description: Description) -> TagChild:
    columns = [column for column in description.entries if not column.problem]
    listed, numeric = columns[:_MOST_LISTED], [column for column in columns if column.kind != "text"]
    head = tags.tr(*(tags.th(text, scope="col") for text in ("Covariate", *_FORMS)))
    cut = f"The first {len(listed):,} columns. Type the others' names, or . for all." * (listed != columns)
    return TagList(
        tags.div(
            tags.label("Response", _menu("response", numeric, "Response")),
            tags.label(tags.input(type="checkbox", data_part="log"), " Log", class_="tick"),
            tags.span(class_="spacer"),
            _action("all", "All"),
            _action("none", "None"),
            class_="line",
        ),
        tags.div(tags.table(tags.thead(head), tags.tbody(*map(_row, listed))), class_="ticks sheet"),
        tags.p(cut, class_="hint") if cut else None,
        tags.div(
            tags.label("Interaction", _menu("first", listed)),
            tags.label("×", _menu("second", listed, "Second covariate of the interaction")),
            _action("interact", "Add"),
            class_="line",
        ),
    )


def _menu(part: str, columns: Sequence[ColumnDescription], label: str | None = None) -> Tag:
    options = (tags.option(column.name, value=spelled(column.name)) for column in columns)
    return tags.select(
        tags.option(value=""), *options, class_="form-select", data_part=part, aria_label=label
    )


def _action(part: str, label: str) -> Tag:
    return tags.button(label, type="button", class_="btn btn-plain", data_part=part)


def _row(column: ColumnDescription) -> Tag:
    name, is_number = spelled(column.name), column.kind == "number"
    possible = {
        "Include": True,
        "Log": is_number and column.min > 0,
        "Square": is_number,
        "Factor": is_number,
    }
    ticks = (
        tags.input(
            type="checkbox", data_form=form, data_term=term.format(name), aria_label=f"{form} {column.name}"
        )
        if possible[form]
        else None
        for form, term in _FORMS.items()
    )
    kind = counted(len(column.levels), "level") if column.levels else "" if is_number else column.kind
    label = tags.th(column.name, tags.small(kind) if kind else None, scope="row", title=column.label)
    return tags.tr(label, *map(tags.td, ticks), data_column=name)
