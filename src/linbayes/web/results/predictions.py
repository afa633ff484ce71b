"""Predictions for the rows of a second file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from htmltools import Tag, TagChild, TagList, tags
from shiny import reactive, ui

from linbayes.api.results import Prediction
from linbayes.api.toolkit import listed
from linbayes.web import widgets as w
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.saving import Saver
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, present

_SHOWN_ROWS = 100


def panel() -> Tag:
    side = TagList(
        w.file_drop("new_data", "Choose a file of new rows"),
        ui.output_ui("needed_columns"),
        tags.div(ui.input_switch("original_units", "In the response's own units"), class_="if-transformed"),
        tags.div(w.button("save_predictions", "Download predictions (CSV)"), class_="if-new-rows"),
    )
    return w.columns(side, ui.output_ui("predictions"))


def serve(visit: Visit, runs: Runs, saver: Saver) -> None:
    file: reactive.Value[Path | None] = reactive.Value(None, name="new_data")

    @visit.on("uploaded_new_data")
    def _take_upload() -> None:
        arrived = visit.upload("new_data")
        visit.folder.discard(file())
        file.set(arrived)

    @visit.effect
    async def _flag_the_state() -> None:
        await visit.tell(
            "flags", {"new-rows": bool(file()), "transformed": "original_units" in runs.fit().offers}
        )

    @visit.output
    def needed_columns() -> TagChild:
        names = runs.fit().variables
        return w.hint(f"It needs the columns {listed(names, most=12)}.") if names else None

    def predicting(**more: Any) -> Work[Prediction]:
        fit, path, level = runs.fit(), present(file()), level_of(visit)
        units = bool(visit.value("original_units")) and "original_units" in fit.offers
        return lambda progress: fit.predict(path, level, original_units=units, progress=progress, **more)

    @visit.slow_output
    def predictions() -> Work[TagChild]:
        predict, name = predicting(), present(file()).name
        return lambda progress: TagList(
            tags.h2(name), w.blocks(replace(predict(progress), shown=_SHOWN_ROWS).blocks())
        )

    saver.offer("save_predictions", "predictions.csv", lambda path: predicting(output=path))
