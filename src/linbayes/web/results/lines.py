"""Lines of Python and of the shell that give what a tab shows."""

import shlex
from collections.abc import Mapping
from typing import Any

from htmltools import Tag

from linbayes import Fit
from linbayes.api.toolkit import Progress, several
from linbayes.web import widgets as w
from linbayes.web.tasks import T, Work
from linbayes.web.visit import Visit


def shown(visit: Visit, python: str, command: str, work: Work[T], *arguments: Any) -> T:
    """The work's value. Once there is one, the lines that repeat it are noted. `command` may be blank."""
    value = visit.need(work, *arguments)
    visit.run.shown[visit.choices["tab"]].append((python, command))
    return value


def plot(visit: Visit, kind: str, **keywords: Any) -> Tag:
    """One of the fit's plots, with any keywords of `Fit.plot`."""
    keywords["level"] = visit.choices.value("level")
    python = f"fit.plot({kind!r}, {as_keywords(keywords)}).savefig('{kind}.png')"
    return shown(visit, python, "", _picture, visit.run.fit, kind, keywords)


def _picture(progress: Progress, fit: Fit, kind: str, keywords: dict[str, Any]) -> Tag:
    return w.picture(fit.plots[kind].title, lambda: fit.plot(kind, **keywords, progress=progress), progress)


def as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items() if value not in ((), [], None))


def as_flags(options: Mapping[str, Any]) -> str:
    return " ".join(
        f"--{'no-' * (not each)}{flag}" if isinstance(each, bool) else f"--{flag}={shlex.quote(str(each))}"
        for flag, value in ((name.replace("_", "-"), value) for name, value in options.items())
        for each in several(value)
    )
