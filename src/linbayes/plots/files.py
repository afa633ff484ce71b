"""All of a fit's plots as named files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from linbayes.core.request import require_choice
from linbayes.plots.catalogue import KINDS, Subject, available, draw
from linbayes.results.summary import chosen_names

FORMATS = ("png", "svg", "pdf")
_MOST_EFFECTS = 20


def planned_plots(subject: Subject, format: str, with_rows: bool) -> dict[str, tuple[str, Subject]]:
    """The kind and subject of each file, by its name: a panel for each parameter, and then the other kinds."""
    require_choice("plot format", format, FORMATS)
    files: dict[str, tuple[str, Subject]] = {}
    taken: set[str] = set()
    for stem, kind, each in _plots(subject, with_rows):
        # Only letters, digits and a few marks reach the file system, and no two names differ in case alone.
        name = stem = re.sub(r"[^\w+-]+", "_", stem)[:60].strip("_")
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        taken.add(name.casefold())
        files[f"{name}.{format}"] = kind, each
    return files


def plot_files(plan: Mapping[str, tuple[str, Subject]]) -> Iterator[tuple[str, bytes]]:
    """Draw the planned files one at a time, and give each name and content."""
    from linbayes.render.canvas import image

    for done, (name, (kind, subject)) in enumerate(plan.items()):
        subject.progress("Plotting", done / len(plan))
        yield name, image(draw(kind, subject), name.rpartition(".")[2])


def _plots(subject: Subject, with_rows: bool) -> Iterator[tuple[str, str, Subject]]:
    result = subject.result
    for kind in available(result, with_rows):
        if kind == "trace":
            for name in chosen_names(result, subject.show):
                yield f"trace-{name}", kind, replace(subject, show=[name])
        elif KINDS[kind].needs_variable:
            for covariate in result.design.covariates[:_MOST_EFFECTS]:
                yield f"{kind}-{covariate.name}", kind, replace(subject, variable=covariate.name)
        else:
            yield kind, kind, subject
