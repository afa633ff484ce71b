"""Chains from any program, as a table with one row for each draw and one column for each parameter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError
from linbayes.core.findings import Finding
from linbayes.core.wording import listed, printable, quoted, suggestion
from linbayes.tables.batch import Batch, Scan, Table
from linbayes.tables.glance import as_numbers

_NUMERIC = ("number", "boolean")
_CHAIN_NAMES = ("chain", "chains", "chain_id", "chainid", "chain_number")
_ITERATION_NAMES = ("iteration", "iterations", "iter", "draw", "sample")


@dataclass(frozen=True)
class StoredChains:
    """`draws` has shape (parameter, chain, draw)."""

    title: str
    names: tuple[str, ...]
    draws: FloatArray
    findings: tuple[Finding, ...] = ()


def read_chains(table: Table, scan: Scan, show: Sequence[str] = ()) -> StoredChains:
    """The columns in `show`, or all that are parameters.

    A chain ends where the chain column changes, or a new file begins. With neither, it ends where the iterations
    start again.
    """
    chain, iteration = (_column_among(table.names, known) for known in (_CHAIN_NAMES, _ITERATION_NAMES))
    names = _parameters(table, show)
    column_source = table.select([*names, *filter(None, (chain, iteration))], [chain] if chain else [])
    numeric = tuple(name for name in names if column_source.columns[name].kind in _NUMERIC)
    findings = []
    # With only one column of numbers, the text may say which parameter each row holds.
    if not show and 1 < len(numeric) < len(names):
        others = listed(quoted(name) for name in names if name not in numeric)
        findings.append(Finding("unreadable", f"Left out, as they are not numbers: the values of {others}."))
        names = numeric
    for name in [*names, *filter(None, [iteration])]:
        if column_source.columns[name].kind not in _NUMERIC:
            raise DataError(
                f"The column {quoted(name)} of {printable(table.title)} does not hold numbers. Chains need a row "
                "for each draw and a column for each parameter: choose the columns with show."
            )
    batches = list(_within_limit(scan(column_source, lambda batch: batch), len(names)))
    if not batches:
        raise DataError(f"{printable(table.title)} has no draws.")
    times = _numbers(batches, iteration) if iteration else None
    members = _members(batches, chain, times)
    limits.require_within(len(members), limits.CHAINS, "The number of chains")
    if times is not None:
        members = [rows[np.argsort(times[rows], kind="stable")] for rows in members]
        if any((np.diff(times[rows]) == 0).any() for rows in members):
            raise DataError(
                f"The column {quoted(iteration)} of {printable(table.title)} repeats a value within a chain. "
                "Each draw needs one row, and several chains need a column named chain."
            )
    shortest, longest = min(map(len, members)), max(map(len, members))
    places = np.array([rows[-shortest:] for rows in members])
    note = f"The chains have {shortest:,} to {longest:,} draws, so the last {shortest:,} of each are used."
    findings += [Finding("rows_dropped", note)] * (shortest < longest)
    return StoredChains(
        table.title, names, np.array([_numbers(batches, name)[places] for name in names]), tuple(findings)
    )


def _bare(name: str) -> str:
    """Without the marks that programs put around the columns that are not parameters."""
    return name.lower().strip("._ ")


def _column_among(names: Sequence[str], known: Sequence[str]) -> str | None:
    return next((name for wanted in known for name in names if _bare(name) == wanted), None)


def _parameters(table: Table, show: Sequence[str]) -> tuple[str, ...]:
    for name in show:
        if name not in table.names:
            raise DataError(f"There is no parameter {quoted(name)}. {suggestion(name, table.names)}")
    # pandas writes its index as "Unnamed: 0", and Stan ends the names of its sampler's records in two underscores.
    others = (*_CHAIN_NAMES, *_ITERATION_NAMES, "", "unnamed: 0", _bare(table.detected.row_names or ""))
    names = show or [
        n for n in table.names if _bare(n) not in others and (n == "lp__" or not n.endswith("__"))
    ]
    if not names:
        raise DataError(
            f"{printable(table.title)} has no parameters, only {listed(map(quoted, table.names))}."
        )
    return tuple(dict.fromkeys(names))


def _within_limit(batches: Iterator[Batch], width: int) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.size
        limits.require_within(
            rows * width, limits.STORED_VALUES, "Draws times parameters", "Choose some with show."
        )
        if batch.size:
            yield batch


def _numbers(batches: Sequence[Batch], name: str) -> FloatArray:
    """A column that must be complete. Labels become codes."""
    values = as_numbers([batch.columns[name] for batch in batches])
    ends = np.cumsum([batch.size for batch in batches])
    for batch, finite in zip(batches, np.split(np.isfinite(values), ends[:-1]), strict=True):
        if not finite.all():
            place = batch.origin.place(int(finite.argmin()))
            raise DataError(f"{quoted(name)} is missing or infinite in {place}.")
    return values


def _members(batches: Sequence[Batch], chain: str | None, times: FloatArray | None) -> list[IntArray]:
    """The rows of each chain."""
    restarts = np.diff(np.concatenate([batch.origin.row_numbers() for batch in batches])) <= 0
    if not chain and times is not None and (np.diff(times) > 0).mean() > 0.9:
        restarts |= np.diff(times) < 0
    keys = np.append(0, np.cumsum(restarts))
    if chain:
        labels = np.unique(_numbers(batches, chain), return_inverse=True)[1]
        # Files that share their chains' numbers go on with them, unless each just calls its own chain by one name.
        keys = labels if labels.any() else keys
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
