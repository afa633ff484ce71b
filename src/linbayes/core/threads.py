"""Running independent pieces of work on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WIDE = 1500


def core_count() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def single_threaded_blas(width: int = 0) -> AbstractContextManager[object]:
    """Hold BLAS to one thread, unless the matrices are very wide: on a busy machine its own threads cost dearly."""
    return _ONE_THREAD if width < _WIDE else nullcontext()


class _OneThread:
    """The limit is the whole process's, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()

    @cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  Its BLAS is apart from NumPy's, and must be loaded to be found.
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()


_ONE_THREAD = _OneThread()


def map_in_order(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on threads. Only a few items are in hand at once, so memory stays level."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Outcome]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(core_count()) as pool:
        try:
            for item in chain(first, items):
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * core_count():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
