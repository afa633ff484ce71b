"""The unknowns of a model. Draws and estimates are found through these, by name or by role."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property


class Role(Enum):
    INTERCEPT = "intercept"
    SLOPE = "slope"
    NOISE = "noise"
    """sigma2: the square of the errors' scale."""
    SHAPE = "shape"
    """A parameter of the likelihood, such as Student's nu."""
    GROUP = "group"
    """An SD or a correlation of group effects."""
    HYPER = "hyper"
    """A parameter of a prior, such as the horseshoe's tau."""


COEFFICIENTS = (Role.INTERCEPT, Role.SLOPE)


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role
    positive: bool = False
    column: int | None = None
    """A coefficient's place among the columns of [1 X]."""


SIGMA2 = Parameter("sigma2", Role.NOISE, positive=True)


class Parameters(tuple[Parameter, ...]):
    """A posterior's parameters, in the order of its draws."""

    @classmethod
    def of(cls, names: Iterable[str], columns: Iterable[int], *others: Parameter) -> "Parameters":
        """Coefficients with their columns in [1 X], then sigma2, then the others."""
        coefficients = (
            Parameter(name, Role.SLOPE if column else Role.INTERCEPT, column=int(column))
            for name, column in zip(names, columns, strict=True)
        )
        return cls([*coefficients, SIGMA2, *others])

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self}

    @cached_property
    def place(self) -> dict[str, int]:
        """Where each name stands along the first axis of the draws."""
        return {parameter.name: place for place, parameter in enumerate(self)}

    def names(self, *roles: Role) -> tuple[str, ...]:
        """Of the parameters in any of the roles, or of all."""
        return tuple(parameter.name for parameter in self if parameter.role in roles or not roles)

    def places(self, names: Iterable[str]) -> list[int]:
        return [self.place[name] for name in names]
