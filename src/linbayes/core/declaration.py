"""A distribution as the user declares it: a name and settings. `str` gives the text form that reads back to it."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from linbayes.core.errors import PriorError
from linbayes.core.wording import quoted


@dataclass(frozen=True)
class Declaration:
    """A prior or a likelihood. Its settings are single positive numbers, unless a subclass says otherwise."""

    family: ClassVar[str]
    name: ClassVar[str]
    takes_columns: ClassVar[bool] = False
    """Whether its settings are columns, which are kept as typed."""
    known: ClassVar[dict[tuple[str, str], type["Declaration"]]] = {}
    """Every subclass that has a name, by family and name, for reading text and saved fits."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls.known[cls.family, cls.name] = cls

    def __post_init__(self) -> None:
        for setting, given in self.settings().items():
            value = self._numbers(setting, given)
            self._check(setting, value)
            object.__setattr__(self, setting, _frozen(value.tolist()))

    def settings(self) -> dict[str, Any]:
        """The settings that have a value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {setting: value for setting, value in values.items() if value is not None}

    def __str__(self) -> str:
        settings = ", ".join(f"{setting}={_text(value)}" for setting, value in self.settings().items())
        return f"{self.name}({settings})" if settings else self.name

    def _numbers(self, setting: str, given: object) -> np.ndarray:
        if hasattr(given, "iloc") and any(isinstance(label, str) for label in getattr(given, "index", ())):
            raise PriorError(
                f"In {self.name}, {setting} has labels, which would be ignored: values go by the printed order of "
                "the coefficients. Put them in that order and pass .to_numpy(), or give prior={name: ...}."
            )
        try:
            value = np.asarray(given, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise PriorError(
                f"In {self.name}, {setting} must be a number, a list of numbers or rows of equal length, "
                f"not {quoted(given)}."
            ) from None
        if not (np.abs(value) < 1e150).all():
            raise PriorError(f"In {self.name}, {setting} must be finite and below 1e150.")
        return value

    def _check(self, setting: str, value: np.ndarray) -> None:
        if value.ndim or value < 1e-150:
            raise PriorError(f"In {self.name}, {setting} must be one positive number, not {quoted(value)}.")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    text = repr(value).removesuffix(".0")
    if len(text) > 15:  # Perhaps it was typed as a fraction, such as 10/3.
        for denominator in range(3, 30):
            if (numerator := round(value * denominator)) / denominator == value and abs(numerator) < 1000:
                return f"{numerator}/{denominator}"
    return text
