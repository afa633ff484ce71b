"""Where a call's work runs, and how it shows its progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from linbayes.core.progress import Progress
from linbayes.render.progress import shown_progress
from linbayes.request.reading import Reading
from linbayes.rows.partitions import is_dask_frame, open_data
from linbayes.rows.scan import LocalScan
from linbayes.tables.batch import Scan, Table


@dataclass(frozen=True)
class Work:
    """The way to pass over rows, the callback for progress, and any Dask client."""

    scan: Scan
    progress: Progress
    client: Any = None

    def open(self, data: Any, reading: Reading) -> Table:
        return open_data(data, reading, self.client)


@contextmanager
def working(
    progress: Progress | None, data: Any = None, scheduler: str | None = None, client: Any = None
) -> Iterator[Work]:
    """For the length of one call. A Dask frame as `data` is worked on by the current cluster, if there is one."""
    with shown_progress(progress) as report:
        if scheduler is None and client is None and not is_dask_frame(data):
            yield Work(LocalScan(report), report)
            return
        from linbayes.rows.cluster import ClusterScan, connected

        with connected(scheduler, client) as cluster:
            yield Work(ClusterScan(cluster, report) if cluster else LocalScan(report), report, cluster)
