"""Dates as people write them, in days since 1970-01-01."""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.notation import DATE_ORDERS

_LANGUAGES = (
    "january february march april may june july august september october november december",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
)

MONTHS = {
    name[:size]: number
    for language in _LANGUAGES
    for number, name in enumerate(language.split(), 1)
    for size in (3, 4, 5, len(name))
} | {"mrz": 3, "mrt": 3}
"""Each month's number by its name in lower case, whole or cut short."""
del MONTHS["jui"]  # June or July.

_EPOCH = date(1970, 1, 1).toordinal()
PIVOT = 40
"""Two-digit years from this one on are in the 1900s."""

_TIME = re.compile(
    r"(.{6,40}?)(?:[t:_]|,? +)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?",
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +")
_NAME, _DAY, _YEAR = r"(?P<m>[a-zäçéû]{3,9})\.?", r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_COMPACT = re.compile(r"0*(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:[.,]0+)?", re.ASCII)
_UNAMBIGUOUS = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        _COMPACT.pattern,
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
        rf"{_DAY}\.?(?: de |[-/ ]?){_NAME},?(?: de |[-/ ]?){_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        r"(?P<y>(?:19|20)\d\d)(?:[-/](?=..)|[- ]?m)(?P<m>\d\d?)",
        r"(?P<m>\d\d?)[-/](?P<y>(?:19|20)\d\d)",
        rf"{_NAME}[-/ ]?(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}})[-/ ]{_NAME}",
    )
)
_IN_FIGURES = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?Z?", re.ASCII)
_PERIOD = re.compile(r"((?:19|20)\d\d)[-/: ]?([qw]\d\d?)|([qw]\d\d?)[-/ ]?((?:19|20)\d\d)", re.ASCII)
_CLOCK = re.compile(
    r"(?!-?\d+:\d\d$)(?:(-?\d+) days?,? \+?|(-))?"
    r"(?:(\d+):([0-5]\d)|(\d+)(?=:\d\d[.,]))(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)?",
    re.ASCII | re.IGNORECASE,
)
_SEASON = re.compile(r"(?:19|20)(\d\d)[-/](\d\d)", re.ASCII)


def days_of(moments: np.ndarray) -> FloatArray:
    """NumPy dates or durations, in days."""
    if moments.dtype.kind == "M":
        moments = moments - np.datetime64(0, "D")
    return moments / np.timedelta64(1, "D")


def iso_days(cells: Sequence[str]) -> FloatArray | None:
    """Many cells at once, if all are in ISO 8601 form. Otherwise `None`."""
    if not all(map(_ISO.fullmatch, cells)):
        return None
    try:
        return days_of(np.array([cell.removesuffix("Z") for cell in cells], dtype="datetime64[us]"))
    except ValueError:
        return None


def clock_days(cell: str) -> float | None:
    """A time of day or a duration in days. A bare 1:30 is neither: it may be hours, minutes or a ratio."""
    if not (match := _CLOCK.fullmatch(cell)):
        return None
    days, minus, hours, minutes, only_minutes, seconds, half = match.groups("")
    hour = float(hours or 0) % 12 + 12 * (half.lower() == "pm") if half else float(hours or 0)
    time = ((60 * hour + float(minutes or only_minutes)) * 60 + float(seconds.replace(",", ".") or 0)) / 86400
    return float(days or 0) + (-time if minus else time)


def is_compact(cell: str) -> bool:
    """Whether a number is also a date, like 20240131."""
    return bool(_COMPACT.fullmatch(cell) and date_readings(cell))


def is_period(cell: str) -> bool:
    """Whether a cell is a quarter or a week, like 2024Q1 or 2024-W05."""
    return bool(_PERIOD.fullmatch(cell.lower()))


def is_season(cell: str) -> bool:
    """Whether a cell could be two years running, like 2008/09."""
    match = _SEASON.fullmatch(cell)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def without_time(cell: str) -> str:
    return _split_time(cell)[0]


def short_year(day: str, order: str) -> int | None:
    """The year of what `without_time` gives, if it is written with two digits."""
    year = _fields(day, order).get(order, ("",))[0]
    return int(year) if len(year) == 2 else None


def date_readings(cell: str, order: str | None = None) -> dict[str, float]:
    """A cell's value under each order of day, month and year that makes it a date; empty if none does."""
    if not 6 <= len(cell) <= 60:
        return {}
    text, fraction = _split_time(cell)
    return {name: days + fraction for name, days in _day_readings(text, order).items()}


@lru_cache(maxsize=1 << 15)
def _day_readings(text: str, order: str | None) -> dict[str, int]:
    readings = {}
    for name, (year, month, day) in _fields(text, order).items():
        try:
            readings[name] = _date_of(year, month, day).toordinal() - _EPOCH
        except ValueError:
            continue
    return readings


def _date_of(year: str, month: str, day: str) -> date:
    """A quarter or a week stands in the month's place, and gives its first day."""
    full = int(year) + (0 if len(year) == 4 else 1900 if int(year) >= PIVOT else 2000)
    if month[0] in "qw" and month[1].isdigit():
        number = int(month[1:])
        return date(full, 3 * number - 2, 1) if month[0] == "q" else date.fromisocalendar(full, number, 1)
    return date(full, int(month) if month.isdigit() else MONTHS.get(month, 0), int(day))


def _fields(text: str, order: str | None) -> dict[str, tuple[str, str, str]]:
    if match := _IN_FIGURES.fullmatch(text):
        first, between, second, last = match.groups()
        if between[0] == "." and len(first + second + last) < 6:
            return {}  # A version or section number, such as 1.2.10.
        fields = {"dmy": (last, second, first), "mdy": (last, first, second)}
        if len(first) == len(last) == 2 and (between == "-" or order == "ymd"):
            fields["ymd"] = (first, second, last)
        return fields
    for pattern in _UNAMBIGUOUS:
        if match := pattern.fullmatch(text):
            return dict.fromkeys(DATE_ORDERS, (match["y"], match["m"], match.groupdict().get("d", "1")))
    if match := _PERIOD.fullmatch(text):
        return dict.fromkeys(DATE_ORDERS, (match[1] or match[4], match[2] or match[3], "1"))
    return {}


def _split_time(cell: str) -> tuple[str, float]:
    """The date in lower case, and the time of day as a fraction of a day in UTC."""
    text = _WEEKDAY.sub("", cell.lower())
    match = _TIME.fullmatch(text) if ":" in text else None
    if not match:
        return text, 0.0
    day, hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups()
    second = float((seconds or "0").replace(",", "."))
    if int(hours) > (12 if half else 24) or int(minutes) > 59 or second >= 61:
        return text, 0.0
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    zone = int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0)) if sign else 0
    return day, ((60 * hour + int(minutes) - zone) * 60 + second) / 86400
