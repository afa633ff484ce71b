"""Dates and durations in SAS, SPSS and Stata files: numbers that only their display format tells from others."""

import re
from collections.abc import Callable

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.tables.batch import Kind

ToDays = Callable[[FloatArray], FloatArray]

_SECONDS, _MILLISECONDS = 86_400, 86_400_000
_1960, _1582 = -3653, -141_428
"""1 January 1960 and 14 October 1582, in days since 1970-01-01."""


def unchanged(numbers: FloatArray) -> FloatArray:
    return numbers


def _ticks(in_a_day: int, origin: int = 0) -> ToDays:
    return lambda ticks: (ticks + origin * in_a_day) / in_a_day


def _periods(in_a_year: int) -> ToDays:
    """Stata's periods since 1960, as their first days. Its 52 weeks start afresh on each 1 January."""

    def to_days(periods: FloatArray) -> FloatArray:
        known = np.abs(periods) < 1e9
        years, within = np.divmod(np.where(known, np.floor(periods), 0).astype(np.int64), in_a_year)
        months, days = (0, 7 * within) if in_a_year == 52 else (within * 12 // in_a_year, 0)
        starts = (np.datetime64("1960-01") + 12 * years + months).astype("datetime64[D]")
        return np.where(known, starts.astype(np.int64) + days, np.nan)

    return to_days


# The first pattern that matches the whole format, but for its width, applies.
_FORMATS: dict[str, list[tuple[str, Kind, ToDays]]] = {
    "sas": [
        (
            r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|NLDATM\w*|\w{3}DFDT"
            r"|(B|E|IS)8601(DN|DT|DX|DZ|LX)",
            "date",
            _ticks(_SECONDS, _1960),
        ),
        (
            r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|(WEEK|WORD)DAT[EX]|WEEKDAY"
            r"|(YY)?WEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPSZ]?|(B|E|IS)8601DA|NLDATE\w*"
            r"|\w{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|HE?B?DATE|MINGUO|NENGO|PDJUL[GI]",
            "date",
            _ticks(1, _1960),
        ),
        (
            r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(B|E|IS)8601(LZ|TM|TX|TZ)",
            "number",
            _ticks(_SECONDS),
        ),
    ],
    "spss": [
        (r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR", "date", _ticks(_SECONDS, _1582)),
        (r"[DM]?TIME", "number", _ticks(_SECONDS)),
    ],
    "stata": [
        (r"%-?t[cC]([Hh]{2}|MM|mm|SS|ss|[AaPp]\.?[Mm]|[s:._+])+", "number", _ticks(_MILLISECONDS)),
        (r"%-?t[cC].*", "date", _ticks(_MILLISECONDS, _1960)),
        (r"%-?t?d.*", "date", _ticks(1, _1960)),
        (r"%-?tw.*", "date", _periods(52)),
        (r"%-?tm.*", "date", _periods(12)),
        (r"%-?tq.*", "date", _periods(4)),
        (r"%-?th.*", "date", _periods(2)),
    ],
}


def kind_and_unit(package: str, display_format: str | None, numbers: FloatArray) -> tuple[Kind, ToDays]:
    """The kind of a numeric column, and how to put its values in days if they are dates or durations."""
    name = (display_format or "").strip().rstrip("0123456789.")
    if name.lower().startswith(("%tc", "%-tc")) and np.any(np.abs(numbers) > 3653 * _MILLISECONDS):
        name = "%tc"  # Moments that are only shown as times of day: no duration lasts ten years.
    for pattern, kind, to_days in _FORMATS[package]:
        if re.fullmatch(pattern, name if package == "stata" else name.upper()):
            return kind, to_days
    return "number", unchanged
