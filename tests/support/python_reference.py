"""Makes docs/reference.md from the public names' signatures and docstrings."""

import inspect
import re
from collections import Counter
from dataclasses import fields, is_dataclass
from functools import cached_property

import linbayes as lb
from linbayes.core.priors import Prior
from linbayes.posterior.estimates import Estimate
from linbayes.results.output import Output

_OPENING = """# Python reference

Every public name, with its arguments. This page is made from the docstrings by `python -m tests.support.manual`.
[The Python library](python.md) is the short tour. Arguments that several functions share are explained once,
[at the end](#shared-arguments).
"""
# An argument that means the same in so many functions is listed apart.
_SHARED_FROM = 2


def python_reference():
    public = {name: getattr(lb, name) for name in sorted(lb.__all__, key=str.lower)}
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    sections = {"Functions": {f"lb.{name}": each for name, each in public.items() if name not in classes}}
    for name, prefix in ("Fit", "fit"), ("ModelAverage", "average"):
        members = (
            dir(lb.Fit) if name == "Fit" else sorted(set(dir(lb.ModelAverage)) - {*dir(lb.Fit), *dir(Output)})
        )
        found = {
            each: inspect.getattr_static(classes[name], each) for each in members if not each.startswith("_")
        }
        sections[f"`{name}`"] = {
            f"{prefix}.{key}": each for key, each in found.items() if callable(each) or _is_property(each)
        }
    uses = Counter(
        pair for section in sections.values() for each in section.values() for pair in _parsed(each)[1]
    )
    shared = sorted(pair for pair, count in uses.items() if count >= _SHARED_FROM)
    lines = [_OPENING]
    for title, section in sections.items():
        lines.append(f"## {title}\n")
        if rows := [(f"`{name}`", _parsed(each)[0]) for name, each in section.items() if _is_property(each)]:
            lines.append(_table("Attribute", rows))
        lines += [_entry(name, each, shared) for name, each in section.items() if callable(each)]
    for title, kinds in (
        ("Priors and errors", (Prior, lb.StudentT)),
        ("Exceptions and warnings", (Exception,)),
    ):
        chosen = {name: each for name, each in classes.items() if issubclass(each, kinds)}
        rows = [(f"`lb.{name}{_fields(each)}`", _parsed(each)[0]) for name, each in chosen.items()]
        lines += [f"## {title}\n", _table("Class", rows)]
    lines += [
        "## Results\n",
        "Every result prints as text, shows as HTML in a notebook, and has these methods.\n",
    ]
    conversions = [
        (f"`{name}()`", _parsed(each)[0]) for name, each in vars(Output).items() if name.startswith("to_")
    ]
    lines += [
        _table("Method", conversions),
        f"A row of estimates has the attributes `{_fields(Estimate)[1:-1]}`.\n",
    ]
    lines += ["## Findings\n", f"`lb.Finding{_fields(lb.Finding)}`: {_parsed(lb.Finding)[0]}\n"]
    lines += ["## Shared arguments\n", _table("Argument", [(f"`{name}`", text) for name, text in shared])]
    return "\n".join(lines)


def _is_property(member):
    return isinstance(member, property | cached_property)


def _parsed(member):
    """The description, and each argument with its meaning."""
    text, _, arguments = (inspect.getdoc(member) or "").partition("\nArgs:\n")
    pairs = re.findall(r"^    (\w+): (.*(?:\n+ {8}.*)*)", arguments, re.MULTILINE)
    return text.strip(), [(name, " ".join(meaning.split())) for name, meaning in pairs]


def _entry(name, function, shared):
    signature, (text, arguments) = inspect.signature(function), _parsed(function)
    bare = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    call = inspect.Signature(bare)
    own = [(f"`{argument}`", meaning) for argument, meaning in arguments if (argument, meaning) not in shared]
    return f"### `{name}`\n\n`{name}{call}`\n\n{text}\n" + ("\n" + _table("Argument", own) if own else "")


def _fields(kind):
    return f"({', '.join(each.name for each in fields(kind))})" if is_dataclass(kind) else ""


def _table(heading, rows):
    body = "".join(
        f"| {name} | {' '.join(text.split()).replace('|', chr(92) + '|')} |\n" for name, text in rows
    )
    return f"| {heading} | Meaning |\n|---|---|\n{body}"
