"""Noticing a row of totals below the data, which would otherwise enter the fit as a huge outlier."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.batch import Origin

LAST_ROWS = 4
"""How far from the end a labelled row is looked for: a mean, an SD and a source may follow it."""

_LABEL = re.compile(
    r"(?:(?:grand|sub|overall)[- ]?)?(?:total[esi]?|totaal|totalt|sum|summe|summa|suma|somme|gesamt(?:summe)?"
    r"|insgesamt|mean|average|итого|всего|合计|总计|合計|합계)(?: g[ée]n[ée]ral| geral| \(.*\))?:?",
    re.IGNORECASE,
)


def refuse_labelled(
    last: Sequence[Sequence[str]], earlier: Callable[[], Sequence[Sequence[str]]], place: Callable[[int], str]
) -> None:
    """Refuse one of the last rows if it opens with a word like "Total" that is not a value of its column.

    `earlier` gives some rows from before those, and `place` words a position counted back from the end.
    """
    for index, row in enumerate(last):
        column, label = next(((i, cell.strip()) for i, cell in enumerate(row) if cell.strip()), (0, ""))
        if not _LABEL.fullmatch(label):
            continue
        others = [*earlier(), *last[:index], *last[index + 1 :]]
        values = [other[column].strip() for other in others if column < len(other)]
        is_category = label.lower() in ("mean", "average") and 2 * len(set(values)) <= len(values)
        if label not in values and not is_category:
            count = len(last) - index
            raise _refusal(place(count), f"it is labelled {quoted(label)}", count)


def refuse_sums(columns: Sequence[FloatArray], origin: Origin) -> None:
    """Refuse a last row, whatever its label, that holds the sums of the rows above."""
    filled = [values for values in columns if len(values) > 5 and np.isfinite(values[-1])]
    sums = sum(map(_ends_in_its_sum, filled))
    if sums >= 2 or sums == len(filled) == 1:
        raise _refusal(origin.place(len(filled[0]) - 1), "it holds the sums of the rows above", 1)


def _ends_in_its_sum(values: FloatArray) -> bool:
    above, last = values[:-1], float(values[-1])
    with np.errstate(all="ignore"):
        total = float(above.sum())
        total = total if total == total else float(np.nansum(above))
    if not abs(total - last) < 1e-6 * abs(last):
        return False
    return int(np.count_nonzero(np.abs(above) > 0)) >= 5 and not np.any(above == last)


def _refusal(place: str, reason: str, count: int) -> DataError:
    return DataError(
        f"There seems to be a totals row at {place}: {reason}. Delete it, or leave it out with "
        f"--skip-footer {count} (skip_footer= in Python). If it is data, give --skip-footer 0."
    )
