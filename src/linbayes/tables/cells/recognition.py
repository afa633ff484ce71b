"""Recognising whether a column of text cells holds numbers, dates, times, true and false, or plain text."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.notation import DATE_ORDERS, ColumnFormat
from linbayes.core.wording import quoted
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.dates import (
    MONTHS,
    PIVOT,
    clock_days,
    date_readings,
    is_compact,
    is_period,
    is_season,
    iso_days,
    short_year,
    without_time,
)
from linbayes.tables.cells.numbers import Stored, is_number, parse_number, plain_numbers, split_sign
from linbayes.tables.column import EXACT_BELOW

BOOLEANS = {"true": 1.0, "false": 0.0}
_FEW_CODES = 20
_ENOUGH_TO_JUDGE = 2000
_NEARLY_A_NUMBER = re.compile(
    r"[<>~≤≥(]?\s?[-+]?\d[\d.,:\s]*[^\d.,:\s]\D{0,7}"
    r"|(?:[A-Z]{1,2}\$ ?|[A-Z]{3} (?=.*[.,]))-?\d[\d.,]*|[-+]?\d*\.\d+[dD][-+]\d+"
)
_MONTH_AND_NUMBER = re.compile(r"\d\d?[-/ ](\w{3,9})|(\w{3,9})[-/ ]\d\d?")
_PLACEHOLDER = re.compile(r"[-–—?*.:/]+|\.[A-Za-z_]|#[A-Z/0]+[!?]")


AS_TEXT = ColumnFormat("text")


def infer_format(
    name: str, seen: Mapping[str, int], conventions: Conventions, as_factor: bool
) -> ColumnFormat:
    """Choose a format from the cells seen. Those that do not fit it are refused when they are converted."""
    earlier = conventions.earlier(name)
    if earlier and earlier.kind == "text":
        return AS_TEXT
    found = _format_of(name, seen, conventions, as_factor)
    is_marked = found.sign or not conventions.typed
    if (
        found.kind == "number"
        and is_marked
        and any(cell not in conventions.missing and cell != "0" for cell in seen)
    ):
        refuse_other_sign(name, found.sign, conventions)
    return found


def refuse_other_sign(name: str, sign: str, conventions: Conventions) -> None:
    """Refuse new numbers whose unit may not be that of the fit's: beside 12%, is 0.3 to be 0.3% or 30%?"""
    earlier = conventions.earlier(name)
    if not earlier or earlier.kind != "number" or sign == earlier.sign or conventions.first_release:
        return
    if "%" in (sign, earlier.sign) or (sign and earlier.sign):
        new, old = (f"the sign {each}" if each else "no sign" for each in (sign, earlier.sign))
        raise DataError(
            f"The numbers in column {quoted(name)} have {new}, but those that were fitted had {old}, so they "
            "may be in other units. Write them as the fitted ones were."
        )


def _format_of(name: str, seen: Mapping[str, int], conventions: Conventions, as_factor: bool) -> ColumnFormat:
    cells = {cell: count for cell, count in seen.items() if cell not in conventions.missing}
    if not cells:
        only_words = conventions.typed and any(seen)
        return ColumnFormat("text" if only_words else "number", conventions.reading.decimal, in_doubt=True)
    if not conventions.typed and all(cell.lower() in BOOLEANS for cell in cells):
        return ColumnFormat("boolean")

    order, earlier = conventions.reading.date_order, conventions.earlier(name)
    if as_factor and _floats_would_merge(cells, conventions):
        return AS_TEXT

    may_be_dates = earlier.kind == "date" if earlier else not (conventions.typed or as_factor)
    if may_be_dates and order != "none" and all(map(is_compact, cells)):
        return ColumnFormat("date", remark=f"numbers such as {next(iter(cells))} as dates in {quoted(name)}")

    mark = conventions.plain_mark
    if mark and not conventions.typed and plain_numbers(list(cells), mark) is not None:
        shown = conventions.reading.decimal or conventions.decimal
        return ColumnFormat("number", shown or (mark if any(mark in cell for cell in cells) else None))

    spread = list(cells)[:: 1 + len(cells) // _ENOUGH_TO_JUDGE]
    numbers = [cell for cell in spread if is_number(cell)]
    # However many cells are "-" or "?", the numbers among them are not the names of levels.
    spread = [cell for cell in spread if not (numbers and _PLACEHOLDER.fullmatch(cell))]
    if _are_most(numbers, spread, cells):
        if conventions.typed and _are_codes(numbers, cells, as_factor):
            return AS_TEXT
        form = _number_format(name, list(cells), numbers, conventions)
        if as_factor and (form.in_doubt or form.sign or not all(map(is_number, cells))):
            return AS_TEXT
        return form

    times = [cell for cell in spread if clock_days(cell) is not None]
    if not as_factor and _are_most(times, spread, cells):
        return ColumnFormat(
            "number", clock=True, remark=f"times such as {times[0]} as days in {quoted(name)}"
        )

    dates = [] if order == "none" else [cell for cell in spread if date_readings(cell, order)]
    if _are_most(dates, spread, cells) and not (len(cells) > 1 and all(map(is_season, cells))):
        if as_factor and not all(date_readings(cell, order) and not is_period(cell) for cell in cells):
            return AS_TEXT
        form = _date_format(name, list(cells), order, earlier)
        return AS_TEXT if as_factor and form.in_doubt else form

    # Many different cells such as "12.5 kg" or "Jan-24" are to be refused, and not made into dummies.
    many = len(spread) + 1 if as_factor else max(_FEW_CODES, 0.9 * len(spread))
    if order != "none" and sum(map(_is_part_of_a_date, spread)) > many:
        raise DataError(
            f"Column {quoted(name)} has dates such as {quoted(next(filter(_is_part_of_a_date, spread)))}, where "
            "the number could be a day or a year. Write them in full, as 2024-01-31 or 2024-01, or put the "
            "column in factor()."
        )
    if sum(1 for cell in spread if _NEARLY_A_NUMBER.fullmatch(cell)) > many:
        return ColumnFormat("number", conventions.plain_mark)
    return AS_TEXT


def _floats_would_merge(cells: Collection[str], conventions: Conventions) -> bool:
    """Whether some cells are identifiers too long for a float, or codes such as "1" and "01", or "1.1" and "1.10"."""
    if any(
        len(cell) > 15 and cell.lstrip("-").isdecimal() and abs(float(cell)) >= EXACT_BELOW for cell in cells
    ):
        return True
    padded = [cell for cell in cells if cell[0] == "0" and cell.isdecimal() and cell != "0"]
    bare = {cell.lstrip("0") or "0" for cell in padded}
    if len(bare) < len(padded) or not bare.isdisjoint(cells):
        return True
    # Counting on from 1.9 to 1.10, as in site.patient, shows codes even without quotes.
    counted_on = (
        cell for cell in cells if cell.endswith(".10") and f"{cell[:-2]}9" in cells and cell[:-1] in cells
    )
    if any(counted_on):
        return True
    values = plain_numbers(list(cells), ".") if conventions.marks_text else None
    return values is not None and len(np.unique(values)) < len(values)


def _is_part_of_a_date(cell: str) -> bool:
    match = _MONTH_AND_NUMBER.fullmatch(cell.lower())
    return match is not None and (match[1] or match[2]) in MONTHS


def _are_most(some: list[str], among: list[str], counts: Mapping[str, int]) -> bool:
    """Whether some cells fill half the rows, or are most of a good many different values."""
    rows = sum(counts[cell] for cell in some)
    return 2 * rows >= sum(counts[cell] for cell in among) or len(some) > max(5, len(among) - len(some))


def _are_codes(numbers: list[str], counts: Mapping[str, int], as_factor: bool) -> bool:
    """Whether numbers that are stored as text are meant as names, like "01" and "02"."""
    if any(type(cell) is Stored for cell in numbers):
        return False
    few = len(counts) <= min(_FEW_CODES, sum(counts.values()) // 2)
    return as_factor or (few and all(cell.isdigit() for cell in numbers))


def _number_format(name: str, cells: list[str], numbers: list[str], conventions: Conventions) -> ColumnFormat:
    sign = Counter(split_sign(cell)[1] for cell in numbers).most_common(1)[0][0]
    written = [split_sign(cell)[0] for cell in cells if type(cell) is not Stored]
    marked = [cell for cell in written if "." in cell or "," in cell]
    form = ColumnFormat("number", conventions.reading.decimal or _mark_needed(marked), sign)
    if form.decimal is None:
        undecided = [cell for cell in marked if is_number(cell)]
        mark = conventions.plain_mark if undecided else conventions.decimal
        if any("," in cell for cell in undecided):
            # That the fit had decimal points says little of 1,500 in a file with semicolons.
            earlier = conventions.earlier(name)
            may_group = conventions.shown or conventions.commas_separate or (earlier and earlier.grouped)
            mark = conventions.decimal if may_group or conventions.decimal == "," else None
        form = replace(form, decimal=mark, in_doubt=mark is None and bool(undecided))

    group = {".": ",", ",": ".", None: None}[form.decimal]
    grouped = group is not None and any(group in cell for cell in marked)
    sizes = [
        abs(parse_number(split_sign(cell)[0], form.decimal or ".") or 0) for cell in numbers if sign == "%"
    ]
    form = replace(form, grouped=grouped, above_one=2 * sum(size > 1 for size in sizes) > len(sizes))
    remarks = [
        conventions.typed and len(written) == len(cells) and "text taken as numbers",
        form.decimal == "," != conventions.plain_mark and marked and "decimal commas",
        grouped and f"'{group}' between thousands",
        any(cell.endswith((")", "-")) for cell in numbers) and "accountants' negatives",
        sign and f"the sign {sign} dropped",
    ]
    remark = " and ".join(words for words in remarks if isinstance(words, str) and words)
    return replace(form, remark=f"{remark} in {quoted(name)}" if remark else None)


def _mark_needed(marked: list[str]) -> str | None:
    """The mark that more cells can only be read with."""
    votes = {".": 0, ",": 0}
    for position, cell in enumerate(marked):
        with_point, with_comma = parse_number(cell, ".") is not None, parse_number(cell, ",") is not None
        if with_point != with_comma:
            votes["." if with_point else ","] += 1
        if position > _ENOUGH_TO_JUDGE and any(votes.values()):
            break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _date_format(
    name: str, cells: list[str], order: str | None, earlier: ColumnFormat | None
) -> ColumnFormat:
    if iso_days(cells) is not None:
        return ColumnFormat("date", date_orders=(order,) if order else DATE_ORDERS)
    cells = list(set(map(without_time, cells)))
    readings = [found for cell in cells if (found := date_readings(cell, order))]
    fits = Counter(name for found in readings for name in found)
    orders = (order,) if order else tuple(one for one in DATE_ORDERS if fits[one] == max(fits.values()))
    orders = tuple(one for one in orders if earlier and one in earlier.date_orders) or orders
    in_doubt = any(len({found[one] for one in orders if one in found}) > 1 for found in readings)
    remarks = []
    if len(orders) == 1:
        remarks.append({"dmy": "day first", "mdy": "month first", "ymd": "year first"}[orders[0]])
    years = {year for cell in cells if (year := short_year(cell, orders[0])) is not None}
    if years:
        remarks.append(f"years from {1900 + PIVOT} to {1999 + PIVOT}")
    if not in_doubt and {-1, 0} <= {(year - PIVOT) // 10 for year in years}:
        raise DataError(
            f"Column {quoted(name)} has the two-digit years {max(y for y in years if y < PIVOT)} and "
            f"{min(y for y in years if y >= PIVOT)}, and nothing shows their century. Write the years in full."
        )
    if any(map(is_period, cells)):
        remarks.append("each period at its first day")
    remark = f"dates with {' and '.join(remarks)} in {quoted(name)}" if remarks else None
    return ColumnFormat("date", date_orders=orders, in_doubt=in_doubt, remark=remark)
