"""What a visitor has typed and chosen, and the fit that it asks for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import linbayes as lb
from linbayes.api.draft import Draft, parse_errors
from linbayes.api.keywords import SelectOptions
from linbayes.api.toolkit import Progress, declared, listed, several
from linbayes.web.boxes import BOXES, FAMILIES, OPTIONS, Typed, in_groups
from linbayes.web.prior_cells import Cell, PriorCells, title

OF_THE_DESIGN = "Reading", "Model", "Rows"
OF_THE_FIT = *OF_THE_DESIGN, "Priors", "Sampling"


@dataclass(frozen=True)
class Choices:
    """`boxes` holds those that differ from their defaults, and `cells` the grid of priors."""

    file: Path | None = None
    boxes: Mapping[str, Typed] = field(default_factory=dict)
    cells: Mapping[Cell, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        typed = self.boxes.get(name, BOXES[name].default)
        return typed if isinstance(typed, str) else ", ".join(typed)

    def several(self, name: str) -> tuple[str, ...]:
        return tuple(several(self.boxes.get(name, ())))

    def among(self, name: str, offered: Iterable[str]) -> str:
        """A menu's choice if it is still on offer, and otherwise the first that is."""
        offered = list(offered)
        return self[name] if self[name] in offered else next(iter(offered), "")

    def but(self, **changes: Typed) -> Self:
        boxes = {**self.boxes, **changes}
        return replace(
            self, boxes={n: typed for n, typed in boxes.items() if typed not in ((), BOXES[n].default)}
        )

    def applies(self, name: str) -> bool:
        """Whether the box is on the page. One that is not keeps its text, and has no effect."""
        return all(self[other] in values for other, values in BOXES[name].when.items())

    def only(self, *groups: str) -> "Choices":
        """Those in force in some groups of boxes."""
        boxes = {
            name: self.boxes[name] for name in in_groups(*groups) if name in self.boxes and self.applies(name)
        }
        return Choices(
            self.file, boxes, self.cells if "Priors" in groups and self.applies("prior_mean") else {}
        )

    def without(self, *groups: str) -> Self:
        return self.but(**dict.fromkeys(in_groups(*groups), ()))

    def in_words(self, names: Iterable[str] | None = None) -> list[str]:
        """What is set in some boxes, or else in all and in the grid of priors."""
        words = []
        for name in self.boxes if names is None else names:
            box, text = BOXES[name], self[name].strip()
            if name in self.boxes and text and self.applies(name):
                is_switch = box.kind is bool and not box.choices
                words.append(box.label.split(":")[0] + f": {box.choices.get(text, text)}" * (not is_switch))
        return words + [f"{title(cell)}: {text}" for cell, text in self.cells.items() if names is None]

    def value(self, name: str) -> Any:
        """A box as the library takes it, or `None` if it is blank."""
        box = BOXES[name]
        if not (self.applies(name) and (self[name].strip() or box.default)):
            return None
        if name in FAMILIES:
            values = {key: self.value(f"{name}_{self[name]}_{key}") for key in FAMILIES[name][self[name]][1]}
            settings = ", ".join(f"{key}={value}" for key, value in values.items() if value is not None)
            return f"{self[name]}({settings})" if settings else self[name]
        return box.value(self.boxes.get(name, box.default))

    def options(self, *groups: str) -> dict[str, Any]:
        """The keywords of the library's that some groups of boxes stand for."""
        values = {
            name: self.value(name) for name in in_groups(*groups) if name in OPTIONS and name in self.boxes
        }
        return {name: value for name, value in values.items() if value is not None}

    def with_keywords(self, keywords: Mapping[str, Any]) -> Self:
        """With the boxes set to keywords of `fit`, such as a finding's remedy."""
        boxes: dict[str, Typed] = {}
        for name, value in keywords.items():
            if name == "errors" and value not in (None, "normal"):
                family = boxes[name] = (errors := parse_errors(str(value))).name
                boxes |= {
                    f"errors_{family}_{key}": str(getattr(errors, key) or "")
                    for key in FAMILIES[name][family][1]
                }
            elif value is None or value is False or name == "errors":
                boxes[name] = BOXES[name].default
            elif BOXES[name].metavar == "COLUMN" and BOXES[name].repeated:
                boxes[name] = tuple(several(value))
            else:
                boxes[name] = "yes" if value is True else "; ".join(map(str, several(value)))
        return self.but(**boxes)

    def grid(self, draft: Draft) -> PriorCells:
        return PriorCells(self.cells, draft.meanings, bool(self["full_covariance"]))

    def keywords(self, draft: Draft | None) -> dict[str, Any]:
        """For `fit` or `select`. The draft is needed for typed priors and forced terms."""
        options, kind = self.options(*OF_THE_FIT), self["prior"]
        if kind == "averaging":
            del options["prior"]
            if unfit := self.in_words(name for name in options if name not in declared(SelectOptions)):
                raise lb.LinbayesError(f"Model averaging cannot go with {listed(unfit)}. See the Model step.")
            return options | {
                "models": 10,
                "force": [t for t in self.several("force") if draft and t in draft.terms],
            }
        if kind == "g":
            options["prior"] = lb.G(options.pop("g", None))
        elif self.applies("prior_mean"):
            family = lb.Conjugate if kind == "conjugate" else lb.Normal
            grid = self.grid(draft) if draft else PriorCells({}, {}, False)
            options["prior"] = grid.prior(family, self.value("prior_mean"), self.value("prior_variance"))
        return options


def drafted(progress: Progress, choices: Choices, count_rows: bool = True) -> Draft:
    options = choices.options(*OF_THE_DESIGN)
    return Draft(
        choices["formula"].strip(), choices.file, count_rows=count_rows, progress=progress, **options
    )


def fitted(progress: Progress, choices: Choices) -> tuple[lb.Fit, list[str]]:
    """The fit, and the typed priors that it has no coefficient for."""
    draft = drafted(progress, choices, count_rows=False) if choices.cells or choices["force"] else None
    method = lb.select if choices["prior"] == "averaging" else lb.fit
    fit = method(choices["formula"].strip(), choices.file, progress=progress, **choices.keywords(draft))
    return fit, choices.grid(draft).unused if draft else []
