"""Keyword arguments, as users write them, to the records that the engine takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypedDict

from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.priors import Prior, StudentT
from linbayes.core.reading import Reading
from linbayes.core.request import OTHERS, Request, Sampling, require_choice
from linbayes.core.wording import quoted
from linbayes.language.priors import parse_errors, parse_noise_prior, parse_prior, parse_start

if TYPE_CHECKING:
    from linbayes.engine.result import Result
    from linbayes.solvers.averaging.solver import Averaged

PriorLike = Prior | str


class ReadingOptions(TypedDict, total=False):
    """How to read a file, where the reader's guesses will not do."""

    separator: str | None
    decimal: str | None
    header: bool | None
    header_rows: int | None
    skip_rows: int | None
    skip_footer: int | None
    sheet: str | int | None
    missing: str | float | Sequence[str | float] | None
    encoding: str | None
    date_order: str | None


class SelectOptions(ReadingOptions, total=False):
    """The rows and the sampling: what `linbayes.select` shares with `linbayes.fit`."""

    subset: str | None
    weights: str | None
    counts: str | None
    sampler: str | None
    iterations: int | None
    burn_in: int | None
    chains: int | None
    seed: int | None


class FitOptions(SelectOptions, total=False):
    """The model, and the rest of the sampling. `linbayes.fit` describes each."""

    prior: PriorLike | Sequence[PriorLike] | Mapping[str, PriorLike] | None
    noise_prior: PriorLike | None
    errors: StudentT | str | None
    standardize: bool
    thin: int | None
    start: Mapping[str, float] | Sequence[str] | None
    proposal: str | None


def make_request(formula: str, options: Mapping[str, Any]) -> Request:
    """The request for `FitOptions`. An option that is `None` takes its default."""
    given = _given(options, FitOptions.__annotations__)
    for name, value in [("formula", formula), *given.items()]:
        if name in ("formula", "subset", "weights", "counts") and not isinstance(value, str):
            what = "a column's name" if name in ("weights", "counts") else "text"
            raise LinbayesError(f"{name} must be {what}, not {type(value).__name__}.")
    if given.get("standardize", False) not in (True, False):
        raise LinbayesError(f"standardize must be True or False, not {quoted(given['standardize'])}.")
    sampling = {field.name: given.pop(field.name) for field in fields(Sampling) if field.name in given}
    reading = {name: given.pop(name) for name in ReadingOptions.__annotations__ if name in given}
    start, errors = sampling.pop("start", {}), given.pop("errors", "normal")
    noise_prior = given.pop("noise_prior", None)
    return Request(
        formula,
        priors=_priors(given.pop("prior", ())),
        noise_prior=noise_prior
        if isinstance(noise_prior, Prior | None)
        else parse_noise_prior(str(noise_prior)),
        errors=errors if isinstance(errors, StudentT) else parse_errors(str(errors)),
        standardize=bool(given.pop("standardize", False)),
        reading=make_reading(reading),
        sampling=Sampling(**sampling, start=_starts(start)),
        **given,
    )


def refuse_swapped(formula: object, data: object) -> None:
    """The command and the library take the two in opposite orders, as their users' habits do."""
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula[1:]):
        raise LinbayesError(
            "The formula and the data seem to be swapped. A command takes DATA FORMULA, and Python (formula, data)."
        )


def make_reading(options: Mapping[str, Any], fitted: "Result | Averaged | None" = None) -> Reading:
    """The reading for `ReadingOptions`. A fit's later files keep its missing codes, and how its values were written."""
    given = _given(options, ReadingOptions.__annotations__)
    if fitted:
        old = fitted.request.reading
        given = {
            "missing": old.missing,
            "date_order": old.date_order,
            "earlier": fitted.provenance.notation,
        } | given
    return Reading(**given)


def several(value: Any) -> list[Any]:
    """One thing or a collection of things, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _given(options: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    choices = tuple(known)
    for name in options:
        require_choice("option", name, choices)
    return {name: value for name, value in options.items() if value is not None}


def _priors(given: Any) -> tuple[tuple[str, Prior], ...]:
    if isinstance(given, Mapping):
        return tuple((str(target), _one_prior(prior)[1]) for target, prior in given.items())
    return tuple(map(_one_prior, several(given)))


def _one_prior(given: object) -> tuple[str, Prior]:
    if isinstance(given, str):
        return parse_prior(given)
    if isinstance(given, Prior):
        return OTHERS, given
    raise PriorError(
        f'A prior is text such as "normal(mean=0, sd=10)", or lb.Normal(...), not {quoted(given)}.'
    )


def _starts(given: Any) -> tuple[tuple[str, float], ...]:
    if isinstance(given, Mapping):
        return tuple(
            (str(name), value.item() if hasattr(value, "item") else value) for name, value in given.items()
        )
    return tuple(parse_start(str(text)) for text in several(given))
