"""The one way to get a fit's rows."""

from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.engine.result import Result
from linbayes.rows.partitions import open_data
from linbayes.rows.source import RowSource
from linbayes.rows.verification import RecognisedRows


def rows_of(result: Result, data: Any = None) -> RowSource:
    """The rows in `data`, read as the fit's were, or else the fit's own.

    Any pass over them ends in an error if they are not the rows that were fitted.
    """
    design, fitted = result.design, result.model.data
    if data is not None:
        table = open_data(data, result.request.reading)
        advice = "Give the data that was fitted, with the rows of any updates."
        return RecognisedRows(design, table, design.select(table), fitted, advice)
    if result.rows is None:
        raise LinbayesError(
            "This needs the fit's rows, which a saved or updated fit does not hold. "
            "Give them with data= in Python, or --data FILE on the command line."
        )
    advice = "It has changed since the fit. Fit it again."
    return RecognisedRows(design, result.rows.table, result.rows.selection, fitted, advice)
