"""The Python lines and the command that repeat a run. Users' text is always quoted."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from linbayes.core.request import OTHERS, Request

Options = Mapping[str, Any]

_WIDTH = 100


def python_lines(
    request: Request,
    data_name: str | None,
    function: str = "fit",
    more: Options | None = None,
    summary: Options | None = None,
    updates: Sequence[str | None] = (),
) -> str:
    """A script that leaves the result in `fit`. With no `data_name` it uses a variable `data`.

    `more` adds keywords to the call, `summary` to that of the summary, and `updates` are later files, or `None`
    for the variables `data_2`, `data_3` and so on.
    """
    arguments = [repr(request.formula), "data" if data_name is None else repr(data_name)]
    arguments += _keywords(_options(request) | dict(more or {}))
    lines = ["import linbayes as lb", "", f"fit = lb.{function}(", *(f"    {a}," for a in arguments), ")"]
    for number, name in enumerate(updates, 2):
        lines.append(f"fit = fit.update({f'data_{number}' if name is None else repr(name)})")
    shown = f"fit.summary({', '.join(_keywords(summary or {}))})" if function == "fit" else "fit"
    return "\n".join([*lines, f"print({shown})"])


def command_line(request: Request, data_name: str, function: str = "fit", more: Options | None = None) -> str:
    """The same for a POSIX shell. `more` adds options, by their Python names."""
    # A leading dash would make an argument look like an option.
    data_name = "./" * (data_name.startswith("-") and data_name != "-") + data_name
    formula = " " * request.formula.startswith("-") + request.formula
    lines = [shlex.join(["linbayes", function, data_name, formula])]
    for name, value in (_options(request) | dict(more or {})).items():
        flag = name.replace("_", "-")
        for each in value if isinstance(value, list | tuple) else [value]:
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


def _keywords(options: Options) -> list[str]:
    return [f"{name}={value!r}" for name, value in options.items()]


def _options(request: Request) -> dict[str, Any]:
    """The keywords of `fit` that differ from their defaults, in the text forms that both interfaces take."""
    priors = [str(prior) if target == OTHERS else f"{target}: {prior}" for target, prior in request.priors]
    options: dict[str, Any] = {
        "prior": priors[0] if len(priors) == 1 else priors,
        "noise_prior": request.noise_prior and str(request.noise_prior),
        "errors": request.errors and str(request.errors),
        "standardize": request.standardize or None,
        "subset": request.subset,
        "weights": request.weights,
        "counts": request.counts,
    }
    for group in request.sampling, request.reading:
        options |= {f.name: value for f in fields(group) if (value := getattr(group, f.name)) != f.default}
    options["start"] = [f"{name}={value!r}" for name, value in request.sampling.start]
    options["missing"] = list(request.reading.missing)
    return {name: value for name, value in options.items() if value is not None and value != []}
