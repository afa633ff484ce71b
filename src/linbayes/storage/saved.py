"""A fit in one file: a zip of JSON and NumPy arrays. docs/saved-fits.md defines the format.

It holds what the posterior is made from, and no data rows. Nothing in it is unpickled or run.
"""

import json
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.files import PathLike, protect, replacing
from linbayes.core.records import as_plain, rebuilt
from linbayes.core.version import __version__
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.model.smooths import Smoothness
from linbayes.posterior.assumptions import Assumptions
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.provenance import Provenance
from linbayes.request.request import Request
from linbayes.solvers.catalogue import solver_named
from linbayes.storage.version_1 import from_version_1

FORMAT = "linbayes-fit"
FORMAT_VERSION = 2

_RECORD = "fit.json"
_LARGEST_BYTES = 16 * limits.STORED_VALUES


def save(posterior: Posterior, target: PathLike) -> None:
    """Write the file atomically."""
    arrays = list[np.ndarray]()

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else value
        arrays.append(value)
        return {"$array": [f"{len(arrays)}.npy"]}

    record = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        **_record(posterior),
    }
    with replacing(target) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_RECORD, json.dumps(as_plain(record, set_aside), indent=1), zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays, 1):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _record(posterior: Posterior) -> dict[str, Any]:
    problem = posterior.problem
    return {
        "formula": problem.request.formula,
        "options": problem.request.keywords,
        "design": problem.design.to_dict(),
        "data": problem.data,
        "provenance": problem.provenance,
        "held": problem.held,
        "solver": posterior.solver,
        "state": posterior.state(),
        "assumptions": posterior.assumptions,
        "revised": posterior.revised and _record(posterior.revised),
    }


def is_saved_fit(source: PathLike) -> bool:
    """Whether the file is meant as a saved fit, sound or not."""
    path = Path(source).expanduser()
    if path.suffix.lower() == ".linbayes":
        return True
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _RECORD in archive.namelist()


def load(source: PathLike) -> Posterior:
    """Read a saved fit, or say that the file is damaged or too new."""
    path, shown = Path(source).expanduser(), quoted(source, longest=300)
    if not path.is_file():
        raise DataError(f"There is no saved fit at {shown}.")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.require_within(size, _LARGEST_BYTES, f"The unpacked size of {shown} in bytes")
            array = partial(_array, archive)
            record = json.loads(archive.read(_RECORD), object_hook=partial(_with_arrays, array))
            if record["format"] == FORMAT and record["version"] <= FORMAT_VERSION:
                posterior = _rebuild(from_version_1(record, array) if record["version"] == 1 else record)
                protect([path, *posterior.problem.provenance.files])
                return posterior
    except Exception as error:  # Damage can show as any error of any reader.
        told = isinstance(error, LinbayesError | zipfile.BadZipFile | OSError)
        reason = str(error).rstrip(".") if told else "a part is unreadable"
        raise DataError(f"{shown} is damaged, or is not a saved linbayes fit: {reason}.") from error
    raise DataError(
        f"{shown} has format version {quoted(record['version'])}, which is newer than the version "
        f"{FORMAT_VERSION} that linbayes {__version__} reads. Upgrade linbayes."
    )


def _with_arrays(array: Callable[[str], np.ndarray], entry: dict[str, Any]) -> Any:
    match entry:
        case {"$array": [str(name)]} if len(entry) == 1 and name.endswith(".npy"):
            return array(name)
    return entry


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        values = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1) or values.dtype.kind not in "fib":  # Reading to the end checks the checksum.
            raise DataError(f"its array {name} is malformed")
    return values


def _rebuild(record: Mapping[str, Any]) -> Posterior:
    solver = solver_named(record["solver"])
    design, data = Design.from_dict(record["design"]), rebuilt(solver.summary_type, record["data"])
    r, shift, width = data.factor.r, data.factor.shift, len(design.columns) + (not design.has_intercept) + 1
    if r.shape[1:] != shift.shape or shift.shape != (width,) or not np.isfinite(r + shift).all():
        raise DataError("its factor array does not match its model")
    request = Request.from_plain(record["formula"], record["options"])
    held = tuple(rebuilt(Smoothness, each) for each in record.get("held", ()))
    problem = Problem(request, design, data, rebuilt(Provenance, record["provenance"]), held)
    revised = record["revised"] and _rebuild(record["revised"])
    return solver.restore(problem, record["state"]).with_assumptions(
        rebuilt(Assumptions, record["assumptions"]), revised
    )
