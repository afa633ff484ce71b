"""The whole page: the bar of steps, the messages, and the step that is open."""

from htmltools import Tag, TagChild, TagList, tags

from linbayes.api.toolkit import STYLE
from linbayes.web import widgets as w
from linbayes.web.steps import data, downloads, model, priors, results, sampling
from linbayes.web.uploads import refusal
from linbayes.web.visit import Visit, action, cancel, go

_STEPS = {"Model": model, "Priors": priors, "Sampling": sampling, "Results": results, "Downloads": downloads}


def frame(megabytes: int) -> str:
    """The document, which page.js fills. `megabytes` is the limit for an upload."""
    head = tags.head(
        tags.meta(charset="utf-8"),
        tags.meta(name="viewport", content="width=device-width, initial-scale=1"),
        tags.title("linbayes"),
        tags.link(rel="icon", href="static/icon.svg"),
        tags.style(STYLE),
        *(tags.link(rel="stylesheet", href=f"static/{name}.css") for name in ("page", "steps")),
        tags.script(src="static/page.js", defer=True),
    )
    line = tags.div(tags.p(role="alert"), tags.progress(aria_label="Uploading", hidden=True), id="line")
    body = tags.body(
        tags.div(id="app"), line, data_limit=megabytes * 1_000_000, data_refusal=refusal(megabytes)
    )
    return f"<!DOCTYPE html>\n{tags.html(head, body, lang='en')}"


def content(visit: Visit, megabytes: int) -> TagList:
    choices, step = visit.choices, visit.choices.among("step", ["Data", *_STEPS])
    busy = any(task and not task.ended.done() for task in (visit.running, *visit.saving.values()))
    ready = choices.file and visit.analysis.seen and not visit.analysis.is_new_file
    bar = tags.header(
        tags.h1(tags.img(src="static/icon.svg", alt=""), tags.span("linbayes")),
        w.tabs("step", ["Data", *_STEPS], step),
        w.button("Cancel", cancel, id="cancel") if busy else None,
        w.button("Go!", go, id="go", disabled=not ready, title="Fit the model (Ctrl+Enter)"),
    )
    if step == "Data":
        panel = w.region("Data", data.panel, visit, megabytes)
    elif step in ("Model", "Priors") and not choices.file:
        panel = w.card("", tags.p("Open a data file or the example in the Data step first."))
    else:
        panel = w.region(step, _STEPS[step].panel, visit)
    place = f"{step}/{choices['tab']}" if step == "Results" else step
    return TagList(
        tags.div(bar, _messages(visit), class_="top"), _kept(visit), tags.main(panel, data_place=place)
    )


def _messages(visit: Visit) -> Tag:
    lines: list[TagChild] = []
    if task := visit.running:
        lines.append(
            w.problem(str(task.error)) if task.error else w.working(*task.progress) if task.is_slow else None
        )
    for name, saving in visit.saving.items():
        if not saving.ended.done():
            lines.append(w.working(f"Making {name}", saving.progress[1]))
        elif not saving.error:
            lines.append(tags.a(w.edit(downloads.taken, name), data_download=name, hidden=True))
    errors = [task.error for task in visit.saving.values()] + [visit.refusal] * (
        not hasattr(visit.refusal, "cell")
    )
    lines += [w.problem(str(error)) for error in errors if error]
    failed = any(errors) or (visit.running and visit.running.error)
    close = w.button("×", dismiss, aria_label="Close this message", class_="close") if failed else None
    return tags.div(*lines, close, id="run_status", role="status")


def _kept(visit: Visit) -> TagChild:
    if not (kept := visit.analysis.kept):
        return None
    words = tags.p(
        tags.strong("Kept from the last file, which had these columns too. "), f"{'; '.join(kept)}."
    )
    return tags.div(
        words, w.button("Keep", keep), w.button("Start clean", start_clean), id="kept", class_="stale"
    )


@action
def dismiss(visit: Visit) -> None:
    visit.running = None if visit.running and visit.running.error else visit.running


@action
def keep(visit: Visit) -> None:
    visit.analysis.kept = []


@action
def start_clean(visit: Visit) -> None:
    visit.stop_running()
    visit.analysis.start_clean(visit.choices.file)


@action
def move(visit: Visit, place: str) -> None:
    """To the step and tab in the page's address, as Back and Forward do."""
    step, _, tab = place.partition("/")
    visit.set(step=step or visit.choices["step"], tab=tab or visit.choices["tab"])
