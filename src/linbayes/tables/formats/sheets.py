"""Choosing one of the tables in a file that holds several."""

from collections.abc import Sequence

from linbayes.core.errors import DataError
from linbayes.core.wording import counted, listed, printable, quoted, suggestion


class ChoiceNeeded(DataError):
    """`sheets` are the names of the tables to choose from."""

    sheets: tuple[str, ...] = ()


def chosen(names: Sequence[str], sheet: str | int | None, title: str, noun: str) -> str:
    """The name that `sheet` gives, itself or by its position from 1. A single table needs no choice."""
    if sheet is None and len(names) == 1:
        return names[0]
    known = {str(place): name for place, name in enumerate(names, 1)}
    known |= {name.casefold(): name for name in names} | {name: name for name in names}
    if sheet is not None and (name := known.get(str(sheet)) or known.get(str(sheet).casefold())):
        return name
    choices = f"{counted(len(names), noun)}: {listed(map(quoted, names), 30)}."
    message = f"{printable(title)} holds {choices} Choose one with --sheet (sheet= in Python)."
    if sheet is not None:
        hint = suggestion(str(sheet), names)
        hint = f"It has {choices} They are numbered from 1." if str(sheet).isdecimal() else hint
        message = f"There is no {noun} {quoted(sheet)} in {printable(title)}. {hint}"
    error = ChoiceNeeded(message)
    error.sheets = tuple(names)
    raise error
