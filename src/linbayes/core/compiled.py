"""Loops that cannot be vectorised, compiled by Numba on first use."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np

Loop = TypeVar("Loop", bound=Callable[..., Any])

# The interpreter takes about as long over this many inner steps as Numba takes to load.
_STEPS_WORTH_LOADING = 1_000_000
_met: set[Callable[..., Any]] = set()


def compiled(loop: Loop, helpers: tuple[Callable[..., Any], ...] = (), fastmath: bool = False) -> Loop:
    """The loop as machine code that releases the GIL. `helpers` are the plain functions that it calls."""
    return cast(Loop, _compile(loop, helpers, fastmath))


def compiled_if_worthwhile(loop: Loop, steps: float, helpers: tuple[Callable[..., Any], ...] = ()) -> Loop:
    """Interpret a process's first small job, as in one run of the command, and compile for all others.

    The loop must index its arrays as `a[i][j]` and write only to arrays of its own making, since the
    interpreter is given lists, which it reads three times faster. Both ways give the same numbers.
    """
    first_job = loop not in _met
    _met.add(loop)
    if not first_job or steps > _STEPS_WORTH_LOADING:
        return compiled(loop, helpers)

    def interpreted(*arguments: Any) -> Any:
        return loop(*(a.tolist() if isinstance(a, np.ndarray) else a for a in arguments))

    return cast(Loop, interpreted)


@cache
def _compile(loop: Callable[..., Any], helpers: tuple[Callable[..., Any], ...], fastmath: bool) -> Any:
    import numba

    for helper in helpers:
        _register(helper)
    # Reordering sums lets them use vector instructions; infinities and NaN keep their meaning.
    flags = {"reassoc", "contract", "nsz", "arcp"} if fastmath else False
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=flags)(loop)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder can be written to.
        dispatcher.enable_caching()
    return dispatcher


@cache
def _register(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(helper)
