"""The means, variances and covariances typed into the grid of priors. Each is kept by what its coefficient means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import linbayes as lb
from linbayes.api.toolkit import counted, quoted
from linbayes.web.boxes import number

Cell = tuple[str, ...]
"""One of `Draft.meanings` for a mean, and two in order for a variance or a covariance."""

MOST_IN_A_MATRIX = 40


class CellError(lb.PriorError):
    def __init__(self, message: str, cell: Cell) -> None:
        super().__init__(message)
        self.cell = cell


def kind_of(cell: Cell) -> str:
    return "mean" if len(cell) == 1 else "variance" if cell[0] == cell[1] else "covariance"


def title(cell: Cell) -> str:
    return f"Prior {kind_of(cell)} of {' and '.join(dict.fromkeys(cell))}"


@dataclass(frozen=True)
class PriorCells:
    """The typed cells, as they fall on one model's coefficients."""

    typed: Mapping[Cell, str]
    meanings: Mapping[str, str]
    wants_matrix: bool

    @property
    def is_matrix(self) -> bool:
        return self.wants_matrix and len(self.meanings) <= MOST_IN_A_MATRIX

    @cached_property
    def rows(self) -> list[list[Cell]]:
        """For each coefficient, its mean and then its variance or covariances."""
        every = list(self.meanings.values())
        return [[(a,), *(tuple(sorted((a, b))) for b in (every if self.is_matrix else [a]))] for a in every]

    @cached_property
    def used(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row if self.typed.get(cell, "").strip()]

    @property
    def unused(self) -> list[str]:
        """In words, those that have no place in the grid."""
        used = set(self.used)
        return [
            f"{title(cell)}: {text}" for cell, text in self.typed.items() if cell not in used and text.strip()
        ]

    def value(self, cell: Cell, variance: float) -> float:
        """A typed cell's number. `variance` is that of all."""
        try:
            value = number(self.typed[cell], f"The p{title(cell)[1:]}")
        except lb.LinbayesError as error:
            raise CellError(str(error), cell) from None
        if kind_of(cell) == "variance" and not value > 0:
            raise CellError(f"The p{title(cell)[1:]} must be positive, not {value:g}.", cell)
        if kind_of(cell) == "covariance":
            a, b = (self.value((x, x), variance) if (x, x) in self.used else variance for x in cell)
            if value**2 >= a * b > 0:
                raise CellError(
                    f"The p{title(cell)[1:]} is too large: it gives a correlation of 1 or more.", cell
                )
        return value

    def prior(self, family: type[lb.Normal | lb.Conjugate], mean: float, variance: float) -> Any:
        """The shortest way to say it. A blank cell takes `mean`, `variance` or 0."""
        values = {cell: self.value(cell, variance) for cell in self.used}
        shared = {"mean": mean, "variance": variance, "covariance": 0.0}
        table = [[values.get(cell, shared[kind_of(cell)]) for cell in row] for row in self.rows]
        means = [row[0] for row in table]
        if any(value and kind_of(cell) == "covariance" for cell, value in values.items()):
            return family(means, covariance=[row[1:] for row in table])
        variances = [values.get((each, each), variance) for each in self.meanings.values()]
        if "*" in self.meanings:
            return family(means, variance=variances)
        rows = zip(self.meanings, means, variances, strict=True)
        own = {name: family(m, variance=v) for name, m, v in rows if (m, v) != (mean, variance)}
        return own | {"*": family(mean, variance=variance)}

    def pasted(self, top: int, left: int, text: str) -> dict[Cell, str]:
        """The cells after a block is pasted. A blank in it blanks its cell, unless its mirror image has a value."""
        between = "\t" if "\t" in text else ";" if ";" in text else r",?\s+"
        lines = text.splitlines() if between in "\t;" else map(str.strip, text.splitlines())
        block = [[value.strip() for value in re.split(between, line)] for line in lines]
        height, width, size = len(block), max(map(len, block)), len(self.rows)
        start, shape = self.rows[top][left], f"{counted(height, 'row')} and {counted(width, 'column')}"
        if self.is_matrix and height > 1 and width > 1 and (top, height, left + width) != (0, size, size + 1):
            message = f"a matrix must be {size} by {size}, and start in the first row. This has {shape}"
            raise CellError(f"Nothing was pasted: {message}.", start)
        if top + height > size or left + width > len(self.rows[0]):
            raise CellError(f"Nothing was pasted: from the marked cell there is no room for {shape}.", start)
        new: dict[Cell, str] = {}
        for row, values in zip(self.rows[top:], block, strict=False):
            for cell, value in zip(row[left:], values, strict=False):
                if value and (mirror := new.get(cell)) and not _same(mirror, value):
                    message = f"The p{title(cell)[1:]} is both {quoted(mirror)} and {quoted(value)}"
                    raise CellError(f"Nothing was pasted: the matrix is not symmetric. {message}.", cell)
                new[cell] = value or new.get(cell, "")
        return {cell: value for cell, value in {**self.typed, **new}.items() if value}


def _same(one: str, other: str) -> bool:
    """But for the rounding that a computed matrix has."""
    try:
        return abs(number(one, "") - number(other, "")) <= 1e-9 * abs(number(one, ""))
    except lb.LinbayesError:
        return one == other
