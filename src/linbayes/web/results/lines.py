"""Lines of Python and of the shell that give what a tab shows."""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from linbayes.api.toolkit import several


class Lines(NamedTuple):
    python: str
    command: str = ""
    """The arguments of `linbayes`, where it can do the same."""


def plotting(keywords: Mapping[str, Any]) -> Lines:
    """For the keywords of `Fit.plot`."""
    return Lines(f"fit.plot({as_keywords(keywords)}).savefig('{keywords['kind']}.png')")


def as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items() if value not in ((), [], None))


def as_flags(options: Mapping[str, Any]) -> str:
    return " ".join(
        f"--{'no-' * (not each)}{flag}" if isinstance(each, bool) else f"--{flag}={shlex.quote(str(each))}"
        for flag, value in ((name.replace("_", "-"), value) for name, value in options.items())
        for each in several(value)
    )
