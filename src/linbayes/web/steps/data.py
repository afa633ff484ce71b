"""Step 1: open a file or the example, and see how it was read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, ui

import linbayes as lb
from linbayes.api.description import Preview, preview
from linbayes.api.example import EXAMPLE_FILE
from linbayes.api.keywords import ReadingOptions
from linbayes.api.results import Detected
from linbayes.api.toolkit import Grid, counted
from linbayes.web import widgets as w
from linbayes.web.choices import DataFile
from linbayes.web.tasks import Task, Work, following
from linbayes.web.visit import Visit, finished, offer, present, shown

_MENUS = "header", "separator", "decimal"
_ANY_SHEET = {"": "First with data"}
_LONGEST_CELL = 40


@dataclass(frozen=True)
class Data:
    """What the later steps need from this one."""

    file: reactive.Value[Path | None]
    source: Callable[[], DataFile]
    reading: Callable[[], Task[Preview]]

    def preview(self) -> Preview:
        return finished(self.reading())


def panel(megabytes: int) -> Tag:
    header, *marks = map(w.option, _MENUS)
    more = w.folded(
        "More reading options", *map(w.option, w.names_in(ReadingOptions, but=[*_MENUS, "sheet"]))
    )
    side = w.card(
        "Open data",
        w.file_drop("data", "Choose a file"),
        w.hint(f"CSV or other text, Excel, Parquet, Stata, SPSS, SAS or R, up to {megabytes:,} MB."),
        w.button("example", "Open the example"),
        tags.div(
            tags.div(w.menu("sheet", "Sheet", _ANY_SHEET), class_="if-sheets"),
            tags.div(header, class_="unless-typed"),
            tags.div(*marks, class_="unless-typed unless-workbook"),
            more,
            id="reading",
            class_="if-file",
        ),
    )
    main = TagList(_welcome(), w.card("", ui.output_ui("data_preview"), class_="if-file"))
    return w.columns(side, main)


def _welcome() -> Tag:
    steps = [
        ("Open your data", "or the simulated example of 400 workers' wages."),
        ("Choose the response and the covariates", "in the Model step."),
        (
            "Press Go!",
            "The default priors add nothing to the data, and the answer is exact wherever it can be.",
        ),
    ]
    return w.card(
        "Bayesian linear regression",
        tags.ol(*(tags.li(tags.strong(first), f" {rest}") for first, rest in steps)),
        w.hint(
            "Your file goes only to the computer that runs linbayes, and is deleted when you close this page."
        ),
        class_="welcome unless-file",
    )


def serve(visit: Visit) -> Data:
    file: reactive.Value[Path | None] = reactive.Value(None, name="file")

    @visit.on("uploaded_data")
    def _take_upload() -> None:
        file.set(visit.upload("data"))

    @visit.on("example")
    def _open_example() -> None:
        path = visit.folder.new_file(EXAMPLE_FILE)
        lb.example_data().write_csv(path)
        file.set(path)

    @reactive.calc
    def source() -> DataFile:
        options = visit.options(w.names_in(ReadingOptions, but=["sheet"]))
        if sheet := visit.value("sheet"):
            options["sheet"] = str(sheet)
        return DataFile(present(file()), options)

    @following
    def reading() -> Work[Preview]:
        given = source()
        return lambda progress: preview(given.path, progress=progress, **given.reading)

    data = Data(file, source, reading)

    @visit.output
    def data_preview() -> TagChild:
        return shown(reading(), _preview)

    @visit.effect
    async def _say_what_was_detected() -> None:
        outcome = present(reading().outcome())
        seen = outcome.value
        given = visit.filled("sheet", *_MENUS)
        detected = seen.detected if seen else Detected("text", sheets=getattr(outcome.error, "sheets", ()))
        labels = {id: f"{word} (detected)" for id, word in _in_words(detected).items() if id not in given}
        await visit.tell("detected", {"labels": {id: labels.get(id, "Detect") for id in _MENUS}})
        flags = {
            "typed": detected.format not in ("text", "workbook"),
            "workbook": detected.format == "workbook",
            "sheets": bool(detected.sheets),
        }
        if seen or "sheet" not in given:  # An unreadable sheet must leave the way to the others open.
            offer("sheet", _ANY_SHEET | {name: name for name in detected.sheets}, visit)
            await visit.tell("flags", flags)

    return data


def _in_words(detected: Detected) -> dict[str, str]:
    separators = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "blanks"}
    words = {
        "header": {True: "yes", False: "no", None: None}[detected.header],
        "separator": separators.get(detected.separator or "", detected.separator),
        "decimal": {".": "point", ",": "comma"}.get(detected.decimal or "." * (detected.separator == ",")),
    }
    return {id: word.capitalize() for id, word in words.items() if word}


def _preview(seen: Preview) -> TagChild:
    description, head = seen.description, seen.head
    _, *statistics = description.blocks(digits=4)
    cells = [[_cell(value) for value in values] for values in zip(*head.values(), strict=True)]
    cut = [f"The first {len(head)} columns."] * (len(head) < len(description.entries))
    size = f"{counted(description.rows, 'row')}, " * bool(head) + counted(len(description.entries), "column")
    return TagList(
        tags.div(tags.h2(description.title, tags.small(size)), w.onward("Model"), class_="heading"),
        tags.div(tags.span("Model so far"), tags.code(data_formula=True), class_="line echo"),
        w.hint(description.note) if description.note else None,
        w.blocks([*statistics, *[Grid(list(head), cells, "The first rows", cut, labels=0)] * bool(head)]),
    )


def _cell(value: str | None) -> str:
    if value is None:
        return "(missing)"
    return value if len(value) <= _LONGEST_CELL else value[: _LONGEST_CELL - 1] + "…"
