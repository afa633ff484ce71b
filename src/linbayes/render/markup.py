"""Tables as Markdown and LaTeX, to paste into a paper."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from linbayes.core.wording import printable
from linbayes.render.blocks import Grid

_NUMBER = r"[<>]?-?\d[\d.,]*(e-?\d+)?"
_GREEK = r"""\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho
    \varsigma \sigma \tau \upsilon \phi \chi \psi \omega A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P
    \Sigma T \Upsilon \Phi X \Psi \Omega"""
# What pdflatex has only in math mode.
_MATH = (
    dict(zip("αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ", _GREEK.split(), strict=True))
    | {"<": "<", ">": ">", "|": "|", "−": "-", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx"}
    | {"×": r"\times", "±": r"\pm", "µ": r"\mu", "∞": r"\infty", "√": r"\surd", "→": r"\to"}
    | {raised: f"^{plain}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {lowered: f"_{plain}" for plain, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"†": r"\dagger", "‡": r"\ddagger"}
)
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # After a line break these would be read as its options.
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"`": r"\textasciigrave{}", '"': r'\texttt{"}'}
    | {c: f"${math}$" for c, math in _MATH.items()}
)


def as_markdown(grids: Iterable[Grid]) -> str:
    """Pipe tables, each with its title and notes."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|^~$&@#])", r"\\\1", printable(text))

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    parts = []
    for grid in grids:
        rule = [":--"] * grid.labels + [":-:" if grid.centred else "--:"] * (len(grid.headers) - grid.labels)
        table = [
            row(map(escaped, grid.headers)),
            row(rule),
            *(row(map(escaped, cells)) for cells in (*grid.rows, *grid.padded_footer())),
        ]
        parts += [
            *[f"**{escaped(grid.title)}**"] * bool(grid.title),
            "\n".join(table),
            *map(escaped, grid.notes),
        ]
    return "\n\n".join(parts) + "\n"


def as_latex(grids: Iterable[Grid]) -> str:
    """`tabular` environments with their titles and notes. They need only the booktabs package."""
    return "\n\n".join("\n".join(_latex_lines(grid)) for grid in grids) + "\n"


def _latex_lines(grid: Grid) -> Iterator[str]:
    width = len(grid.headers)

    def row(cells: Sequence[str], labels: int = grid.labels) -> str:
        shown = [_latex_text(cell) if k < labels else _latex_numbers(cell) for k, cell in enumerate(cells)]
        if len(cells) < width:
            shown[-1] = rf"\multicolumn{{{width - len(cells) + 1}}}{{l}}{{{shown[-1]}}}"
        return " & ".join(shown) + r" \\"

    if grid.title:
        yield rf"\noindent\textbf{{{_latex_text(grid.title)}}}\par\nopagebreak\smallskip\noindent"
    yield rf"\begin{{tabular}}{{{'l' * grid.labels}{'rc'[grid.centred] * (width - grid.labels)}}}"
    yield from [r"\toprule", row(grid.headers, width), r"\midrule", *map(row, grid.rows)]
    yield from [*[r"\midrule"] * bool(grid.footer), *map(row, grid.footer), r"\bottomrule", r"\end{tabular}"]
    if grid.notes:
        yield r"\par\nopagebreak\smallskip\noindent\begin{minipage}{\linewidth}\footnotesize"
        yield from (_latex_text(note) + r"\par" for note in grid.notes)
        yield r"\end{minipage}\par\medskip"


def _latex_numbers(cell: str) -> str:
    """Numbers and intervals in math mode, which has a true minus sign."""
    if not re.fullmatch(rf"(\[?{_NUMBER}\]?[†§]?,?( |$))+", cell):
        return _latex_text(cell)
    cell = re.sub(r"e(-?\d+)", r"~\\times~10^{\1}", re.sub(r",(?=\d)", "{,}", cell))
    cell = cell.replace(" ", r"\ ").replace("~", " ").replace("†", r"^\dagger").replace("§", r"{}^{\S}")
    return f"${cell}$"


def _latex_text(text: str) -> str:
    # TeX would join two hyphens into a dash.
    return re.sub("-(?=-)", "-{}", printable(unicodedata.normalize("NFC", text)).translate(_LATEX))
