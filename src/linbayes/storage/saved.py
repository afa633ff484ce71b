"""A fit in one file: a zip of JSON and NumPy arrays. docs/saved-fits.md defines the format.

It holds what the posterior is made from, and no data rows. Nothing in it is unpickled or run.
"""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.files import PathLike, protect, release, replacing
from linbayes.core.notation import Notation
from linbayes.core.priors import COEFFICIENT_PRIORS, NOISE_PRIORS, Prior, StudentT
from linbayes.core.reading import Reading
from linbayes.core.request import QUANTILES, Request, Sampling
from linbayes.core.version import __version__
from linbayes.core.wording import quoted
from linbayes.design.design import Design, Tally
from linbayes.engine.choice import posterior_if_exact
from linbayes.engine.result import Provenance, Result
from linbayes.linalg.factor import Factor
from linbayes.linalg.moments import Moments
from linbayes.model.building import build_model
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.samplers.protocol import ChainReport, Chains, ModeVisits, TuningLoop
from linbayes.storage.version_1 import version_1_decisions

FORMAT = "linbayes-fit"
FORMAT_VERSION = 1
_RECORD = "fit.json"
_PRIORS: dict[str, type[Prior]] = {kind.name: kind for kind in (*COEFFICIENT_PRIORS, *NOISE_PRIORS, StudentT)}
_LARGEST_BYTES = 16 * limits.STORED_VALUES


def save(result: Result, target: PathLike) -> None:
    """Write the file atomically."""
    data, chains, provenance = result.model.data, result.chains, result.provenance
    alone = result.without_priors
    arrays = {"factor": data.factor.r, "shift": data.factor.shift}
    if data.unweighted:
        arrays["moments"] = np.array([data.unweighted.mean, data.unweighted.squares])
    if chains:
        arrays["draws"] = chains.draws
    record = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "request": _request_record(result.request),
        "design": result.design.to_dict(),
        "decisions": Decisions.of(result.model).to_dict(),
        "sources": provenance.titles,
        "reading_note": provenance.note,
        "notation": provenance.notation and provenance.notation.to_json(),
        "tally": vars(provenance.tally) | {"missing_by_column": dict(provenance.tally.missing_by_column)},
        "data": {"rows": data.rows, "observations": data.observations, "log_weights": data.log_weights},
        "chains": chains and _chains_record(chains),
        "without_priors": alone and {name: quantiles.tolist() for name, quantiles in alone.items()},
    }
    if is_saved_fit(target) and (path := Path(target).expanduser().resolve()) not in provenance.paths:
        release(path)  # One fit may take the place of another that it owes nothing to.
    with replacing(target) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_RECORD, json.dumps(record, indent=1), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def is_saved_fit(source: PathLike) -> bool:
    """Whether the file is meant as a saved fit, sound or not."""
    path = Path(source).expanduser()
    if path.suffix.lower() == ".linbayes":
        return True
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _RECORD in archive.namelist()


def load(source: PathLike) -> Result:
    """Read a saved fit, or say that the file is damaged or too new."""
    path, shown = Path(source).expanduser(), quoted(source, longest=300)
    if not path.is_file():
        raise DataError(f"There is no saved fit at {shown}.")
    protect([path])
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.require_within(size, _LARGEST_BYTES, f"The unpacked size of {shown} in bytes")
            record = json.loads(archive.read(_RECORD))
            if record["format"] == FORMAT and record["version"] <= FORMAT_VERSION:
                return _rebuild(record, archive, path)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, TypeError, ValueError, AttributeError,
            RuntimeError, MemoryError) as error:  # fmt: skip
        reason = (
            error
            if isinstance(error, LinbayesError | zipfile.BadZipFile | OSError)
            else "a part is unreadable"
        )
        raise DataError(
            f"{shown} is damaged, or is not a saved linbayes fit: {str(reason).rstrip('.')}."
        ) from error
    raise DataError(
        f"{shown} has format version {quoted(record['version'])}, which is newer than the version "
        f"{FORMAT_VERSION} that linbayes {__version__} reads. Upgrade linbayes."
    )


def _request_record(request: Request) -> dict[str, Any]:
    return vars(request) | {
        "priors": [[target, _prior_record(prior)] for target, prior in request.priors],
        "noise_prior": request.noise_prior and _prior_record(request.noise_prior),
        "errors": request.errors and _prior_record(request.errors),
        "reading": asdict(request.reading),
        "sampling": asdict(request.sampling),
    }


def _prior_record(prior: Prior) -> dict[str, Any]:
    return {"name": prior.name} | prior.settings()


def _chains_record(chains: Chains) -> dict[str, Any]:
    settings = {
        key: getattr(chains, key) for key in ("sampler", "names", "iterations", "burn_in", "thin", "capped")
    }
    return settings | {"reports": [asdict(report) for report in chains.reports]}


def _rebuild(record: dict[str, Any], archive: zipfile.ZipFile, path: Path) -> Result:
    request, design = _read_request(record["request"]), Design.from_dict(record["design"])
    width = len(design.columns) + (not design.has_intercept) + 1

    def array(name: str, *shape: int | None) -> FloatArray:
        with archive.open(f"{name}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
        sound = all(found == (size or found) > 0 for found, size in zip(values.shape, shape, strict=True))
        if not sound or values.dtype.kind != "f" or not np.isfinite(values).all():
            raise DataError(f"its {name} array does not match its model")
        return values.astype(float, copy=False)

    sizes = record["data"]
    unweighted = Moments(sizes["observations"], *array("moments", 2, width)) if request.weights else None
    data = DataSummary(
        Factor(array("factor", None, width), array("shift", width)), unweighted=unweighted, **sizes
    )
    if "decisions" in record:
        decisions = Decisions.from_dict(record["decisions"], len(design.columns))
    else:
        decisions = version_1_decisions(request, design, data)
    model = build_model(request, design, data, decisions)
    exact, chains = posterior_if_exact(model), None
    if stored := record["chains"]:
        names, reports = tuple(stored["names"]), tuple(map(_read_report, stored["reports"]))
        chains = Chains(
            **stored | {"names": names, "reports": reports},
            draws=array("draws", len(names), len(reports), None),
        )
    if not (chains.names[: len(model.names) + 1] == (*model.names, "sigma2") if chains else exact):
        raise DataError("its draws do not match its model")
    provenance = Provenance(
        tuple(record["sources"]),
        Tally(**record["tally"]),
        record["reading_note"],
        (path.resolve(),),
        record.get("notation") and Notation.from_json(record["notation"]),
    )
    alone = record["without_priors"]
    alone = alone and {
        name: np.array(row, dtype=float).reshape(len(QUANTILES)) for name, row in alone.items()
    }
    return Result(request, design, provenance, model, exact, chains, None, alone)


def _read_request(record: dict[str, Any]) -> Request:
    reading, sampling = record["reading"], record["sampling"]
    parsed: dict[str, Any] = {
        "priors": tuple((target, _read_prior(prior)) for target, prior in record["priors"]),
        "noise_prior": record["noise_prior"] and _read_prior(record["noise_prior"]),
        "errors": record["errors"] and _read_prior(record["errors"]),
        "reading": Reading(**reading | {"missing": tuple(reading["missing"])}),
        "sampling": Sampling(**sampling | {"start": tuple(map(tuple, sampling["start"]))}),
    }
    return Request(**record | parsed)


def _read_prior(record: dict[str, Any]) -> Prior:
    return _PRIORS[record.pop("name")](**record)


def _read_report(record: dict[str, Any]) -> ChainReport:
    return ChainReport(
        tuple(map(tuple, record["acceptance"])),
        tuple(TuningLoop(**t) for t in record["tuning"]),
        tuple(ModeVisits(tuple(m["parameters"]), m["share"], m["spent"]) for m in record["modes"]),
        tuple(map(int, record.get("lone", ()))),
    )
