"""Sections of blocks, plots and code as one self-contained HTML page."""

import platform
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib import metadata
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader

from linbayes.core.version import __version__
from linbayes.render.blocks import Block
from linbayes.render.html import STYLE, as_html

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure

_DPI = 130
_LIBRARIES = ("NumPy", "SciPy", "Polars", "Numba")


@dataclass(frozen=True)
class Picture:
    """A PNG image, and its width in inches."""

    caption: str
    png: bytes
    width: float

    @classmethod
    def of(cls, caption: str, figure: "Figure") -> "Picture":
        return cls(caption, figure.image("png", _DPI), figure.get_figwidth())

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. `code` has pairs of a label and its lines."""

    heading: str
    blocks: Sequence[Block] = ()
    pictures: Sequence[Picture] = ()
    code: Sequence[tuple[str, str]] = ()


def report_page(title: str, formula: str, sections: Sequence[Section]) -> str:
    """The whole page. Empty sections are left out."""
    template = Environment(loader=PackageLoader("linbayes.report", "."), autoescape=True).get_template(
        "report.html"
    )
    versions = [f"linbayes {__version__}", f"Python {platform.python_version()}"]
    return template.render(
        title=title,
        formula=formula,
        sections=[section for section in sections if section.blocks or section.pictures or section.code],
        as_html=as_html,
        style=STYLE,
        today=date.today().isoformat(),
        versions=", ".join(versions + [f"{name} {metadata.version(name)}" for name in _LIBRARIES]),
    )
