"""Values of columns as they are typed on the command line: `education=12,16`."""

import csv
from collections.abc import Iterable

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted


def typed_values(settings: Iterable[str]) -> dict[str, list[str]]:
    """Each column's values, as text. Commas or a repeat give several, and double quotes keep a comma in a value."""
    values: dict[str, list[str]] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        typed = [
            value.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for value in row
        ]
        if not (name.strip() and typed and all(typed)):
            raise LinbayesError(f"{quoted(setting)} is not a column and its values, as in education=12,16.")
        values.setdefault(name.strip().strip("`"), []).extend(typed)
    return values
