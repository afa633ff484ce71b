"""Makes a command from a function whose parameters are annotated with `option` or `argument`.

A parameter whose type is a dataclass stands for all of that class's fields, so that commands can share groups.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import click

from linbayes.core.wording import quoted
from linbayes.render.text import WIDTH

SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": WIDTH}
_ARGUMENTS = "Arguments"
_INTERRUPTED = 130


@dataclass(frozen=True)
class _Declared:
    panel: str
    flag: str
    metavar: str | None
    help: str
    bounds: dict[str, int]


def option(panel: str, flag: str, metavar: str | None, help: str, **bounds: int) -> _Declared:
    """An option that the help lists under `panel`. A whole number may have a `min` and a `max`."""
    return _Declared(panel, flag, metavar, help, bounds)


def argument(metavar: str, help: str) -> _Declared:
    """A positional argument."""
    return _Declared(_ARGUMENTS, "", metavar, help, {})


class Command(click.Command):
    """The function's name and docstring are the command's."""

    def __init__(self, function: Callable[..., None]) -> None:
        own = inspect.signature(function).parameters
        self._function = function
        self._groups: dict[str, Any] = {
            name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
        }
        self._members = {name: inspect.signature(group).parameters for name, group in self._groups.items()}
        self._parameters = [p for name in own for p in self._members.get(name, {name: own[name]}).values()]
        parameters = list(map(_for_click, self._parameters))
        super().__init__(function.__name__, SETTINGS, self._call, parameters, function.__doc__)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_extra_args = True
        if extra := super().parse_args(ctx, args):
            ctx.fail(
                f"There are more arguments than expected: {quoted(' '.join(extra))}. Put each formula, prior and "
                'pattern in quotes, as in "y ~ x" or "parts/*.csv".'
            )
        return extra

    def _call(self, /, **given: Any) -> None:
        given = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
        for name, group in self._groups.items():
            given[name] = group(**{key: given.pop(key) for key in self._members[name]})
        try:
            self._function(**given)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels: dict[str, list[tuple[str, str]]] = {}
        for parameter in self._parameters:
            declared: _Declared = parameter.annotation.__metadata__[0]
            spelling = f"{declared.flag.replace('/', ', ')} {declared.metavar or ''}".strip()
            panels.setdefault(declared.panel, []).append((spelling, declared.help))
        for panel in sorted(panels, key=lambda panel: panel != _ARGUMENTS):
            with formatter.section(panel):
                formatter.write_dl(panels[panel])


def _for_click(parameter: inspect.Parameter) -> click.Parameter:
    kind, declared = get_args(parameter.annotation)
    kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
    several = get_origin(kind) is list
    kind = get_args(kind)[0] if several else kind
    required = parameter.default is parameter.empty
    settings: dict[str, Any] = {"metavar": declared.metavar, "required": required}
    if not (required or several):
        settings["default"] = parameter.default
    if kind is bool:
        settings["is_flag"] = True
    else:
        special = {Path: click.Path(path_type=Path, readable=False), int: _Count(**declared.bounds)}
        settings["type"] = special.get(kind, kind)
    if declared.panel == _ARGUMENTS:
        return click.Argument([parameter.name], nargs=-1 if several else 1, **settings)
    return click.Option([declared.flag, parameter.name], multiple=several, **settings)


class _Count(click.IntRange):
    """A whole number, which may be typed as 10,000 or 1e4."""

    name = "whole number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and (typed := re.fullmatch(r"\d{1,3}(,\d{3})+|(\d+)[eE]\+?(\d\d?)", value)):
            value = int(typed[2]) * 10 ** int(typed[3]) if typed[2] else value.replace(",", "")
        return super().convert(value, param, ctx)
