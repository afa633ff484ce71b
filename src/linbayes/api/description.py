"""`linbayes.describe`."""

from collections.abc import Sequence
from typing import Any, Unpack

from linbayes.api.work import working
from linbayes.core.checking import several
from linbayes.core.files import passing_inputs
from linbayes.request.keywords import Client, OnProgress, ReadingOptions, Scheduler, Subset
from linbayes.request.option import documented, known_keywords
from linbayes.request.reading import Reading
from linbayes.results.description import Description, describe_table


@documented
def describe(
    data: Any,
    columns: str | Sequence[str] = (),
    *,
    subset: Subset = None,
    progress: OnProgress = None,
    scheduler: Scheduler = None,
    client: Client = None,
    **reading: Unpack[ReadingOptions],
) -> Description:
    """Give the count, mean, SD and range of columns, and the levels of factors.

    Args:
        data: As for `fit`.
        columns: Names, or expressions such as "log(wage)". Every column by default.
    """
    with passing_inputs(), working(progress, data, scheduler, client) as work:
        table = work.open(data, Reading(**known_keywords(ReadingOptions, reading)))
        return describe_table(table, work.scan, list(map(str, several(columns))), subset)
