"""What the rest of the program asks of a distribution of errors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.declaration import Declaration
from linbayes.core.parameters import Parameter

Shape = Mapping[str, Any]
"""Values of a likelihood's own parameters by name: numbers, or arrays with one entry for each draw."""


@dataclass(frozen=True)
class Likelihood(Declaration, ABC):
    """Row i has the error `z * sqrt(sigma2 / w[i])`, where w is its weight. The methods describe z.

    Their arguments broadcast, with draws along the last axis.
    """

    family = "likelihood"
    needs_rows: ClassVar[bool] = True
    """False where the triangular factor of [X y] holds all that the rows say."""
    has_weights: ClassVar[bool] = False
    """Whether it trusts some rows less than others, by `weight`."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Its unknowns besides sigma2."""
        return ()

    @property
    def sides(self) -> dict[str, str]:
        """What it needs of each row besides [1 X y]: terms, by their keys in `DesignRows.side`."""
        return {}

    @property
    def grouped_by(self) -> tuple[str, ...]:
        """The groupings that it needs."""
        return ()

    @abstractmethod
    def in_words(self, shape: Shape) -> str:
        """Such as "normal". `shape` may be empty, and then the parameters are named."""

    @abstractmethod
    def log_density(self, z: FloatArray, shape: Shape) -> FloatArray:
        """The log density at z, with its constant. It may overwrite z."""

    @abstractmethod
    def quantile(self, probabilities: FloatArray, shape: Shape) -> FloatArray:
        """The inverse of the distribution function."""

    @abstractmethod
    def variance(self, shape: Shape) -> Any:
        """NaN where there is none."""

    def draw(self, size: tuple[int, ...], shape: Shape, rng: np.random.Generator) -> FloatArray:
        return self.quantile(rng.random(size), shape)

    def information(self, shape: Shape) -> float:
        """Fisher's information about the centre. Leverages are measured by it."""
        return 1.0

    def weight(self, squared: FloatArray, shape: Shape) -> Any:
        """How far a row is trusted, given the square of its z: about 1 for an ordinary row."""
        return 1.0

    def log_prior(self, shape: Shape) -> Any:
        """The log prior density of its parameters, less any constant."""
        return 0.0

    def priors_in_words(self) -> list[tuple[str, str]]:
        """Each of its parameters, and its prior."""
        return []
