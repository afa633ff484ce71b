"""SciPy's BLAS and LAPACK for compiled loops, which can be cached only if they get the routines as arguments.

Every argument of a routine is an address, so options and sizes are passed in small arrays. Fortran reads a C array
as its transpose: its upper triangle is the lower one here.
"""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray

_UPPER, _PLAIN, _TRANSPOSED = b"UNT"


class Routines(NamedTuple):
    """The routines, and room for their arguments. Each thread needs its own."""

    dsyrk: Any
    dpotrf: Any
    dtrsv: Any
    letters: Any
    integers: Any
    reals: Any


def routines() -> Routines:
    """A set for one thread."""
    letters = np.array([_UPPER, _PLAIN, _TRANSPOSED], dtype=np.uint8)
    dsyrk, dpotrf, dtrsv = _functions()
    return Routines(dsyrk, dpotrf, dtrsv, letters, np.ones(3, dtype=np.intc), np.array([1.0, 0.0]))


def cross_products(lib: Routines, columns: FloatArray, out: FloatArray) -> None:
    """Put `columns.T @ columns` in the lower triangle of `out`."""
    lib.integers[0], lib.integers[1] = columns.shape[1], columns.shape[0]
    upper, size, one = lib.letters.ctypes.data, lib.integers.ctypes.data, lib.reals.ctypes.data
    lib.dsyrk(
        upper, upper + 1, size, size + 4, one, columns.ctypes.data, size, one + 8, out.ctypes.data, size
    )


def cholesky(lib: Routines, matrix: FloatArray) -> bool:
    """Replace the lower triangle by L, where `L @ L.T` is the matrix, and say whether there is such an L."""
    lib.integers[0] = len(matrix)
    size = lib.integers.ctypes.data
    lib.dpotrf(lib.letters.ctypes.data, size, matrix.ctypes.data, size, size + 4)
    return lib.integers[1] == 0


def solve_lower(lib: Routines, lower: FloatArray, vector: FloatArray, transposed: int) -> None:
    """Replace the vector by the solution of `lower @ x = vector`, or with `transposed` = 1 of `lower.T @ x`."""
    lib.integers[0] = len(lower)
    upper, size = lib.letters.ctypes.data, lib.integers.ctypes.data
    lib.dtrsv(
        upper, upper + 2 - transposed, upper + 1, size, lower.ctypes.data, size, vector.ctypes.data, size + 8
    )


@cache
def _functions() -> list[Any]:
    from numba.extending import get_cython_function_address

    return [
        ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * count)(
            get_cython_function_address(f"scipy.linalg.cython_{library}", name)
        )
        for library, name, count in (("blas", "dsyrk", 10), ("lapack", "dpotrf", 5), ("blas", "dtrsv", 8))
    ]
