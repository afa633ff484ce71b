"""`linbayes.describe`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from linbayes.api.options import ReadingOptions, make_reading, several
from linbayes.api.work import working_on
from linbayes.core.progress import Progress
from linbayes.render.blocks import Block
from linbayes.render.description import description_blocks
from linbayes.results import description
from linbayes.results.output import Output, by_column


class Description(Output):
    """Counts, means, SDs and ranges, with the counts of each factor's levels."""

    def __init__(self, record: description.Description) -> None:
        self.record = record

    def blocks(self) -> Sequence[Block]:
        return description_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        record = self.record
        return {
            "rows": record.rows,
            "reading": record.note,
            "columns": [column.to_dict() for column in record.columns],
        }

    def columns(self) -> Mapping[str, Any]:
        keys = "name", "label", "kind", "n", "missing", "mean", "sd", "min", "max"
        return by_column([{key: row[key] for key in keys} for row in self.to_dict()["columns"]])


def describe(
    data: Any,
    columns: str | Sequence[str] = (),
    *,
    subset: str | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **reading: Unpack[ReadingOptions],
) -> Description:
    """Describe columns or expressions such as "log(wage)", or else every column. The options are those of `fit`."""
    with working_on(data, make_reading(reading), progress, scheduler, client) as work:
        return Description(
            description.describe(work.table, work.scan, list(map(str, several(columns))), subset)
        )
