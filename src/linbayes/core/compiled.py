"""Loops that cannot be vectorised, compiled by Numba on first use."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from linbayes.core.progress import Progress

Loop = TypeVar("Loop", bound=Callable[..., Any])

# The interpreter takes about as long over this many inner steps as Numba takes to load.
_STEPS_WORTH_LOADING = 1_000_000
_steps_asked: Counter[Callable[..., Any]] = Counter()


def compiled(loop: Loop, tight: bool = False) -> Loop:
    """The loop as machine code that releases the GIL.

    It may call plain functions of the package. A `tight` loop may reorder its sums, and those helpers, which must
    then make no arrays, cost nothing to call.
    """
    return cast(Loop, _compile(loop, tight))


def compiled_if_worthwhile(loop: Loop, steps: float) -> Loop:
    """Interpret a process's small jobs until they have cost as much as loading Numba would, and then compile.

    The loop must index its arrays as `a[i][j]` and write only to arrays of its own making, since the
    interpreter is given lists, which it reads three times faster. Both ways give the same numbers.
    """
    _steps_asked[loop] += int(steps)
    if _steps_asked[loop] > _STEPS_WORTH_LOADING:
        return compiled(loop)

    def interpreted(*arguments: Any) -> Any:
        return loop(*(a.tolist() if isinstance(a, np.ndarray) else a for a in arguments))

    return cast(Loop, interpreted)


def await_compiling(first_call: Callable[[], object], progress: Progress) -> None:
    """Make the first call of a loop, with progress meanwhile: it takes seconds unless Numba has it cached."""
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(1) as pool:
        call, share = pool.submit(first_call), 0.0
        while not wait([call], timeout=0.1).done:
            share += (1 - share) / 25
            progress("Compiling the sampler for its first use", share)
        call.result()


@cache
def _compile(loop: Callable[..., Any], tight: bool) -> Any:
    import numba

    from linbayes.core.code_cache import CodeCache

    for helper in _called_by(loop):
        _register(helper, tight)
    # Reordering sums lets them use vector instructions; infinities and NaN keep their meaning.
    flags = {"reassoc", "contract", "nsz", "arcp"} if tight else False
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=flags)(loop)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder can be written to.
        dispatcher._cache = CodeCache(loop)
    return dispatcher


def _called_by(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """The package's functions that this one calls by their bare names, directly or through others."""
    for named in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(named, FunctionType) and named.__module__.startswith("linbayes."):
            yield named
            yield from _called_by(named)


@cache
def _register(helper: Callable[..., Any], tight: bool) -> None:
    from numba.extending import register_jitable

    # Otherwise each call counts a reference to every array that it is given, which can cost more than its work.
    options = {"_nrt": False, "forceinline": True} if tight else {}
    register_jitable(error_model="numpy", no_cfunc_wrapper=True, **options)(helper)
