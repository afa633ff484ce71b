"""Options as the user would type them, in the interface that is in use."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from linbayes.core.checking import several
from linbayes.core.wording import listed

Dialect = Literal["python", "command", "app"]

_current: ContextVar[Dialect] = ContextVar("dialect", default="python")


@contextmanager
def speaking(dialect: Dialect) -> Iterator[None]:
    token = _current.set(dialect)
    try:
        yield
    finally:
        _current.reset(token)


def as_typed(keywords: Mapping[str, Any]) -> str:
    """Such as `cluster='firm'`, `--cluster firm` or `Cluster "firm"`."""
    dialect, words, dropped = _current.get(), [], []
    for name, value in keywords.items():
        flag, box = f"--{name.replace('_', '-')}", name.replace("_", " ").capitalize()
        label = {"python": name, "command": flag, "app": box}[dialect]
        if value is None:
            dropped.append(label)
        elif dialect == "python":
            words.append(f"{name}={value!r}")
        else:
            label = "the formula" if name == "formula" else label
            quote = '"{}"'.format if dialect == "app" else shlex.quote
            words += [label if each is True else f"{label} {quote(str(each))}" for each in several(value)]
    typed = {"python": ", ", "command": " ", "app": " and "}[dialect].join(words)
    return f"{typed}, without {listed(dropped, last='or')}" if dropped else typed
