"""The migration from format 1, which release 0.1.0 wrote."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core.priors import Weak
from linbayes.core.records import rebuilt
from linbayes.design.design import Design
from linbayes.model.assignment import assign_priors
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.model.weak import weak_about_means
from linbayes.posterior.provenance import digest_of
from linbayes.request.request import Request


def from_version_1(old: Mapping[str, Any], array: Callable[[str], np.ndarray]) -> dict[str, Any]:
    """The same fit as a record of format 2."""
    asked, sizes, chains = old["request"], old["data"], old["chains"]
    options = {name: asked[name] for name in ("standardize", "subset", "weights", "counts")}
    options |= asked["reading"] | asked["sampling"]
    options["prior"] = [[target, _declaration("prior", prior)] for target, prior in asked["priors"]]
    options["noise_prior"] = _declaration("prior", asked["noise_prior"])
    options["errors"] = _declaration("likelihood", asked["errors"])

    data = sizes | {"factor": {"r": array("factor.npy"), "shift": array("shift.npy")}}
    if asked["weights"]:
        mean, squares = array("moments.npy")
        data["unweighted"] = {"count": sizes["observations"], "mean": mean, "squares": squares}

    # The weak prior was scaled by SDs even with no intercept, and the last of dependent columns was left out.
    request, design = Request.from_plain(asked["formula"], options), Design.from_dict(old["design"])
    is_weak = any(isinstance(each.prior, Weak) for each in assign_priors(request.prior, design))
    weak = weak_about_means(rebuilt(DataSummary, data), design.has_intercept) if is_weak else None
    state = {
        "decisions": Decisions(weak, None).to_dict(),
        "chains": chains and chains | {"draws": array("draws.npy")},
        "prior_check": {"quantiles": old["without_priors"]},
    }
    digest = digest_of(rebuilt(DataSummary, data)) if len(old["sources"]) == 1 else None
    shrunk = chains and chains["names"][-1] in ("tau", "lambda")
    return {
        "formula": asked["formula"],
        "options": options,
        "design": old["design"],
        "data": data,
        "provenance": {
            "sources": [_source(title, digest) for title in old["sources"]],
            "row_counts": old["tally"],
            "note": old["reading_note"],
            "notation": _notation(old),
            "precision": 1.2e-7,  # The rows may come again as the decimals that its float32 values stood for.
        },
        "solver": "student" if asked["errors"] else "shrinkage" if shrunk else "normal",
        "state": state,
        "assumptions": {"unchecked": "it was saved by release 0.1.0"},
        "revised": None,
    }


def _declaration(family: str, old: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return None if old is None else {family: old["name"]} | {key: old[key] for key in old if key != "name"}


def _notation(old: Mapping[str, Any]) -> dict[str, Any]:
    """A decimal comma was kept only as an option, or in the note on how the file was read."""
    commas = old["request"]["reading"]["decimal"] == "," or "decimal commas" in (old["reading_note"] or "")
    columns = {
        name: {"kind": column["kind"], "decimal": "," if commas and column["kind"] == "number" else None}
        for name, column in old["design"]["data_columns"].items()
    }
    return {"columns": columns, "first_release": True}


def _source(title: str, digest: str | None) -> dict[str, Any]:
    """Only a title was kept, such as "wages.csv" or "the data"."""
    in_memory = title.startswith("the ") and "." not in title
    files = [] if in_memory else [{"name": Path(title).name}]
    return {"title": title, "in_memory": in_memory, "files": files, "digest": digest}
