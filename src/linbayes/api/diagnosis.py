"""`linbayes.diagnose`, and what it and `Fit.diagnose` give."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from linbayes.api.fit import Fit
from linbayes.api.fitting import load, real_numbers
from linbayes.api.options import ReadingOptions, make_reading, several
from linbayes.api.work import working_on
from linbayes.core.errors import DataError
from linbayes.core.files import passing_inputs
from linbayes.core.progress import Progress
from linbayes.core.request import DEFAULT_LEVEL
from linbayes.core.wording import listed
from linbayes.render.blocks import Block
from linbayes.render.diagnosis import diagnosis_blocks
from linbayes.results import diagnosis
from linbayes.results.output import Output, by_column


class Diagnosis(Output):
    """The diagnostics of coda and SAS, R-hat and ESS, and a verdict: `.converged`, and `.message` for why."""

    def __init__(self, record: diagnosis.Diagnosis) -> None:
        self.record, self.converged, self.message = record, record.verdict.converged, record.verdict.message

    def blocks(self) -> Sequence[Block]:
        return diagnosis_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict()

    def columns(self) -> Mapping[str, Any]:
        """One row for each parameter and chain."""
        rows = []
        for row in self.to_dict()["parameters"]:
            lags = {f"lag_{lag}": value for lag, value in row.pop("autocorrelation").items()}
            for chain in range(self.record.chains):
                own = {key: value[chain] if isinstance(value, list) else value for key, value in row.items()}
                rows.append({"name": row["name"], "chain": chain + 1} | own | lags)
        return by_column(rows)


def diagnose(
    chains: Any,
    *,
    lags: int | Sequence[int] = (),
    level: float = DEFAULT_LEVEL,
    show: str | Sequence[str] = (),
    data: Any = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Diagnosis:
    """Diagnose a fit, a saved fit, or the chains of any program.

    Those are a file, a glob or a frame with a row for each draw and perhaps a column named chain; or an array of
    shape (chain, draw), or a dict of them by name. `lags` are those of the autocorrelations, and `show` picks
    parameters. `data` gives a saved Student-t fit the rows that its DIC needs.
    """
    from linbayes.storage.chains import read_chains
    from linbayes.storage.saved import is_saved_fit

    if isinstance(chains, str | os.PathLike) and is_saved_fit(chains):
        chains = load(chains)
    if isinstance(chains, Fit):
        return chains.diagnose(lags=lags, level=level, show=show, data=data, progress=progress)
    # A diagnosis writes nothing, and chains are often written again.
    with passing_inputs(), working_on(_as_table(chains), make_reading(reading), progress) as work:
        stored = read_chains(work.table, work.scan, several(show))
    record = diagnosis.diagnose_draws(stored.title, stored.names, stored.draws, several(lags), level)
    return Diagnosis(replace(record, findings=stored.findings))


def _as_table(chains: Any) -> Any:
    """Arrays of shape (chain, draw) become columns, beside one that numbers the chains."""
    if isinstance(chains, np.ndarray | list | tuple):
        chains = {"x": real_numbers(chains, "The chains")}
    if not isinstance(chains, Mapping) or all(np.ndim(values) == 1 for values in chains.values()):
        return chains
    arrays = {str(name): real_numbers(values, str(name)) for name, values in chains.items()}
    shape, *others = shapes = {array.shape for array in arrays.values()}
    if others or len(shape) != 2:
        raise DataError(
            f"Every array needs the same shape, (chain, draw), but they have {listed(map(str, shapes))}."
        )
    return {".chain": np.repeat(np.arange(shape[0]), shape[1])} | {
        n: array.ravel() for n, array in arrays.items()
    }
