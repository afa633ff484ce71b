"""The pieces that the page is made of. Strings become text, never markup.

A control shows what the analysis holds, and names in `data-edit` the action that changes it.
"""

import json
from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from htmltools import HTML, Tag, TagChild, TagList, tags

from linbayes import LinbayesError
from linbayes.api.toolkit import Block, Progress, as_html
from linbayes.web.boxes import BOXES, FAMILIES
from linbayes.web.choices import Choices
from linbayes.web.tasks import Pending, for_the_user
from linbayes.web.visit import choose, enter
from linbayes.web.wording import reworded, reworded_block

if TYPE_CHECKING:
    from linbayes.api.results import Figure

_DPI = 160
_PIXELS_AN_INCH = 112


def edit(action: Callable[..., None], *arguments: object) -> dict[str, Any]:
    """The attribute that makes a control call an action. The control's own value comes as the last argument."""
    return {"data-edit": json.dumps([action.__name__, *map(str, arguments)])}


def region(id: str, view: Callable[..., TagChild], *arguments: Any) -> Tag:
    """What the view gives, or its error. While it waits, the old content stays, or gives way to a bar if it is slow."""
    try:
        return tags.div(view(*arguments), id=id)
    except Pending as pending:
        return tags.div(
            working(*pending.task.progress) if pending.task.is_slow else None, id=id, aria_busy="true"
        )
    except Exception as error:
        return tags.div(problem(str(for_the_user(error))), id=id)


def unless_failed(view: Callable[[], TagChild]) -> TagChild:
    """For a view whose error is shown elsewhere."""
    try:
        return view()
    except LinbayesError:
        return None


def card(title: str, *content: TagChild, **attributes: Any) -> Tag:
    """A white box with a heading."""
    return tags.section({"class": "box"}, tags.h2(title) if title else None, *content, **attributes)


def columns(side: TagChild, main: TagChild) -> Tag:
    """A narrow column and a wide one."""
    return tags.div(tags.div(side, class_="side"), tags.div(main, class_="main"), class_="columns")


def row(*content: TagChild) -> Tag:
    """Controls side by side."""
    return tags.div(*content, class_="controls")


def folded(title: str, *content: TagChild, settings: Sequence[str] = ()) -> Tag:
    """Choices that most people can leave alone. Its heading lists the `settings` that are in force inside."""
    return tags.details(tags.summary(title, tags.strong("; ".join(settings)) if settings else None), *content)


def hint(*text: TagChild) -> Tag:
    return tags.p(*text, class_="hint")


def problem(message: str) -> Tag:
    """An error. Lines after the first point at the place in what was typed."""
    first, _, rest = message.partition("\n")
    return tags.div(tags.p(reworded(first)), tags.pre(rest) if rest else None, class_="problem", role="alert")


def working(stage: str, share: float) -> Tag:
    """A progress bar."""
    amount = min(share, 1.0) if share > 0 else None
    label = f"{stage}…" if amount is None else f"{stage}: {amount:.0%}"
    return tags.div(tags.progress(value=amount, aria_label=stage), tags.span(label), class_="working")


def blocks(content: Iterable[Block]) -> HTML:
    return HTML(as_html(map(reworded_block, content)))


def picture(title: str, draw: Callable[[], "Figure"], progress: Progress) -> Tag:
    """A plot, with more pixels than it needs on an ordinary screen."""
    progress("Plotting", 0)
    figure = draw()
    for note in figure.texts:
        note.set_text(reworded(note.get_text()))
    # Matplotlib renders one figure at a time, so an unwanted one must not join the queue.
    progress("Plotting", 0)
    address = f"data:image/png;base64,{b64encode(figure.image('png', _DPI)).decode()}"
    width = round(figure.get_figwidth() * _PIXELS_AN_INCH)
    return tags.figure(tags.figcaption(title), tags.img(src=address, alt=title, width=width))


def button(label: str, action: Callable[..., None], *arguments: object, **attributes: Any) -> Tag:
    return tags.button(label, edit(action, *arguments), type="button", **attributes)


def download(label: str, name: str) -> Tag:
    """A button for one of the files that the Downloads step can make."""
    return tags.button(label, {"data-edit": json.dumps(["download", name])}, type="button")


def onward(step: str) -> Tag:
    return button(f"Next: {step} →", enter, "step", step, class_="onward")


def tabs(name: str, titles: Iterable[str], chosen: str) -> Tag:
    def tab(title: str) -> Tag:
        state = {"aria_selected": str(title == chosen).lower(), "tabindex": None if title == chosen else -1}
        return button(title, enter, name, title, role="tab", id=f"{name}_{title.replace(' ', '_')}", **state)

    return tags.div(*map(tab, titles), role="tablist", id=name)


def options(offered: Mapping[str, str], chosen: str) -> str:
    """What is chosen is always among them. They are markup, since a wide file's `Tag`s would take a second."""
    return "".join(
        f'<option value="{escape(value)}"{" selected" * (value == chosen)}>{escape(text)}</option>'
        for value, text in {**offered, chosen: offered.get(chosen, chosen)}.items()
    )


def menu(offered: Mapping[str, str], chosen: str, attributes: dict[str, Any], **more: Any) -> Tag:
    return tags.select(HTML(options(offered, chosen)), attributes, **more)


def tick(label: str, on: bool, attribute: dict[str, Any], **more: Any) -> Tag:
    return tags.label(tags.input(attribute, type="checkbox", checked=on, **more), label, class_="tick")


def field(name: str, control: TagChild, *below: TagChild) -> Tag:
    return tags.div(
        tags.label(BOXES[name].label, for_=name), control, *below, class_="field", id=f"{name}_field"
    )


def box(choices: Choices, name: str, offered: Mapping[str, str] | None = None) -> TagChild:
    """The switch, menu or text box for one of `BOXES`, if it applies, with those of its settings."""
    declared, typed, attributes = BOXES[name], choices[name], edit(enter, name) | {"id": name}
    if not choices.applies(name):
        return None
    if offered is not None or declared.choices:
        blank = {} if declared.default else {"": declared.blank or "None"}
        control = menu(blank | {**declared.choices, **(offered or {})}, typed, attributes)
        return TagList(field(name, control), *settings(choices, name))
    if declared.kind is bool:
        return tick(declared.label, bool(typed), attributes)
    try:
        choices.value(name)
        fault = None
    except LinbayesError as error:
        fault = tags.small(str(error))
    # Numbers are typed as text too, so that a slip gets a message and is never taken for a blank.
    more: dict[str, Any] = {
        "placeholder": declared.blank,
        "spellcheck": "false",
        "aria-invalid": fault and "true",
    }
    return field(name, tags.input(attributes, more, type="text", value=typed), fault)


def settings(choices: Choices, name: str) -> list[TagChild]:
    keys = FAMILIES[name][choices[name]][1] if name in FAMILIES else ()
    return [box(choices, f"{name}_{choices[name]}_{key}") for key in keys]


def one_of(choices: Choices, name: str, offered: Mapping[str, str]) -> Tag:
    """A menu whose options change with the fit."""
    return field(name, menu(offered, choices.among(name, offered), edit(enter, name), id=name))


def some_of(choices: Choices, name: str, offered: Collection[str], most: int = 100) -> Tag:
    """A menu for each choice so far, and one for the next."""
    held = choices.several(name)
    chosen = [*held, ""][:most]
    menus = (
        menu(
            {"": ("Remove" if text else "Add another") if place else BOXES[name].blank or "None"}
            | {x: x for x in offered},
            text,
            edit(choose, name, *held[:place], *held[place + 1 :], place),
            id=f"{name}_{place + 1}" if place else name,
            aria_label=f"{BOXES[name].label} {place + 1}" if place else None,
        )
        for place, text in enumerate(chosen)
    )
    return field(name, tags.div(*menus, class_="menus"))


def radios(choices: Choices, name: str) -> Tag:
    buttons = (
        tags.label(
            tags.input(
                edit(enter, name), type="radio", name=name, value=value, checked=value == choices[name]
            ),
            text,
        )
        for value, text in BOXES[name].choices.items()
    )
    return tags.fieldset(tags.legend(BOXES[name].label), *buttons, id=name)


def text_area(choices: Choices, name: str, label: str) -> Tag:
    # HTML drops the first line break of a text area.
    area = tags.textarea(f"\n{choices[name]}", edit(enter, name), id=name, rows=3, spellcheck="false")
    return tags.div(tags.label(label, for_=name), area, class_="field")


def file_drop(taker: Callable[..., None], label: str) -> Tag:
    """Takes a file by a click, a key or a drop. page.js sends it, and then calls the action."""
    chooser = tags.input(type="file", class_="visually-hidden", data_slot=taker.__name__)
    return tags.label(chooser, tags.strong(label), tags.span("or drop it here"), class_="drop")
