"""What to write in place of Stata's, fixest's and ivreg's notation."""

import re

from linbayes.core.errors import FormulaError
from linbayes.language.tree import Span

NO_INSTRUMENTS = (
    "Instrumental variables are not supported. After a formula's one bar stand the factors to absorb, as in "
    "y ~ x | firm + year."
)
FOREIGN_FUNCTIONS = ("i", "vce", "cluster", "absorb")
_ADVICE = {
    r"(vce\s*\(\s*cl|\bcluster\s*(\(|=(?!=))|vcov\s*=\s*~)": "Use the option --cluster, or cluster= in Python.",
    r"(vce\s*\(|vcov\s*=|,\s*r(obust)?\s*$)": "Robust intervals are an option: --robust, or robust=True in Python.",
    r"(\babsorb\s*\(|,\s*fe\s*$)": "Fixed effects are absorbed after a bar, as in y ~ x | firm + year.",
    r",\s*re\s*$": "Random effects are written y ~ x + (1 | firm).",
    r"#+": "Write a:b for an interaction, and a * b for that with its main effects.",
    r"\bi\s*\(": "Write factor(year), factor(year, reference=2004), or factor(year):x for a slope in each year.",
    r"\|[^()]*\w\[": "Slopes cannot be absorbed. Write factor(firm):x among the terms, or (x | firm) to pool them.",
    r"~[^~]*\|[^~]*~": NO_INSTRUMENTS,
    r"[+~]\s*\(\s*\w+\s*=[^=]": NO_INSTRUMENTS,
}
_LONGEST_SEARCHED = 2000
_QUOTED = re.compile(r"""([`"']).*?\1""")
_PREFIXED = re.compile(r"(i|c|i?b(\d+)|[LFDlfd]\d*)\.(.+)")


def other_notation(formula: str) -> FormulaError | None:
    """For a formula that is in error: the advice for the first habit that is found outside quotes."""
    plain = _QUOTED.sub(lambda quote: "_" * len(quote[0]), formula[:_LONGEST_SEARCHED])
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, plain):
            return Span(formula, *found.span()).error(advice)
    return None


def prefix_advice(name: str) -> tuple[str, str] | None:
    """For a name such as Stata's `i.year`: the column that it is about, and what to write."""
    if not (found := _PREFIXED.fullmatch(name)):
        return None
    prefix, reference, column = found.groups()
    if prefix == "c":
        return column, f"A column of numbers needs no prefix: write {column}."
    if prefix != "i" and not reference:
        return column, "Lags, leads and differences are not supported. Add the column to the data."
    setting = f", reference={reference}" if reference else ""
    return (
        column,
        f"Write factor({column}{setting}) for a dummy for each value, or absorb them: y ~ x | {column}.",
    )
