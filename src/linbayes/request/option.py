"""The declaration of an option, from which its keyword, flag, box in the app and saved form all follow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

from linbayes.core.checking import require_choice, several, whole_number
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Option:
    """Stands in an annotation, as in `thin: Annotated[int | None, Option(...)]`."""

    group: str
    """Its heading in the command's help, and its step in the app."""
    metavar: str | None
    help: str
    kind: type = str
    """bool, int, float, str or Path. With `object`, the record that holds the option checks it."""
    default: Any = None
    repeated: bool = False
    least: int = 0
    most: int | None = None
    choices: Mapping[str, str] = field(default_factory=dict)
    """Values with the words for them. The app shows a menu, and any other text is refused."""
    flag: str | None = None
    """On the command line, where that is not the name with dashes."""
    label: str | None = None
    """In the app, where that is not the name with spaces."""
    blank: str = ""
    """What the app shows in an empty box."""

    def checked(self, name: str, given: Any) -> Any:
        """The value to keep, or an error that names the option."""
        if given is None:
            return () if self.repeated else self.default
        if self.kind is int:
            return whole_number(name, given, self.least)
        if self.kind is bool and given not in (True, False):
            raise LinbayesError(f"{name} must be True or False, not {quoted(given)}.")
        if self.kind is str and self.repeated:
            return tuple(str(each).strip() for each in several(given) if each is not None)
        if self.kind is str and self.choices:
            require_choice(name, given, self.choices)
        elif self.kind is str and not isinstance(given, str):
            what = "a column's name" if self.metavar == "COLUMN" else "text"
            raise LinbayesError(f"{name} must be {what}, not {type(given).__name__}.")
        return bool(given) if self.kind is bool else given


def declared(keywords: type) -> dict[str, Option]:
    """The options that annotate a `TypedDict` of keywords, or the fields of a class."""
    return {name: annotation.__metadata__[0] for name, annotation in keywords.__annotations__.items()}


def known_keywords(keywords: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are not `None`. One that the `TypedDict` lacks is an error."""
    for name in given:
        require_choice("option", name, keywords.__annotations__)
    return {name: value for name, value in given.items() if value is not None}


def documented(function: F) -> F:
    """Make `help` show each declared option of a function as a keyword, with its type, default and meaning."""
    signature, parameters, lines = inspect.signature(function), [], []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(parameter.annotation)
            parameters += [
                inspect.Parameter(
                    name, parameter.KEYWORD_ONLY, default=declared(keywords)[name].default, annotation=a
                )
                for name, a in keywords.__annotations__.items()
                if name not in signature.parameters
            ]
        else:
            parameters.append(parameter)
    for place, parameter in enumerate(parameters):
        if get_origin(parameter.annotation) is Annotated:
            kind, option = get_args(parameter.annotation)
            parameters[place] = parameter.replace(annotation=getattr(kind, "__forward_arg__", kind))
            lines.append(f"    {parameter.name}: {option.help}")
    text = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = "\n".join([text, *([] if "\nArgs:" in text else ["", "Args:"]), *lines])
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


class Settings:
    """A frozen record with a checked field for each of the `keywords` in its class statement."""

    options: ClassVar[dict[str, Option]]

    def __init_subclass__(cls, keywords: type) -> None:
        cls.options = declared(keywords)
        for name in cls.options:
            cls.__annotations__[name] = Any
            setattr(cls, name, None)
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        self._set(
            **{name: option.checked(name, getattr(self, name)) for name, option in self.options.items()}
        )

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return replace(self, **changes)  # type: ignore[type-var]

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: getattr(self, name) for name in self.options}
        return {
            name: value for name, value in values.items() if value not in ((), self.options[name].default)
        }

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    if TYPE_CHECKING:

        def __init__(self, *values: Any, **named: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
