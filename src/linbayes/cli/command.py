"""Makes a command from a function whose parameters are annotated with an `Option`.

A parameter whose type is a dataclass or a `TypedDict` stands for all of that class's fields, so that commands can share
groups. A `TypedDict` gets the options that were given.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, is_typeddict

import click

from linbayes.api.toolkit import WIDTH, Option, declared, quoted

SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": WIDTH}
_ARGUMENTS = "Arguments"
_INTERRUPTED = 130


def argument(metavar: str, help: str, **more: Any) -> Option:
    """A positional argument."""
    return Option(_ARGUMENTS, metavar, help, **more)


class Command(click.Command):
    """The function's name and docstring are the command's."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._groups, self._options = function, dict[str, Any](), dict[str, Option]()
        defaults: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            kind = parameter.annotation
            if is_typeddict(kind) or is_dataclass(kind):
                self._groups[name] = kind
                self._options |= declared(kind)
                defaults |= {member: getattr(kind, member, None) for member in declared(kind)}
            else:
                self._options[name], defaults[name] = kind.__metadata__[0], parameter.default
        parameters = [_for_click(name, option, defaults[name]) for name, option in self._options.items()]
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
        for name, group in self._groups.items():
            members = {member: given.pop(member) for member in declared(group)}
            given[name] = group(**{key: value for key, value in members.items() if value not in (None, ())})
        try:
            self._function(**given)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels: dict[str, list[tuple[str, str]]] = {}
        for name, option in self._options.items():
            flag = "" if option.group == _ARGUMENTS else _flag(name, option).replace("/", ", ")
            text = option.help + " Repeatable." * bool(option.repeated and flag)
            panels.setdefault(option.group, []).append((f"{flag} {option.metavar or ''}".strip(), text))
        for panel in sorted(panels, key=lambda panel: panel != _ARGUMENTS):
            with formatter.section(panel):
                formatter.write_dl(panels[panel])


def _flag(name: str, option: Option) -> str:
    return option.flag or f"--{name.replace('_', '-')}"


def _for_click(name: str, option: Option, default: Any) -> click.Parameter:
    required = default is inspect.Parameter.empty
    settings: dict[str, Any] = {"metavar": option.metavar, "required": required}
    if not (required or option.repeated):
        settings["default"] = default
    if option.kind is bool:
        settings["is_flag"] = True
    else:
        kinds = {
            Path: click.Path(path_type=Path, readable=False),
            int: _Count(option.least, option.most),
            float: float,
        }
        settings["type"] = kinds.get(option.kind, str)
    if option.group == _ARGUMENTS:
        return click.Argument([name], nargs=-1 if option.repeated else 1, **settings)
    return click.Option([_flag(name, option), name], multiple=option.repeated, **settings)


class _Count(click.IntRange):
    """A whole number, which may be typed as 10,000 or 1e4."""

    name = "whole number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and (typed := re.fullmatch(r"\d{1,3}(,\d{3})+|(\d+)[eE]\+?(\d\d?)", value)):
            value = int(typed[2]) * 10 ** int(typed[3]) if typed[2] else value.replace(",", "")
        return super().convert(value, param, ctx)
