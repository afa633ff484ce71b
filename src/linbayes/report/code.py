"""The Python lines and the command that repeat a run. Users' text is always quoted."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from linbayes.core.checking import several
from linbayes.posterior.provenance import Source
from linbayes.request.request import Request
from linbayes.results.effects import Effects
from linbayes.results.joint_test import JointTest
from linbayes.results.summary import Summary

_WIDTH = 100


def code_for(summary: Summary) -> dict[str, str]:
    """By language. Only a run on a single file has a command."""
    request, (first, *updates) = summary.posterior.request, summary.posterior.problem.provenance.sources
    options = {name: _as_typed(value) for name, value in request.keywords.items()}
    arguments = [repr(request.formula), _in_python(first, "data"), *_keywords(options)]
    lines = [
        "import linbayes as lb",
        "",
        f"fit = lb.{request.command}(",
        *(f"    {a}," for a in arguments),
        ")",
    ]
    lines += [f"fit = fit.update({_in_python(source, f'data_{n}')})" for n, source in enumerate(updates, 2)]
    effects = [result for result in summary.appended.values() if isinstance(result, Effects)]
    calls = [("summary", summary.keywords), *((result.kind, result.keywords) for result in effects)]
    lines += [f"print(fit.{method}({', '.join(_keywords(keywords))}))" for method, keywords in calls]
    tested = test.names if isinstance(test := summary.appended.get("test"), JointTest) else ()
    lines += [f"print(fit.test({', '.join(map(repr, tested))}))"] * bool(tested)
    code = {"Python": "\n".join(lines)}
    if not first.in_memory and not updates:
        options["test"] = tested
        commands = (_command(request, first.title, options | flags) for flags in _flags(summary, effects))
        code["Command line"] = "\n".join(commands)
    return code


def _flags(summary: Summary, effects: Sequence[Effects]) -> list[dict[str, Any]]:
    """The output options of each command. Effects share one only if they agree on the options that they share."""
    commands: dict[str, dict[str, Any]] = {}
    for result in effects:
        own = dict(result.keywords)
        own[result.kind] = own.pop("variable", ".")
        shared = [own.get(name) for name in ("by", "at", "original_units", "level")]
        commands.setdefault(repr(shared), dict(summary.keywords)).update(own)
    return list(commands.values()) or [summary.keywords]


def _as_typed(value: Any) -> Any:
    """In the form that both interfaces take."""
    if type(value) is tuple:
        return [_as_typed(each) for each in value] if len(value) > 1 else _as_typed(value[0])
    return value if isinstance(value, int | float) else str(value)


def _in_python(source: Source, variable: str) -> str:
    return variable if source.in_memory else repr(source.title)


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in options.items()]


def _command(request: Request, file: str, options: Mapping[str, Any]) -> str:
    """For a POSIX shell."""
    # A leading dash would make an argument look like an option.
    file = "./" * (file.startswith("-") and file != "-") + file
    formula = " " * request.formula.startswith("-") + request.formula
    lines = [shlex.join(["linbayes", request.command, file, formula])]
    for name, value in options.items():
        flag = name.replace("_", "-")
        for each in several(value):
            word = (
                f"--{'no-' * (not each)}{flag}"
                if isinstance(each, bool)
                else f"--{flag} {shlex.quote(str(each))}"
            )
            if len(lines[-1]) + len(word) < _WIDTH - 2:
                lines[-1] += f" {word}"
            else:
                lines.append(f"  {word}")
    return " \\\n".join(lines)
