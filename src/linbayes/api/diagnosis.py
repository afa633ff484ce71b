"""`linbayes.diagnose`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from linbayes.api.fit import Fit
from linbayes.api.fitting import load
from linbayes.api.work import working
from linbayes.core.checking import checked_level, several
from linbayes.core.errors import DataError
from linbayes.core.files import passing_inputs
from linbayes.core.wording import listed
from linbayes.request.keywords import DEFAULT_LEVEL, FittedRows, Lags, Level, OnProgress, ReadingOptions, Show
from linbayes.request.option import documented, known_keywords
from linbayes.request.reading import Reading
from linbayes.results.diagnosis import Diagnosis, diagnose_draws
from linbayes.storage.chains import read_chains
from linbayes.storage.saved import is_saved_fit
from linbayes.tables.memory import numeric_arrays


@documented
def diagnose(
    chains: Any,
    *,
    lags: Lags = (),
    level: Level = DEFAULT_LEVEL,
    show: Show = (),
    data: FittedRows = None,
    progress: OnProgress = None,
    **reading: Unpack[ReadingOptions],
) -> Diagnosis:
    """Diagnose a fit, a saved fit, or the chains of any program.

    Args:
        chains: A fit or its file; a file, a glob or a frame with a row for each draw and perhaps a column named
            chain; or an array of shape (chain, draw), or a dict of them by name.
    """
    if isinstance(chains, str | os.PathLike) and is_saved_fit(chains):
        chains = load(chains)
    if isinstance(chains, Fit):
        return chains.diagnose(lags=lags, level=level, show=show, data=data, progress=progress)
    level = DEFAULT_LEVEL if level is None else checked_level(level)
    # A diagnosis writes nothing, and chains are often written again.
    with passing_inputs(), working(progress, chains) as work:
        table = work.open(_as_table(chains), Reading(**known_keywords(ReadingOptions, reading)))
        stored = read_chains(table, work.scan, several(show))
    return replace(
        diagnose_draws(stored.title, stored.names, stored.draws, several(lags), level),
        findings=stored.findings,
    )


def _as_table(chains: Any) -> Any:
    """Arrays of shape (chain, draw) become columns, beside one that numbers the chains."""
    if isinstance(chains, np.ndarray | list | tuple):
        chains = {"x": numeric_arrays({"The chains": chains})["The chains"]}
    if not isinstance(chains, Mapping) or all(np.ndim(values) == 1 for values in chains.values()):
        return chains
    arrays = numeric_arrays({str(name): values for name, values in chains.items()})
    shape, *others = shapes = {array.shape for array in arrays.values()}
    if others or len(shape) != 2:
        raise DataError(
            f"Every array needs the same shape, (chain, draw), but they have {listed(map(str, shapes))}."
        )
    return {".chain": np.repeat(np.arange(shape[0]), shape[1])} | {
        n: array.ravel() for n, array in arrays.items()
    }
