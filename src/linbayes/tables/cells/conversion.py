"""Turning text cells into values under an inferred format. A cell that does not fit is refused by its row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat
from linbayes.core.wording import counted, quoted
from linbayes.tables.batch import ColumnInfo, Labels, Origin, Values
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.dates import clock_days, date_readings, iso_days
from linbayes.tables.cells.labels import labels_of, tidy, tidy_levels
from linbayes.tables.cells.numbers import Stored, parse_number, plain_numbers, split_sign, written_numbers
from linbayes.tables.cells.recognition import BOOLEANS
from linbayes.tables.column import as_doubles
from linbayes.tables.origins import RowSpan, footer_advice

_SIDES = {"<": "below", "≤": "below", ">": "above", "≥": "above"}

_Readings = Callable[[str], set[float]]
"""Every value that a cell could have: none for a stray cell, and two for an ambiguous one."""

HOLDS = {"number": "numbers", "date": "dates", "boolean": "true and false", "text": "text"}


def without_codes(values: FloatArray, conventions: Conventions) -> FloatArray:
    """Numbers with the user's missing codes made NaN."""
    codes = conventions.missing_numbers
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def as_fitted(name: str, values: Any, info: ColumnInfo, form: ColumnFormat, conventions: Conventions) -> Any:
    """A column in the units that a fit had, or an error if it seems to be in others."""
    earlier = conventions.earlier(name)
    if not earlier or form.kind == "text" or form.sign:
        return values
    if earlier.above_one and 0 < np.abs(np.nan_to_num(as_doubles(values))).max(initial=0) < 1:
        raise DataError(
            f"The numbers in column {quoted(name)} are all below 1, but those that were fitted were percentages, "
            "with 50% read as 50. If they are fractions, multiply them by 100. If not, give them as text: '0.5%'."
        )
    if not conventions.first_release:
        return values
    if info.stored_as == "ticks" or {info.kind, earlier.kind} == {"date", "number"}:
        raise DataError(
            f"The fit was saved by linbayes 0.1.0, which may have read the dates or durations in column "
            f"{quoted(name)} in other units. Fit the model again."
        )
    return np.asarray(values, np.float32).astype(np.float64) if info.stored_as == "float32" else values


def tidy_order(info: ColumnInfo, conventions: Conventions) -> tuple[str, ...] | None:
    """A declared order of levels, tidied as `convert` tidies the cells."""
    if info.level_order is None:
        return None
    levels = dict.fromkeys(map(tidy, info.level_order))
    return tuple(level for level in levels if level not in conventions.missing_text)


def convert(name: str, cells: Labels, form: ColumnFormat, conventions: Conventions, origin: Origin) -> Values:
    """The values of one column of one batch."""
    levels = tidy_levels(cells.levels)
    if form.kind == "text":
        if levels is cells.levels and conventions.missing_text.isdisjoint(levels):
            return cells
        merged = labels_of(None if level in conventions.missing_text else level for level in levels)
        return Labels(np.append(merged.codes, np.int32(-1))[cells.codes], merged.levels)

    present = [code for code, level in enumerate(levels) if level not in conventions.missing]
    written = [levels[code] for code in present]
    values = np.full(len(levels) + 1, np.nan)
    at_once = _all_at_once(written, form)
    if at_once is not None:
        values[present] = at_once
    else:
        readings = _reader(form, conventions)
        found = [readings(cell) for cell in written]
        values[present] = [min(options) if len(options) == 1 else np.nan for options in found]
        unfit = [code for code, options in zip(present, found, strict=True) if len(options) != 1]
        rows = np.flatnonzero(np.isin(cells.codes, unfit))
        if rows.size:
            cell = levels[cells.codes[rows[0]]]
            raise _refusal(name, cell, bool(readings(cell)), form, origin, rows.tolist())
    return (without_codes(values, conventions) if form.kind == "number" else values)[cells.codes]


def _all_at_once(cells: list[str], form: ColumnFormat) -> FloatArray | None:
    if form.kind == "date":
        return iso_days(cells)
    if form.kind != "number" or not form.decimal:
        return None
    plain = None if form.sign else plain_numbers(cells, form.decimal)
    return written_numbers(cells, form.decimal, form.sign) if plain is None else plain


def _reader(form: ColumnFormat, conventions: Conventions) -> _Readings:
    def boolean(cell: str) -> set[float]:
        return {BOOLEANS[cell.lower()]} if cell.lower() in BOOLEANS else set()

    def date(cell: str) -> set[float]:
        found = date_readings(cell, conventions.reading.date_order)
        return {found[order] for order in form.date_orders if order in found}

    def time(cell: str) -> set[float]:
        days = float(cell) if type(cell) is Stored or cell == "0" else clock_days(cell)
        return set() if days is None else {days}

    def number(cell: str) -> set[float]:
        digits, sign = split_sign(cell)
        in_doubt = "," in digits or conventions.plain_mark is None
        marks = form.decimal or (".," if in_doubt else ".")
        found = {value for mark in marks if (value := parse_number(digits, mark)) is not None}
        # Beside "12%", a bare 0.3 could be 0.3% or 30%.
        fits = sign == form.sign or found == {0} or (not sign and form.sign != "%")
        if any(value != value for value in found):
            return {np.nan}
        return found if fits else set()

    return {"boolean": boolean, "date": date, "number": time if form.clock else number}[form.kind]


def _refusal(
    name: str, cell: str, ambiguous: bool, form: ColumnFormat, origin: Origin, rows: list[int]
) -> DataError:
    where = f"{quoted(cell)} in {origin.place(rows[0])}"
    if ambiguous and form.kind == "date":
        return DataError(
            f"Column {quoted(name)} has {where}, and nothing shows which part is the day and which the "
            "month. Say so with --date-order dmy, mdy or ymd (date_order= in Python)."
        )
    if ambiguous:
        digits = split_sign(cell)[0]
        return DataError(
            f"Column {quoted(name)} has {where}, which is ambiguous: it could be "
            f"{parse_number(digits, '.'):.15g} or {parse_number(digits, ','):.15g}. "
            "Give the decimal mark with --decimal . or --decimal , (decimal= in Python)."
        )
    others = f", and {counted(len(rows) - 1, 'more such cell')}" if len(rows) > 1 else ""
    advice = (
        f"Correct it, declare it missing with --missing {quoted(cell)} (missing= in Python), "
        "or put the column in factor() if it holds categories."
    )
    if side := _SIDES.get(cell.lstrip()[:1]):
        advice = (
            "Such a value is censored, and to declare it missing would bias the fit. Write the limit in its place, "
            f"and if this is the response give that limit with --censored-{side} (censored_{side}= in Python)."
        )
    elif len(rows) <= 2 and origin.row_numbers()[rows[-1]] == len(rows):
        if name[:1] == "V" and name[1:].isdigit():
            first = "If that row holds the names, say so with --header (header=True in Python)."
        else:
            count = f"--header-rows {len(rows) + 1} (header_rows= in Python)"
            first = f"If that row gives units or is a second header, say so with {count}."
        advice = f"{first} Otherwise c{advice[1:]}"
    elif isinstance(origin, RowSpan) and (rest := origin.rest_from(rows[0])):
        advice += footer_advice(rest)
    holds = "times" if form.clock else HOLDS[form.kind]
    return DataError(f"Column {quoted(name)} holds {holds}, but has {where}{others}. {advice}")
