"""What every result table can do: print, show in a notebook, and convert."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from linbayes.core.polars import pl
from linbayes.render.blocks import Block, Grid
from linbayes.render.frames import as_csv, as_frame
from linbayes.render.text import as_text

if TYPE_CHECKING:
    import pandas as pd


class Output(ABC):
    """A result that prints as text, shows as HTML in a notebook, and converts to other forms."""

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The layout that text, HTML, Markdown and LaTeX are made from."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""

    @abstractmethod
    def columns(self) -> Mapping[str, Any]:
        """The main table at full precision, by column."""

    def to_polars(self) -> "pl.DataFrame":
        """The main table as a Polars frame."""
        return as_frame(self.columns())

    def to_pandas(self) -> "pd.DataFrame":
        """The main table as a pandas frame."""
        import pandas as pd

        return pd.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})

    def to_csv(self) -> str:
        """The main table as CSV text, at full precision."""
        return as_csv(self.columns())

    def to_markdown(self) -> str:
        """The printed tables as Markdown."""
        from linbayes.render.markup import as_markdown

        return as_markdown(self._grids())

    def to_latex(self) -> str:
        """The printed tables as LaTeX, for the booktabs package."""
        from linbayes.render.markup import as_latex

        return as_latex(self._grids())

    def to_html(self) -> str:
        """All that is printed as HTML, with its style. It is ASCII, so it reads the same in any page."""
        from linbayes.render.html import STYLE, as_html

        html = f"<style>{STYLE}</style>{as_html(self.paper_blocks())}\n"
        return html.encode("ascii", "xmlcharrefreplace").decode()

    def paper_blocks(self) -> Sequence[Block]:
        """The layout for HTML, Markdown and LaTeX, whose tables may be copied out alone."""
        return self.blocks()

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return self.to_html()

    def _grids(self) -> list[Grid]:
        return [block for block in self.paper_blocks() if isinstance(block, Grid)]
