"""The pieces that the page is made of. Strings become text, never markup."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from htmltools import HTML, Tag, TagChild, tags
from shiny import ui

from linbayes.api.keywords import FitOptions
from linbayes.api.toolkit import Block, Progress, as_html, declared

if TYPE_CHECKING:
    from linbayes.api.results import Figure

OPTIONS = declared(FitOptions)
_DPI = 160
_PIXELS_AN_INCH = 112


def card(title: str, *content: TagChild, **attributes: Any) -> Tag:
    """A white box with a heading."""
    return tags.section({"class": "box"}, tags.h2(title) if title else None, *content, **attributes)


def columns(side: TagChild, main: TagChild) -> Tag:
    """A narrow column and a wide one."""
    return tags.div(tags.div(side, class_="side"), tags.div(main, class_="main"), class_="columns")


def row(*content: TagChild) -> Tag:
    """Controls side by side."""
    return tags.div(*content, class_="controls")


def folded(title: str, *content: TagChild) -> Tag:
    """Choices that most people can leave alone."""
    return tags.details(tags.summary(title), *content)


def when(condition: str, *content: TagChild) -> Tag:
    """Shown only while an input has one of some values, as in "prior=normal conjugate"."""
    return tags.div(*content, data_when=condition)


def hint(*text: TagChild) -> Tag:
    return tags.p(*text, class_="hint")


def problem(message: str) -> Tag:
    """An error. Lines after the first point at the place in what was typed."""
    first, _, rest = message.partition("\n")
    return tags.div(tags.p(first), tags.pre(rest) if rest else None, class_="problem", role="alert")


def working(stage: str, share: float) -> Tag:
    """A progress bar."""
    amount = min(share, 1.0) if share > 0 else None
    label = f"{stage}…" if amount is None else f"{stage}: {amount:.0%}"
    return tags.div(tags.progress(value=amount, aria_label=stage), tags.span(label), class_="working")


def blocks(content: Iterable[Block]) -> HTML:
    return HTML(as_html(content))


def picture(title: str, draw: Callable[[], "Figure"], progress: Progress) -> Tag:
    """A plot, with more pixels than it needs on an ordinary screen."""
    progress("Plotting", 0)
    figure = draw()
    # Matplotlib renders one figure at a time, so an unwanted one must not join the queue.
    progress("Plotting", 0)
    address = f"data:image/png;base64,{b64encode(figure.image('png', _DPI)).decode()}"
    width = round(figure.get_figwidth() * _PIXELS_AN_INCH)
    return tags.figure(tags.figcaption(title), tags.img(src=address, alt=title, width=width))


def text_box(id: str, label: str, value: str = "", placeholder: str | None = None) -> Tag:
    """Numbers are typed as text too, so that a slip gets a message and is never taken for a blank."""
    return ui.input_text(id, label, value, placeholder=placeholder, spellcheck="false")


def menu(id: str, label: str, choices: Mapping[str, Any], selected: str | None = None) -> Tag:
    return ui.input_select(id, label, choices, selected=selected)


def option(name: str) -> Tag:
    """The switch, menu or box for one of `OPTIONS`. `Visit.options` reads it."""
    declaration = OPTIONS[name]
    label = declaration.label or name.replace("_", " ").capitalize()
    if declaration.default is False:
        return ui.input_switch(name, label, width="100%")
    choices = {"yes": "Yes", "no": "No"} if declaration.kind is bool else declaration.choices
    if choices or declaration.metavar == "COLUMN":
        return menu(name, label, {"": declaration.blank or "None", **choices})
    return text_box(name, label, placeholder=declaration.blank)


def names_in(keywords: type, but: Iterable[str] = ()) -> list[str]:
    """The options of a group, apart from those that a step has controls of its own for."""
    return [name for name in declared(keywords) if name not in but]


def button(id: str, label: str, primary: bool = False, **attributes: Any) -> Tag:
    return ui.input_action_button(id, label, class_="btn-primary" if primary else "btn-plain", **attributes)


def onward(step: str) -> Tag:
    """A button that opens another step."""
    return tags.button(f"Next: {step} →", type="button", class_="btn btn-plain onward", data_step=step)


def file_drop(slot: str, label: str) -> Tag:
    """Takes a file by a click, a key or a drop. uploads.js sends it."""
    return tags.div(
        tags.label(
            tags.input(type="file", class_="visually-hidden", data_slot=slot, data_shiny_no_bind_input=True),
            tags.strong(label),
            tags.span("or drop it here"),
        ),
        tags.progress(hidden=True, aria_label="Uploading"),
        tags.div(class_="problem", role="alert", hidden=True),
        class_="drop",
    )


def checklist(id: str, label: str, choices: Mapping[str, str], selected: Iterable[str]) -> Tag:
    return ui.input_checkbox_group(id, label, choices, selected=list(selected))


def dismissible(message: TagChild) -> Tag:
    """A message with a button that closes it."""
    close = tags.button(type="button", class_="btn-close", aria_label="Close this message", data_dismiss=True)
    return tags.div(message, close, class_="ended")
