"""Where a call's work runs, and how it shows its progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from linbayes.core.progress import Progress
from linbayes.core.reading import Reading
from linbayes.render.progress import shown_progress
from linbayes.rows.partitions import is_dask_frame, open_data
from linbayes.rows.scan import LocalScan
from linbayes.tables.batch import Scan, Table


@dataclass(frozen=True)
class Work:
    """An open table, the way to pass over it, and the callback for progress."""

    table: Table
    scan: Scan
    progress: Progress


@contextmanager
def working_on(
    data: Any,
    reading: Reading,
    progress: Progress | None = None,
    scheduler: str | None = None,
    client: Any = None,
) -> Iterator[Work]:
    """Open the data for the length of one call."""
    with shown_progress(progress) as report:
        if scheduler is None and client is None and not is_dask_frame(data):
            yield Work(open_data(data, reading), LocalScan(report), report)
            return
        from linbayes.rows.cluster import ClusterScan, connected

        with connected(scheduler, client) as cluster:
            scan = ClusterScan(cluster, report) if cluster else LocalScan(report)
            yield Work(open_data(data, reading, cluster), scan, report)
