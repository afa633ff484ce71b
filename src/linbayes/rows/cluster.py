"""One pass over the rows on a Dask cluster. Workers read their own parts, and send back only the outcomes."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress, silent
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import quoted
from linbayes.rows.partitions import Partition
from linbayes.rows.scan import with_progress
from linbayes.tables.batch import Batch, ColumnSource, Part

T = TypeVar("T")

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60
# Enough tasks in flight to hide the scheduler's latency, and few enough that their outcomes stay small.
_TASKS_A_THREAD = 4
_POLL_SECONDS = 0.25


@contextmanager
def connected(scheduler: str | None, client: Any) -> Iterator[Any]:
    """The given client, or one for the address that is closed afterwards, or else any current one."""
    if scheduler is not None and client is not None:
        raise LinbayesError("Give a scheduler's address or a client, not both.")
    try:
        import distributed
    except ImportError:
        if scheduler is None and client is None:
            yield None
            return
        raise LinbayesError('A cluster needs Dask. Install it with: pip install "linbayes[dask]"') from None
    if scheduler is None:
        if client is None:
            with suppress(ValueError):
                client = distributed.default_client()
        elif not isinstance(client, distributed.Client) or client.status != "running":
            raise LinbayesError(
                "client must be a running dask.distributed.Client. An address goes in scheduler."
            )
        yield client
        return
    try:
        own = distributed.Client(str(scheduler), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LinbayesError(
            f"Cannot reach a Dask scheduler at {quoted(scheduler)}: {str(error).rstrip('.')}. Start one with "
            "`dask scheduler`, and give its address, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        yield own
    finally:
        own.close()


@dataclass(frozen=True)
class ClusterScan:
    """A `Scan` whose parts are tasks. Dask runs the parts of a lost worker again on another."""

    client: Any
    progress: Progress = silent

    def __call__(self, column_source: ColumnSource, work: Callable[[Batch], T], /) -> Iterator[T]:
        return with_progress(self._outcomes(column_source.parts(), work), column_source, self.progress)

    def _outcomes(self, parts: Iterator[Part], work: Callable[[Batch], T]) -> Iterator[T]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        pending: deque[Any] = deque()
        try:
            window = _TASKS_A_THREAD * max(2, sum(self.client.nthreads().values()))
            while True:
                pending.extend(self._submit(part, work) for part in islice(parts, window - len(pending)))
                if not pending:
                    return
                yield self._await(pending.popleft())
        except (KilledWorker, CancelledError, CommClosedError, ImportError) as error:
            raise LinbayesError(
                f"The cluster could not finish the work: {str(error).rstrip('.') or 'it was cancelled'}. Every worker "
                "needs this version of linbayes, the same files at the same paths, and about 600 MB of memory."
            ) from error
        finally:
            for future in pending:
                future.release()

    def _submit(self, part: Part, work: Callable[[Batch], T]) -> Any:
        if isinstance(part, Partition):
            from dask import delayed

            return self.client.compute(
                delayed(partial(_work_on, work, part.convert), pure=False)(part.delayed)
            )
        return self.client.submit(partial(_work_on, work, part.read), pure=False)

    def _await(self, future: Any) -> Any:
        """Dask would wait for ever for a worker to join."""
        last_seen = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                return future.result(timeout=_POLL_SECONDS)
            if self.client.status == "running" and self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > NO_WORKER_SECONDS:
                raise LinbayesError(
                    f"The cluster has had no workers for {NO_WORKER_SECONDS} s. Start one with `dask worker`."
                )
        return future.result()


def _work_on(work: Callable[[Batch], T], read: Callable[..., Batch], *partition: Any) -> T:
    with single_threaded_blas():
        return work(read(*partition))
