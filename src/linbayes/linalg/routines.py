"""SciPy's BLAS and LAPACK for compiled loops, which can be cached only if they get the routines as arguments.

Numba's own `np.linalg` has no triangular solve, and makes a new array for every result.

Fortran takes every argument by its address, so each option and size has an array of one element. It reads a C array
as its transpose: its upper triangle is the lower one here.
"""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray


class Routines(NamedTuple):
    """The routines and their scalar arguments. Each thread needs its own, since calls write to the last three."""

    dsyrk: Any
    dpotrf: Any
    dtrsv: Any
    upper: Any
    no: Any
    """Both "not transposed" and "not a unit diagonal"."""
    transposed: Any
    one: Any
    zero: Any
    stride: Any
    order: Any
    depth: Any
    status: Any


def routines() -> Routines:
    """The routines, with scalar arguments for one thread."""
    dsyrk, dpotrf, dtrsv = _functions()
    upper, no, transposed = (np.array([letter], np.uint8) for letter in b"UNT")
    stride, order, depth, status = (np.ones(1, np.intc) for _ in range(4))
    one, zero = np.ones(1), np.zeros(1)
    return Routines(dsyrk, dpotrf, dtrsv, upper, no, transposed, one, zero, stride, order, depth, status)


def cross_products(lib: Routines, columns: FloatArray, out: FloatArray) -> None:
    """Put `columns.T @ columns` in the lower triangle of `out`."""
    lib.depth[0], lib.order[0] = columns.shape
    upper, no, order = lib.upper.ctypes.data, lib.no.ctypes.data, lib.order.ctypes.data
    depth, one, zero = lib.depth.ctypes.data, lib.one.ctypes.data, lib.zero.ctypes.data
    lib.dsyrk(upper, no, order, depth, one, columns.ctypes.data, order, zero, out.ctypes.data, order)


def cholesky(lib: Routines, matrix: FloatArray) -> bool:
    """Replace the lower triangle by L, where `L @ L.T` is the matrix, and say whether there is such an L."""
    lib.order[0] = len(matrix)
    order = lib.order.ctypes.data
    lib.dpotrf(lib.upper.ctypes.data, order, matrix.ctypes.data, order, lib.status.ctypes.data)
    return lib.status[0] == 0


def solve_lower(lib: Routines, lower: FloatArray, vector: FloatArray, transposed: int) -> None:
    """Replace the vector by the solution of `lower @ x = vector`, or if `transposed` of `lower.T @ x = vector`."""
    lib.order[0] = len(lower)
    upper, no, order = lib.upper.ctypes.data, lib.no.ctypes.data, lib.order.ctypes.data
    operation = no if transposed else lib.transposed.ctypes.data
    lib.dtrsv(
        upper, operation, no, order, lower.ctypes.data, order, vector.ctypes.data, lib.stride.ctypes.data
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
