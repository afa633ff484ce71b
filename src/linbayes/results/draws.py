"""The draws of a fit, by name."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.parameters import SIGMA2
from linbayes.core.polars import pl
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.language.names import resolve_name
from linbayes.posterior.protocol import Posterior
from linbayes.render.frames import as_frame, write_table
from linbayes.results.variance import SIGMA

if TYPE_CHECKING:
    import pandas as pd


class UnknownParameterError(LinbayesError, KeyError):
    """No parameter has the name. As a `KeyError` it lets `in` and `get` work."""

    __str__ = LinbayesError.__str__


def named_parameter(typed: str, known: Collection[str]) -> str:
    if (found := typed if typed in known else resolve_name(str(typed), known)) is None:
        raise UnknownParameterError(f"There is no parameter {quoted(typed)}. {suggestion(str(typed), known)}")
    return found


class Draws(Mapping[str, FloatArray]):
    """Each parameter's draws as a read-only array of shape (chain, draw). "sigma" can be looked up too."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    def __getitem__(self, name: str) -> FloatArray:
        known = self._posterior.parameters.place
        if name == SIGMA and SIGMA2.name in known:
            return np.sqrt(self[SIGMA2.name])
        return self._posterior.draws_of(named_parameter(name, known))

    def __iter__(self) -> Iterator[str]:
        return iter(self._posterior.names)

    def __len__(self) -> int:
        return len(self._posterior.names)

    def __repr__(self) -> str:
        return f"Draws of {listed(self)}"

    def to_polars(self) -> "pl.DataFrame":
        """One row for each draw, after the columns `chain` and `iteration`, which count from 1."""
        return as_frame(self._columns())

    def to_pandas(self) -> "pd.DataFrame":
        """The same as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def save(self, path: PathLike) -> None:
        """Write the same to `path`, a .csv or .parquet file."""
        write_table([self._columns()], path)

    def _columns(self) -> Columns:
        _, chains, kept = self._posterior.draws.shape
        place = {
            "chain": np.repeat(np.arange(1, chains + 1), kept),
            "iteration": np.tile(np.arange(1, kept + 1) * (self._posterior.run.thin or 1), chains),
        }
        return place | {f"`{name}`" if name in place else name: draws.ravel() for name, draws in self.items()}
