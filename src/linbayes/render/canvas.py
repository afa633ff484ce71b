"""The look that all plots share. Nothing here touches pyplot or global settings, so threads can draw at once."""

import io
import math
import re
import textwrap
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from linbayes.core.wording import printable

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, GREY = "#222222", "#888888"
DPI = 150
SMALL, NORMAL = 8, 10
"""Font sizes."""
_LETTER = 0.62
"""The width of a letter, in font sizes."""
# Matplotlib's own font ends about where the scripts of South and East Asia begin. Systems ship these for them.
_FIRST_UNCOVERED = "\u0900"
_OTHER_SCRIPTS = re.compile(
    "Noto Sans (CJK ..|Devanagari|Bengali|Tamil|Thai)|WenQuanYi (Micro|Zen) Hei|Droid Sans Fallback|PingFang ..|"
    "Hiragino Sans|Arial Unicode MS|Microsoft YaHei|Yu Gothic|Malgun Gothic|Nirmala UI|Leelawadee UI"
)


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that shows in a notebook, and in a window, without pyplot's keeping hold of it."""

    def draw(self, renderer: RendererBase) -> None:
        """Draw, with installed fonts to fall back on for names in other scripts."""
        if foreign := [text for text in self.findobj(Text) if _is_foreign(text.get_text())]:
            fonts = sorted({f.name for f in fontManager.ttflist if _OTHER_SCRIPTS.fullmatch(f.name)})
            for text in foreign:
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fonts])))
        super().draw(renderer)

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()

    def image(self, format: str, dpi: int = DPI) -> bytes:
        """The figure as the content of a png, svg or pdf file."""
        buffer = io.BytesIO()
        options = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
        self.savefig(buffer, format=format, dpi=dpi, **options)  # type: ignore[arg-type]
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.image("png", dpi=100)


def _is_foreign(text: str) -> bool:
    return any(letter >= _FIRST_UNCOVERED and letter.isalpha() for letter in text)


class _RoomyLocator(MaxNLocator):
    """Drops ticks whose labels would collide: Matplotlib allows the same width for a label of any length."""

    def __call__(self) -> Any:
        ticks, axis = np.asarray(super().__call__()), self.axis
        if not isinstance(axis, XAxis) or len(ticks) < 2:
            return ticks
        step, span = ticks[1] - ticks[0], np.ptp(axis.get_view_interval())
        room = step / span * axis.axes.bbox.width * 72 / axis.axes.figure.dpi
        letters = 1.5 + max(map(len, axis.get_major_formatter().format_ticks(list(ticks))))
        return ticks[np.round(ticks / step) % math.ceil(letters * _LETTER * SMALL / room) == 0]


def single(width: float = 6.5, height: float = 4.0) -> tuple[Figure, Axes]:
    """A figure with one set of axes. Sizes are in inches."""
    figure, (axes,) = tiled(1, width=width, height=height)
    return figure, axes


def tiled(count: int, columns: int = 3, width: float = 3.0, height: float = 2.2) -> tuple[Figure, list[Axes]]:
    """A figure with `count` sets of axes in rows, each of the given size."""
    columns = 2 if count == 4 and columns == 3 else min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(columns * width, rows * height))
    figure.set_layout_engine("constrained", wspace=0.05)
    tiles = [styled(figure.add_subplot(rows, columns, place + 1)) for place in range(count)]
    for axes in tiles if columns > 2 else ():
        axes.locator_params(axis="x", nbins=5)
    return figure, tiles


def styled(axes: Axes) -> Axes:
    """Light frames and a few small ticks."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize=SMALL, color=GREY, length=3)
    axes.ticklabel_format(scilimits=(-3, 5))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(_RoomyLocator("auto", steps=[1, 2, 5, 10]))
        axis.get_offset_text().set_fontsize(SMALL)
        axis.label.set_fontsize(NORMAL - 1)
    return axes


def as_density(axes: Axes) -> None:
    """The height of a density means little, so it gets no axis."""
    axes.set_ylim(bottom=0)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)


def shortened(text: str, longest: int = 34) -> str:
    """A name without its middle, since its end often holds a level."""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - (longest + 1) // 2 :]}"


def labels(names: Sequence[str], width: int = 34, lines: int = 2) -> list[str]:
    """Names on a few lines each. One that is still too long keeps its start and what tells it from the rest."""
    room, cut = (width - 3) * lines, []
    for name in names:
        shared = max((len(commonprefix([name, other])) for other in names if other != name), default=0)  # noqa: RUF071
        start = min(shared - room // 3, len(name) - 2 * room // 3)
        text = f"{name[: room // 3]}…{name[start:]}" if len(name) > room and start > room // 3 else name
        cut.append(text if len(text) <= room + 1 else text[:room] + "…")
    return [_wrapped(text, width) for text in (cut if len(set(cut)) == len(set(names)) else names)]


def _wrapped(text: str, width: int) -> str:
    """Broken after a space or a mark, where there is one in the second half of a line."""
    line = rf".{{1,{width}}}$|.{{{width // 2},{width - 1}}}[\s_:.,…\[(-]|.{{{width}}}"
    return "\n".join(plain(each, 2 * width) for each in re.findall(line, printable(text)))


def plain(text: str, longest: int = 40) -> str:
    """A user's name as a label: never read as mathematics, and not too long."""
    return shortened(printable(text), longest).replace("$", r"\$")


def title(axes: Axes, text: str) -> None:
    """Name one set of axes."""
    heading(axes, labels([text], max(30, int(9 * axes.bbox.width / axes.figure.dpi)))[0])


def heading(axes: Axes, label: str) -> None:
    """The same with one of `labels`."""
    axes.set_title(label, loc="left", fontsize=NORMAL - ("\n" in label), color=INK)


def footnote(figure: Figure, text: str) -> None:
    """A line below the whole figure."""
    lines = textwrap.fill(plain(text, 600), int(16 * figure.get_figwidth()))
    figure.supxlabel(lines, fontsize=SMALL, color="#555555")


def legend(figure: Figure, axes: Sequence[Axes]) -> None:
    """One legend above the figure, for the labelled lines of all the axes."""
    entries = {
        label: line for each in axes for line, label in zip(*each.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside upper right", ncols=4, frameon=False, fontsize=SMALL
        )
