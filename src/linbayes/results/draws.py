"""The draws of a fit, by name."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.polars import pl
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.engine.result import Result
from linbayes.language.quantities import resolve_name
from linbayes.render.frames import as_frame, write_table
from linbayes.storage.draws import draw_columns

if TYPE_CHECKING:
    import pandas as pd


class UnknownParameterError(LinbayesError, KeyError):
    """No parameter has the name. As a `KeyError` it lets `in` and `get` work."""

    __str__ = LinbayesError.__str__


class Draws(Mapping[str, FloatArray]):
    """Each parameter's draws as a read-only array of shape (chain, draw)."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._places = {name: place for place, name in enumerate(result.names)}

    def __getitem__(self, name: str) -> FloatArray:
        found = name if name in self._places else resolve_name(str(name), self._result.names)
        if found is None:
            raise UnknownParameterError(
                f"There is no parameter {quoted(name)}. {suggestion(str(name), self)}"
            )
        return self._result.draws[self._places[found]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return f"Draws of {listed(self)}"

    def to_polars(self) -> "pl.DataFrame":
        """One row for each draw, after the columns `chain` and `iteration`."""
        return as_frame(draw_columns(self._result))

    def to_pandas(self) -> "pd.DataFrame":
        """The same as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(draw_columns(self._result))

    def save(self, path: PathLike) -> None:
        """Write the same to a .csv or .parquet file."""
        write_table([draw_columns(self._result)], path)
