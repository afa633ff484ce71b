"""Step 1: open a file, a saved fit or the example, and see how it was read."""

from dataclasses import replace
from pathlib import Path

from htmltools import Tag, TagChild, TagList, tags

import linbayes as lb
from linbayes.api.draft import is_saved_fit
from linbayes.api.example import EXAMPLE_FILE
from linbayes.api.preview import Preview
from linbayes.api.results import Detected, forget_copies
from linbayes.api.toolkit import Facts, Grid, Progress, counted, listed
from linbayes.web import widgets as w
from linbayes.web.analysis import Analysis, Run
from linbayes.web.boxes import in_groups
from linbayes.web.tasks import Pending
from linbayes.web.visit import IDLE_MINUTES, Visit, action
from linbayes.web.wording import reworded

_MENUS = "header", "separator", "decimal"
_LONGEST_CELL = 40


@action
def open_file(visit: Visit) -> None:
    path = visit.folder.take("open_file")
    visit.stop_running()
    if visit.analysis.title:
        visit.earlier = replace(visit.analysis)
    if is_saved_fit(path):
        visit.start(_loaded, path)
    else:
        visit.analysis.open(path)


def _loaded(progress: Progress, path: Path) -> Run:
    return Run(lb.load(path), None, (path,), statements=f"fit = lb.load({path.name!r})")


@action
def open_example(visit: Visit) -> None:
    visit.folder.arrived["open_file"] = path = visit.folder.new_file(EXAMPLE_FILE)
    lb.example_data().write_csv(path)
    open_file(visit)


@action
def return_to_earlier(visit: Visit) -> None:
    visit.stop_running()
    visit.analysis, visit.earlier = visit.earlier, visit.analysis
    visit.set(step="Data")


@action
def close_files(visit: Visit) -> None:
    visit.stop_running()
    visit.analysis, visit.earlier = Analysis(), Analysis()
    for path in visit.folder.made.values():
        visit.folder.discard(path)
    forget_copies()


def panel(visit: Visit, megabytes: int) -> Tag:
    has_file, earlier = visit.choices.file, visit.earlier.title
    side = w.card(
        "Open data",
        w.file_drop(open_file, "Choose a file"),
        w.hint(
            f"CSV or other text, Excel, Parquet, Stata, SPSS, SAS, R or a saved fit, up to {megabytes:,} MB."
        ),
        w.button("Open the example", open_example, id="example"),
        w.button(f"Return to {earlier}", return_to_earlier, id="earlier") if earlier else None,
        _reading(visit) if has_file else None,
        w.folded(
            "Close, and delete my files", w.button("Delete them and my results", close_files, id="close")
        )
        if any(visit.analysis.files)
        else None,
    )
    return w.columns(side, w.card("", w.region("data_preview", _preview, visit)) if has_file else _welcome())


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
            "Your file goes only to the computer that runs linbayes. It is deleted when linbayes stops, or "
            f"{IDLE_MINUTES} minutes after you close this page. Until then a reload keeps your work."
        ),
        class_="welcome",
    )


def _reading(visit: Visit) -> Tag:
    choices, last = visit.choices, visit.analysis.seen
    # While the file is being read, or cannot be, the way to its other sheets stays open.
    detected = last.detected if last and not visit.analysis.is_new_file else Detected("text")
    try:
        visit.preview()
    except (Pending, lb.LinbayesError) as error:
        detected = replace(detected, sheets=getattr(error, "sheets", detected.sheets))
    menus = {"text": _MENUS, "workbook": _MENUS[:1]}.get(detected.format, ())
    words = {
        name: {"": f"{word} (detected)"} for name, word in _in_words(detected).items() if not choices[name]
    }
    others = [name for name in in_groups("Reading") if name not in (*_MENUS, "sheet")]
    return tags.div(
        w.box(choices, "sheet", {name: name for name in detected.sheets})
        if detected.sheets or choices["sheet"]
        else None,
        *(w.box(choices, name, words.get(name)) for name in _MENUS if name in menus or choices[name]),
        w.folded(
            "More reading options",
            *(w.box(choices, name) for name in others),
            settings=choices.in_words(others),
        ),
        id="reading",
    )


def _in_words(detected: Detected) -> dict[str, str]:
    separators = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "blanks"}
    words = {
        "header": {True: "yes", False: "no", None: None}[detected.header],
        "separator": separators.get(detected.separator or "", detected.separator),
        "decimal": {".": "point", ",": "comma"}.get(detected.decimal or "." * (detected.separator == ",")),
    }
    return {id: word.capitalize() for id, word in words.items() if word}


def _preview(visit: Visit) -> TagChild:
    seen = visit.preview()
    description, head = seen.description, seen.head
    _, *statistics = description.blocks(digits=4)
    troubles = [block for block in statistics if isinstance(block, lb.Finding)]
    cells = [[_cell(value) for value in values] for values in zip(*head.values(), strict=True)]
    cut = [f"The first {len(head)} columns."] * (len(head) < len(description.entries))
    size = f"{counted(description.rows, 'row')}, " * bool(head) + counted(len(description.entries), "column")
    labelled = [(name, labels_of(seen, name)) for name in seen.categories]
    return TagList(
        tags.div(tags.h2(description.title, tags.small(size)), w.onward("Model"), class_="heading"),
        tags.div(
            tags.span("Model so far"), tags.code(visit.choices["formula"] or "none"), class_="line echo"
        ),
        w.hint(reworded(description.note)) if description.note else None,
        w.blocks([*troubles, *(block for block in statistics if block not in troubles)]),
        w.blocks(
            [
                *[Facts(labelled)] * bool(labelled),
                *[Grid(list(head), cells, "The first rows", cut, labels=0)] * bool(head),
            ]
        ),
    )


def labels_of(seen: Preview, name: str) -> str:
    """Such as "1 = Clerical and 2 = Manager"."""
    return listed((f"{code} = {label}" for code, label in seen.categories[name].items()), most=6)


def _cell(value: str | None) -> str:
    if value is None:
        return "(missing)"
    return value if len(value) <= _LONGEST_CELL else value[: _LONGEST_CELL - 1] + "…"
