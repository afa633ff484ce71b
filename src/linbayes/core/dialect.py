"""Options as the user would type them, in the interface that is in use."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from linbayes.core.checking import several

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
    if (dialect := _current.get()) == "python":
        return ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    words = []
    for name, value in keywords.items():
        label = name.replace("_", " ").capitalize() if dialect == "app" else f"--{name.replace('_', '-')}"
        quote = (lambda text: f'"{text}"') if dialect == "app" else shlex.quote
        label = "the formula" if name == "formula" else label
        words += [label if each is True else f"{label} {quote(str(each))}" for each in several(value)]
    return (" and " if dialect == "app" else " ").join(words)
