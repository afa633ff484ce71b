"""What is known of the groups' effects, given each of some values of the parameters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from linbayes.core.arrays import FloatArray, IntArray

Loads = Mapping[str, tuple[IntArray, FloatArray]]
"""Sums of effects, one for each row. By a term's key: each row's group, and the row's z, of shape (row, effect).

A term that is absent adds nothing, and nor does it in a row whose code is -1.
"""


class Effects(ABC):
    """The effects given draws of all the parameters, coefficients included. A cluster needs it to pickle."""

    places: IntArray
    """Which draws those are, among those of all the chains laid end to end."""

    @abstractmethod
    def conditional(self, loads: Loads) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of each sum given all the rows, with shape (row, draw).

        The sum is normal. Effects that were drawn and kept have no variance.
        """

    @abstractmethod
    def drawn(self, loads: Loads) -> FloatArray:
        """The sums for one joint draw of all the effects to each draw of the parameters, the same at every call."""
