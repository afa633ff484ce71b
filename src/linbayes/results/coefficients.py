"""The coefficients' posterior means and covariance, as arrays that also answer to names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import COEFFICIENTS
from linbayes.posterior.protocol import Posterior
from linbayes.render.blocks import Grid
from linbayes.render.numbers import significant
from linbayes.render.text import as_text
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.results.draws import named_parameter

if TYPE_CHECKING:
    import pandas as pd


class NamedArray(NDArrayOperatorsMixin, Mapping[str, Any]):
    """A vector or square matrix. It is a mapping from names, and to NumPy and in arithmetic a plain array."""

    def __init__(self, names: Sequence[str], array: FloatArray) -> None:
        self.names, self._array = tuple(names), array
        self._place = {name: place for place, name in enumerate(names)}

    def __getitem__(self, key: Any) -> Any:
        """By name, by a list of names, or as NumPy indexes. A named row keeps its names."""
        keys = key if isinstance(key, tuple) else (key,)
        places = tuple(map(self._places, keys))
        if all(isinstance(each, list) for each in keys):
            return self._array[np.ix_(*places)]
        value = self._array[places]
        return NamedArray(self.names, value) if isinstance(key, str) and value.ndim else value

    def _places(self, key: Any) -> Any:
        if isinstance(key, list):
            return list(map(self._places, key))
        return self._place[named_parameter(key, self._place)] if isinstance(key, str) else key

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return self._array.astype(dtype or float)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, /, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    def to_pandas(self) -> "pd.Series | pd.DataFrame":
        """A series, or for a matrix a frame."""
        import pandas as pd

        names, array = list(self.names), self._array
        return pd.DataFrame(array, names, names) if array.ndim > 1 else pd.Series(array, names)

    def __repr__(self) -> str:
        columns = self.names if self._array.ndim > 1 else ["Value"]
        rows = [
            [name, *(significant(v, 6) for v in np.ravel(self._array[k]))] for name, k in self._place.items()
        ]
        return as_text([Grid(["", *columns], rows)])


def of_coefficients(posterior: Posterior, statistic: str) -> NamedArray:
    """The summary's "mean" or "sd" of each."""
    names, rows = posterior.parameters.names(*COEFFICIENTS), posterior.estimates(DEFAULT_LEVEL)
    return NamedArray(
        names, np.array([getattr(rows[k], statistic) for k in posterior.parameters.places(names)])
    )


def covariance(posterior: Posterior) -> NamedArray:
    """The correlations are scaled by the summary's SDs, so it is NaN where one of those does not exist."""
    sd, matrix = of_coefficients(posterior, "sd"), posterior.covariance()
    scale = sd / np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
    return NamedArray(sd.names, matrix * np.outer(scale, scale))
