"""Noticing rows that hold the sums of others, which would otherwise enter the fit as huge outliers."""

from collections.abc import Callable, Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.tables.origins import RowSpan

LAST_ROWS = 4
"""How far from the end a labelled row is looked for: a mean, an SD and a source may follow it."""
_LONGEST_GROUP = 2000


def refuse_sums(columns: Sequence[FloatArray], origin: RowSpan) -> None:
    """Refuse rows, whatever their labels, that hold the sums of others: at the end, at the top or after groups."""
    size = len(columns[0]) if columns else 0
    if size <= 5:
        return
    with np.errstate(all="ignore"):
        ends = np.isfinite([values[-LAST_ROWS:] for values in columns]).sum(axis=0) > 0
        last = size - 1 - int(ends[::-1].argmax())
        totals = [_sum_of(values[: last + 1]) for values in columns]
        if _is_totals_row(last, columns, totals):
            raise totals_error(
                origin.place(last), "it holds the sums of the rows above", size - last + origin.footer
            )
        if _is_totals_row(0, columns, totals):
            raise totals_error(origin.place(0), "it holds the sums of the rows below")
        if len(columns) > 1 and (first := _first_subtotal(columns, last)):
            raise totals_error(origin.place(first), "it holds the sums of its group, as later rows do")


def refuse_sampled_sums(samples: Sequence[FloatArray], rows: float, place: Callable[[int], str]) -> None:
    """Refuse the last of about so many `rows` if it is near their sums. Each sample ends with that row."""
    filled = [values[np.isfinite(values)] for values in samples if np.isfinite(values[-1])]
    with np.errstate(all="ignore"):
        sums = sum(
            abs(values[-1]) > 10 * np.abs(values[:-1]).max()
            and 0.7 < rows * values[:-1].mean() / values[-1] < 1.4
            for values in filled
            if len(values) > 20
        )
    if _enough_columns_add_up(sums, len(filled)):
        raise totals_error(place(1), "it is about as large as the sums of the rows above", 1)


def _enough_columns_add_up(sums: int, columns: int) -> bool:
    return sums >= max(2, columns / 3) or sums == columns == 1


def _sum_of(values: FloatArray) -> float:
    total = float(values.sum())
    return total if total == total else float(np.nansum(values))


def _is_totals_row(row: int, columns: Sequence[FloatArray], totals: Sequence[float]) -> bool:
    filled = [pair for pair in zip(columns, totals, strict=True) if np.isfinite(pair[0][row])]
    sums = sum(_is_sum(float(values[row]), values, total, len(filled) == 1) for values, total in filled)
    return _enough_columns_add_up(sums, len(filled))


def _is_sum(value: float, values: FloatArray, total: float, alone: bool) -> bool:
    """Whether one of some values is the sum of the others, by more than chance."""
    miss = abs(total - 2 * value)
    if not miss < 2e-3 * abs(value) or np.count_nonzero(np.abs(values) > 0) <= 5:
        return False
    one_sign = not np.any(values * value < 0)
    if miss < 1e-6 * abs(value):
        many_digits = float(f"{value:.3g}") != value
        return one_sign or many_digits or (not alone and np.count_nonzero(np.abs(values) >= abs(value)) == 1)
    # Totals are often taken before rounding.
    return one_sign and not alone


def _first_subtotal(columns: Sequence[FloatArray], last: int) -> int | None:
    """The row that ends the first group, if groups that each end in their sums run down to the `last` row."""
    ends: list[int] = []
    start = 0
    while start < last or not ends:
        matches = np.ones(min(_LONGEST_GROUP, len(columns[0]) - start), bool)
        for values in columns:
            group = values[start : start + _LONGEST_GROUP]
            matches &= np.abs(np.nancumsum(group) - 2 * group) <= 1e-6 * np.abs(group)
            if not (found := np.flatnonzero(matches[1 if ends else 2 :])).size:
                return None
        ends.append(start + int(found[0]) + (1 if ends else 2))
        start = ends[-1] + 1
    # Columns of a few small counts add up by chance.
    varied = len(np.unique(np.abs(np.nan_to_num(columns)))) > 8
    return ends[0] if varied and len(ends) > 1 else None


def totals_error(place: str, reason: str, count: int = 0) -> DataError:
    skip = f", or leave it out with --skip-footer {count}" if count else ""
    return DataError(
        f"There seems to be a totals row at {place}: {reason}. Delete it{skip}. If it is data, give "
        "--skip-footer 0 (skip_footer= in Python)."
    )
