"""Models side by side, as a paper shows them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linbayes.core.checking import require_choice
from linbayes.core.columns import by_column
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike, replacing
from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.posterior.estimates import Estimate
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid
from linbayes.render.frames import as_csv
from linbayes.results.footer import footer_facts, footer_notes, reference_levels
from linbayes.results.output import Output
from linbayes.results.summary import chosen_names, revised_estimates
from linbayes.results.variance import SIGMA, r_squared, sigma_estimate

_FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html", ".csv": "csv"}
# Stars would be read as significance.
_REVISED, _FAILED, _CONFOUNDED = "†", "‡", "§"


@dataclass(frozen=True)
class _Labels:
    """Labels for names, which also reach a factor's levels and the parts of an interaction."""

    given: Mapping[str, str]

    def __call__(self, name: str) -> str:
        if name in self.given:
            return self.given[name]
        if len(parts := re.split(r":(?![^\[]*\]|[^(]*\))", name)) > 1:
            return name if (labelled := list(map(self, parts))) == parts else " × ".join(labelled)
        factor, _, level = name.partition("[")
        return f"{self.given[factor]}: {level[:-1]}" if factor in self.given else name


@dataclass(frozen=True)
class _Model:
    """One column. A fit of several quantiles has one for each."""

    title: str
    posterior: Posterior
    rows: Mapping[str, Estimate]
    """By the name of the table's row."""
    facts: Mapping[str, Sequence[str]]
    notes: Mapping[str, str]


@dataclass(frozen=True, repr=False)
class ModelTable(Output):
    """What `linbayes.table` gives. Its frames have a row for each estimate, at full precision."""

    models: Sequence[_Model]
    names: Sequence[str]
    label: _Labels
    level: float
    digits: int | None
    inline: bool

    def blocks(self) -> Sequence[Block]:
        warnings = (
            replace(finding, message=f"In {model.title}: {finding.message}")
            for model in {id(model.posterior): model for model in self.models}.values()
            for finding in model.posterior.findings
            if finding.serious
        )
        return [self._grid(), *warnings]

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "title": model.title,
                "formula": model.posterior.request.formula,
                "parameters": [row.to_dict() for row in model.rows.values()],
                "footer": {name: " ".join(cells) for name, cells in model.facts.items() if cells},
                "converged": model.posterior.verdict and not model.notes["Warning"],
            }
            for model in self.models
        ]
        return {"level": self.level, "models": models, "notes": self._grid().notes}

    def columns(self) -> Mapping[str, Any]:
        models = self.to_dict()["models"]
        return by_column(
            [
                {"model": m["title"], **row, "converged": m["converged"]}
                for m in models
                for row in m["parameters"]
            ]
        )

    def to_csv(self) -> str:
        """The table as it is printed, with its notes, for a spreadsheet or a word processor."""
        grid = self._grid()
        rows = [*grid.rows, *grid.footer, *([note] + [""] * len(self.models) for note in grid.notes)]
        return as_csv({header: [row[k] or None for row in rows] for k, header in enumerate(grid.headers)})

    def save(self, path: PathLike) -> None:
        """Write it to `path`, which ends in .txt, .md, .tex, .html or .csv."""
        require_choice("format of table that ends in", suffix := Path(path).suffix.lower(), _FORMATS)
        text = f"{self!r}\n" if suffix == ".txt" else getattr(self, f"to_{_FORMATS[suffix]}")()
        with replacing(path) as scratch:
            # Excel needs the mark to read UTF-8.
            scratch.write_text(text, encoding="utf-8-sig" if suffix == ".csv" else "utf-8")

    def _grid(self) -> Grid:
        rows, footer, models = list[list[str]](), list[list[str]](), self.models
        for name in self.names:
            cells = [self._cells(model, name) for model in models]
            rows += self._lines(self.label(name), [each[:2] for each in cells])
            rows += self._lines(f"{_REVISED} revised", [each[2:] for each in cells])
        for name in _merged([list(model.facts) for model in models]):
            footer += self._lines(self.label(name), [model.facts.get(name, []) for model in models])
        titles = (model.title + _FAILED * bool(model.notes["Warning"]) for model in models)
        return Grid(["Parameter", *titles], rows, notes=list(self._notes()), footer=footer, centred=True)

    def _cells(self, model: _Model, name: str) -> list[str]:
        """The estimate, its interval, and any revised interval."""
        if not (row := model.rows.get(name)):
            return []
        centre = row.median if math.isnan(row.mean) else row.mean
        estimate, interval = numbers.with_interval(centre, row.low, row.high, self.digits)
        estimate += _CONFOUNDED * (row.name in model.posterior.confounded)
        if math.isnan(row.revised_low):
            return [estimate, interval]
        return [estimate, interval + _REVISED, numbers.with_interval(centre, *row.interval, self.digits)[1]]

    def _lines(self, label: str, cells: Sequence[Sequence[str]]) -> Iterator[list[str]]:
        """As many lines as the fullest of the models' cells takes."""
        cells = [[" ".join(each)] if self.inline and each else each for each in cells]
        for line in range(max(map(len, cells))):
            yield [label * (not line), *("".join(each[line : line + 1]) for each in cells)]

    def _notes(self) -> Iterator[str]:
        rows = [(model, row) for model in self.models for row in model.rows.values()]
        medians = " (medians where there is no mean)" * any(math.isnan(row.mean) for _, row in rows)
        yield f"Posterior means{medians}, with {numbers.percent(self.level)} equal-tail credible intervals."
        if any(row.name in model.posterior.confounded for model, row in rows):
            yield f"{_CONFOUNDED} Includes the effect of an aliased column, which is left out."
        for heading in self.models[0].notes:
            sharing: dict[str, list[str]] = {}
            for model in self.models:
                sharing.setdefault(model.notes[heading], []).append(model.title)
            for text, titles in sharing.items():
                where = f" in {listed(titles, len(titles))}" * (len(sharing) > 1)
                mark = {"Revised": _REVISED, "Warning": _FAILED}.get(heading, "")
                yield from [f"{mark} {heading}{where}: {text}.".lstrip()] * bool(text)


def side_by_side(
    posteriors: Sequence[Posterior],
    keep: Sequence[str],
    labels: Mapping[Any, str],
    level: float,
    digits: int | None,
    inline: bool,
) -> ModelTable:
    """`keep` and `labels` are as `linbayes.table` describes them."""
    printed = {typed: t.label for each in posteriors for t in each.design.terms for typed in t.spellings}
    label = _Labels({printed.get(name, str(name)): str(text) for name, text in labels.items()})
    chosen = [[_chosen(posterior, typed) for posterior in posteriors] for typed in keep]
    for typed, found in zip(keep, chosen, strict=True):
        if not any(found):
            known = (
                name for each in posteriors for name in (*each.names, *(t.label for t in each.design.terms))
            )
            raise LinbayesError(f"No model has an estimate for {quoted(typed)}. {suggestion(typed, known)}")
    models: list[_Model] = []
    for k, posterior in enumerate(posteriors):
        names = (
            [name for found in chosen for name in found[k]] if keep else posterior.unfolded(posterior.names)
        )
        models += _models(posterior, names, label.given.get(str(k + 1), f"({k + 1})"), label, level)
    titles = ["Parameter", *(model.title for model in models)]
    for title in (title for title in titles if titles.count(title) > 1):
        raise LinbayesError(f"Two columns have the label {quoted(title)}. Give each model its own.")
    # What keep names comes in its order. Otherwise the coefficients come first.
    place = {name: k for k, found in reversed(list(enumerate(chosen))) for each in found for name in each}
    ranks = {
        name: place.get(row.name, place.get(SIGMA2.name, name not in model.posterior.design.columns))
        for model in models
        for name, row in model.rows.items()
    }
    _require_known(label, posteriors, models)
    return ModelTable(models, sorted(ranks, key=ranks.__getitem__), label, level, digits, inline)


def _chosen(posterior: Posterior, typed: str) -> list[str]:
    with suppress(LinbayesError):
        return chosen_names(posterior, [typed])
    return []


def _models(
    posterior: Posterior, names: Sequence[str], title: str, label: _Labels, level: float
) -> Iterator[_Model]:
    design, request, wanted = posterior.design, posterior.request, set(names)
    aliased = [design.columns[alias.column] for alias in posterior.aliases]
    rows = {row.name: row for row in revised_estimates(posterior, level) if row.name in wanted}
    shown = {column for column in design.columns if wanted.intersection(posterior.names_for(column))}
    shown.update(aliased)
    terms = {
        term.label: [design.columns[column] in shown for column in term.columns] for term in design.terms
    }
    omitted = (label(term) + " (in part)" * any(each) for term, each in terms.items() if not all(each))
    notes = {
        "Reference levels": "; ".join(map(label, reference_levels(posterior, names))),
        "Other terms": listed(omitted, 20),
        "Left out as aliased": listed(map(label, aliased)),
        "Sigma": "the model's scale parameter, and not the SD of the errors"
        * bool(SIGMA2.name in wanted and (request.errors or request.sigma_by or request.quantile)),
    } | footer_notes(posterior, label)
    facts = footer_facts(posterior, r_squared(posterior, level)[0], label)
    for prefix in posterior.names_for(""):
        own = {name.removeprefix(prefix): row for name, row in rows.items() if name.startswith(prefix)}
        own = dict(
            (SIGMA, sigma_estimate(posterior, row, level)) if name == SIGMA2.name else (name, row)
            for name, row in own.items()
        )
        quantile = {"Quantile": [prefix.strip("q:")]} if prefix else {}
        yield _Model(f"{title} {prefix[:-1]}".strip(), posterior, own, facts | quantile, notes)


def _require_known(label: _Labels, posteriors: Sequence[Posterior], models: Sequence[_Model]) -> None:
    """A label may be for a row that is not shown, but not for a name that no model has."""
    known = [
        SIGMA,
        *(str(k + 1) for k in range(len(posteriors))),
        *(name for m in models for name in m.facts),
    ]
    for each in posteriors:
        design, request = each.design, each.request
        known += [*each.names, *design.columns, *design.reference_levels, design.response, *design.groupings]
        known += [name for term in design.terms for name in (term.label, *term.variables)]
        known += filter(None, [request.weights, request.counts, request.sigma_by])
    for name in label.given:
        require_choice("model or row to label called", name, dict.fromkeys(known))


def _merged(orders: Sequence[Sequence[str]]) -> list[str]:
    """All the names, each just before the first that follows it in its own list and has a place already."""
    merged: list[str] = []
    for order in orders:
        place = len(merged)
        for name in reversed(order):
            if name not in merged:
                merged.insert(place, name)
            place = merged.index(name)
    return merged
