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
from linbayes.posterior.assumptions import at_level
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
# By the headings of their notes. Stars would be read as significance.
_MARKS = {"Revised": "†", "Warning": "‡", "Aliased": "§"}


@dataclass(frozen=True)
class _Column:
    """A model, or one quantile of a fit of several. `rows` are by their names in the table."""

    title: str
    posterior: Posterior
    rows: Mapping[str, Estimate]
    facts: Mapping[str, Sequence[str]]
    notes: Mapping[str, str]


class ModelTable(Output):
    """What `linbayes.table` gives. Its frames have a row for each estimate, at full precision."""

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        keep: Sequence[str],
        labels: Mapping[Any, str],
        level: float,
        digits: int | None,
        inline: bool,
    ) -> None:
        self.level, self._digits, self._inline = level, digits, inline
        printed = {typed: t.label for each in posteriors for t in each.design.terms for typed in t.spellings}
        self._labels = {printed.get(name, str(name)): str(text) for name, text in labels.items()}
        known = dict.fromkeys(name for each in posteriors for name in _names_in(each))
        for typed in keep:
            if not any(_kept(each, [typed]) for each in posteriors):
                raise LinbayesError(
                    f"No model has an estimate for {quoted(typed)}. {suggestion(typed, known)}"
                )
        for name in self._labels:
            require_choice("model or row called", name, [*map(str, range(1, len(posteriors) + 1)), *known])
        self._columns, self._warnings, self._ranks = list[_Column](), list[Block](), dict[str, int]()
        for number, posterior in enumerate(posteriors, 1):
            self._add(posterior, self._labels.get(str(number), f"({number})"), _kept(posterior, keep))

    def blocks(self) -> Sequence[Block]:
        return [self._grid(), *self._warnings]

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "title": column.title,
                "formula": column.posterior.request.formula,
                "converged": column.posterior.verdict and column.posterior.verdict.converged,
                "parameters": [row.to_dict() for row in column.rows.values()],
                "footer": {name: " ".join(cells) for name, cells in column.facts.items() if cells},
            }
            for column in self._columns
        ]
        return {"level": self.level, "models": models, "notes": list(self._notes())}

    def columns(self) -> Mapping[str, Any]:
        rows = ((model, row) for model in self.to_dict()["models"] for row in model["parameters"])
        return by_column(
            [{"model": each["title"], **row, "converged": each["converged"]} for each, row in rows]
        )

    def to_csv(self) -> str:
        """The table as it is printed, with its notes, for a spreadsheet or a word processor."""
        grid = self._grid()
        rows = [*grid.rows, *grid.footer, *([note] + [""] * len(self._columns) for note in grid.notes)]
        return as_csv({header: [row[k] or None for row in rows] for k, header in enumerate(grid.headers)})

    def save(self, path: PathLike) -> None:
        """Write it to `path`, which ends in .txt, .md, .tex, .html or .csv."""
        require_choice("format of table that ends in", suffix := Path(path).suffix.lower(), _FORMATS)
        text = f"{self!r}\n" if suffix == ".txt" else getattr(self, f"to_{_FORMATS[suffix]}")()
        with replacing(path) as scratch:
            # Excel needs the byte-order mark to read UTF-8.
            scratch.write_text(text, encoding="utf-8-sig" if suffix == ".csv" else "utf-8")

    def _add(self, posterior: Posterior, title: str, ranks: Mapping[str, int]) -> None:
        estimates = revised_estimates(posterior, self.level)
        design, request = posterior.design, posterior.request
        for finding in (at_level(each, estimates) for each in posterior.findings if each.serious):
            self._warnings.append(replace(finding, message=f"In {title}: {finding.message}"))
        shown = [any(name in ranks for name in posterior.names_for(column)) for column in design.columns]
        terms = {self._label(term.label): [shown[k] for k in term.columns] for term in design.terms}
        others = (term + " (in part)" * any(each) for term, each in terms.items() if not all(each))
        aliased = listed(self._label(design.columns[alias.column]) for alias in posterior.aliases)
        notes = {
            "Reference levels": "; ".join(map(self._label, reference_levels(posterior, ranks))),
            "Other terms": listed(others, 20),
            "Aliased": aliased and f"the fit leaves out {aliased}, whose effect any marked estimates include",
            "Sigma": "the model's scale parameter, and not the SD of the errors"
            * bool(SIGMA2.name in ranks and (request.errors or request.sigma_by or request.quantile)),
        } | footer_notes(posterior, self._label)
        facts = footer_facts(posterior, r_squared(posterior, self.level)[0], self._label)
        # Several quantiles have names such as "q0.9:x". Otherwise the one prefix is empty.
        for prefix in posterior.names_for(""):
            rows = {}
            for row in (row for row in estimates if row.name in ranks and row.name.startswith(prefix)):
                own = sigma_estimate(posterior, row, self.level) if row.name == SIGMA2.name else row
                rows[name := own.name.removeprefix(prefix)] = own
                self._ranks.setdefault(name, ranks[row.name])
            heading = f"{title} {prefix[:-1]}".strip()
            if heading in ("Parameter", *(column.title for column in self._columns)):
                raise LinbayesError(f"Two columns have the label {quoted(heading)}. Give each model its own.")
            quantile = {"Quantile": [prefix.strip("q:")]} if prefix else {}
            self._columns.append(_Column(heading, posterior, rows, facts | quantile, notes))

    def _label(self, name: str) -> str:
        """A variable's label also reaches its levels, and the interactions that it is in."""
        if name in self._labels:
            return self._labels[name]
        if len(parts := re.split(r":(?![^\[]*\]|[^(]*\))", name)) > 1:  # At colons outside brackets.
            return name if (labelled := list(map(self._label, parts))) == parts else " × ".join(labelled)
        factor, _, level = name.partition("[")
        return f"{self._labels[factor]}: {level[:-1]}" if factor in self._labels else name

    def _grid(self) -> Grid:
        rows, footer, columns = list[list[str]](), list[list[str]](), self._columns
        for name in sorted(self._ranks, key=self._ranks.__getitem__):
            cells = [self._cells(column, name) for column in columns]
            rows += self._lines(self._label(name), [each[:2] for each in cells])
            rows += self._lines(f"{_MARKS['Revised']} revised", [each[2:] for each in cells])
        facts = dict.fromkeys(name for column in columns for name in column.facts)
        for name in sorted(facts, key=lambda name: not name.startswith(("Response", "Fixed effects"))):
            footer += self._lines(name, [column.facts.get(name, []) for column in columns])
        titles = (column.title + _MARKS["Warning"] * bool(column.notes["Warning"]) for column in columns)
        return Grid(["Parameter", *titles], rows, notes=list(self._notes()), footer=footer, centred=True)

    def _cells(self, column: _Column, name: str) -> list[str]:
        """The estimate, its interval, and any revised interval."""
        if not (row := column.rows.get(name)):
            return []
        centre = row.median if math.isnan(row.mean) else row.mean
        estimate, interval = numbers.with_interval(centre, row.low, row.high, self._digits)
        estimate += _MARKS["Aliased"] * (row.name in column.posterior.confounded)
        if math.isnan(row.revised_low):
            return [estimate, interval]
        revised = numbers.with_interval(centre, *row.interval, self._digits)[1]
        return [estimate, interval + _MARKS["Revised"], revised]

    def _lines(self, label: str, cells: Sequence[Sequence[str]]) -> Iterator[list[str]]:
        """As many lines as the fullest of the columns' cells takes."""
        cells = [[" ".join(each)] if self._inline and each else each for each in cells]
        for line in range(max(map(len, cells))):
            yield [label * (not line), *("".join(each[line : line + 1]) for each in cells)]

    def _notes(self) -> Iterator[str]:
        means = (row.mean for column in self._columns for row in column.rows.values())
        medians = "medians for R²" + ", and where there is no mean" * any(map(math.isnan, means))
        yield f"Posterior means ({medians}), with {numbers.percent(self.level)} equal-tail credible intervals."
        for heading in self._columns[0].notes:
            sharing: dict[str, list[str]] = {}
            for column in self._columns:
                sharing.setdefault(column.notes[heading], []).append(column.title)
            for text in filter(None, sharing):
                where = f" in {listed(sharing[text], len(self._columns))}" * (len(sharing) > 1)
                yield f"{_MARKS.get(heading, '')} {heading}{where}: {text}.".lstrip()


def _kept(posterior: Posterior, keep: Sequence[str]) -> dict[str, int]:
    """The parameters to show, each with its rank: as in `keep`, or else with the coefficients first."""
    if not keep:
        parameters = posterior.parameters.by_name
        return {name: parameters[name].column is None for name in posterior.unfolded(posterior.names)}
    ranks: dict[str, int] = {}
    for rank, typed in enumerate(keep):
        with suppress(LinbayesError):  # Another model may have it.
            ranks = dict.fromkeys(chosen_names(posterior, [typed]), rank) | ranks
    return ranks


def _names_in(posterior: Posterior) -> Iterator[str]:
    """All that can be labelled, whether or not it is shown."""
    design, request = posterior.design, posterior.request
    yield from (*posterior.names, SIGMA, *design.columns, *design.reference_levels, *design.groupings)
    yield from (name for term in design.terms for name in (term.label, *term.variables))
    yield from filter(None, [design.response, request.weights, request.counts, request.sigma_by])
