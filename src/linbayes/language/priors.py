"""Priors, error models and starting values from their text forms."""

import math
import re
from collections.abc import Sequence
from dataclasses import MISSING, fields
from functools import lru_cache
from typing import Any

from linbayes.core import limits
from linbayes.core.declaration import Declaration
from linbayes.core.errors import FormulaError, LinbayesError, PriorError
from linbayes.core.priors import (
    COEFFICIENT_PRIORS,
    CORRELATION_PRIORS,
    MODEL_PRIORS,
    NOISE_PRIORS,
    OTHERS,
    Gaussian,
    Prior,
    is_on_sd,
)
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.language.arithmetic import match_arguments
from linbayes.language.parser import parse
from linbayes.language.quantities import constant_value
from linbayes.language.tree import Call, Name, Node, Number, Text
from linbayes.likelihoods.protocol import Likelihood

_FAMILIES: dict[str, Sequence[type[Declaration]]] = {
    "prior on coefficients": COEFFICIENT_PRIORS,
    "noise prior": NOISE_PRIORS,
    "model prior": MODEL_PRIORS,
    "correlation prior": CORRELATION_PRIORS,
}
_OTHER_NAMES = {"studentt": "t", "student": "t", "gaussian": "normal", "invgamma": "inversegamma"}
_LEADING_NAME = re.compile(r"\s*[A-Za-z][A-Za-z_-]*")


def parse_prior(text: str) -> tuple[str, Prior]:
    """The target as typed (`OTHERS` if there is none) and the prior, from "x: normal(mean=0, sd=1)"."""
    # A target may hold colons, but a prior never does.
    target, colon, prior = _text(text).rpartition(":")
    if not colon or (target.count("(") > target.count(")") and not _LEADING_NAME.match(prior)):
        return OTHERS, _parse(text, "prior on coefficients")
    if not target.strip():
        raise PriorError(f"In {quoted(text)}, the name of a coefficient should stand before the colon.")
    return target.strip(), _parse(
        prior.strip(), "noise prior" if is_on_sd(target) else "prior on coefficients"
    )


def parse_noise_prior(text: str) -> Prior:
    """A prior on sigma2 or sigma, from "inverse_gamma(shape=1, scale=1)"."""
    return _parse(text, "noise prior")


def parse_model_prior(text: str) -> Prior:
    """A prior over models, from "binomial(p=0.2)"."""
    return _parse(text, "model prior")


def parse_correlation_prior(text: str) -> Prior:
    """A prior on the correlations of group effects, from "lkj(eta=2)"."""
    return _parse(text, "correlation prior")


def parse_errors(text: str) -> Likelihood:
    """A likelihood, from "normal", "t(5)" or "ar1(year, by=firm)"."""
    return _parse(text, "error model")


def parse_start(text: str) -> tuple[str, float]:
    """A parameter's name as typed and its starting value, from "NAME=VALUE"."""
    name, _, value = str(text).rpartition("=")
    if not name.strip():
        raise LinbayesError(f"A start is written NAME=VALUE, as in sigma2=1, not {quoted(text)}.")
    number = constant_value(parse(value))
    if not math.isfinite(number):
        raise LinbayesError(f"The start of {quoted(name.strip())} must be finite, not {quoted(value)}.")
    return name.strip(), number


def _text(text: object) -> str:
    if not isinstance(text, str):
        raise PriorError(f'{quoted(text)} is not a prior. Give one such as "normal(mean=0, sd=10)".')
    return text


def _key(name: str) -> str:
    key = re.sub(r"[-_.]", "", name.lower())
    return _OTHER_NAMES.get(key, key)


@lru_cache(32)  # Every copy of a request parses its priors again.
def _parse(text: str, family: str) -> Any:
    if name := _LEADING_NAME.match(_text(text)):
        text = name[0].replace("-", "_") + text[name.end() :]
    try:
        tree = parse(text, longest=limits.PRIOR_CHARACTERS)
        call = Call(tree.span, tree.name, ()) if isinstance(tree, Name) else tree
        if not isinstance(call, Call) or call.function in ("(", "c"):
            choices = listed(_names(family), last="or")
            raise tree.span.error(
                f"This should be one {family}, with any settings in parentheses: {choices}."
            )
        return _build(_find(call.function, family), call)
    except FormulaError as error:
        raise PriorError(str(error)) from None


def _families() -> dict[str, Sequence[type[Declaration]]]:
    likelihoods = [kind for kind in Declaration.known.values() if issubclass(kind, Likelihood)]
    return _FAMILIES | {"error model": likelihoods}


def _names(family: str) -> list[str]:
    return [kind.name for kind in _families()[family]]


def _find(name: str, family: str) -> type[Declaration]:
    homes = {
        home: kind for home, kinds in _families().items() for kind in kinds if _key(kind.name) == _key(name)
    }
    if family in homes:
        return homes[family]
    if homes:
        raise PriorError(
            f"{quoted(name)} is no {family}: it is the name of one {next(iter(homes))}. "
            f"The choices are {listed(_names(family))}."
        )
    raise PriorError(f"There is no {family} {quoted(name)}. {suggestion(name, _names(family))}")


def _build(kind: type[Declaration], call: Call) -> Declaration:
    settings = fields(kind)
    if not settings and call.children:
        raise call.children[0].span.error(f"{kind.name} has no settings.")
    positional = sum(not setting.kw_only for setting in settings)
    if len(call.arguments) > positional:
        if issubclass(kind, Gaussian):
            advice = "Say what this spread is: sd=, variance=, precision= or covariance=."
        else:
            advice = f"Name this setting: {kind.name} has {listed(f'{s.name}=' for s in settings)}."
        raise call.arguments[positional].span.error(advice)
    keywords = dict(call.keywords)
    for setting, value in zip(settings, call.arguments, strict=False):
        if setting.name in keywords:
            raise value.span.error(f"Name this setting: {setting.name}= is already given.")
    required = sum(setting.default is MISSING for setting in settings)
    given = match_arguments(call, [setting.name for setting in settings], required)
    read = _column if kind.takes_columns else _value
    return kind(**{setting: read(node) for setting, node in given.items()})


def _column(node: Node) -> str:
    if isinstance(node, Number):
        raise node.span.error("This should be a column, as in ar1(year, by=firm).")
    if isinstance(node, Text):
        return node.value if node.value.isidentifier() else f"`{node.value}`"
    return node.span.text


def _value(node: Node) -> Any:
    if isinstance(node, Call) and node.function == "c":
        if node.keywords:
            raise node.span.error("A list holds plain numbers, in the order of the coefficients.")
        return [_value(item) for item in node.arguments]
    return constant_value(node)
