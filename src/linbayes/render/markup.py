"""Tables as Markdown and LaTeX, to paste into a paper."""

import re
from collections.abc import Iterable, Sequence

from linbayes.core.wording import printable
from linbayes.render.blocks import Grid

_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # After a line break these would be read as its options.
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "²": "$^2$", "`": r"\textasciigrave{}"}
)


def as_markdown(grids: Iterable[Grid]) -> str:
    """Pipe tables, each with its title and notes."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|^~$&])", r"\\\1", printable(text))

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    parts = []
    for grid in grids:
        rule = [":--" if place < grid.labels else "--:" for place in range(len(grid.headers))]
        table = [
            row(map(escaped, grid.headers)),
            row(rule),
            *(row(map(escaped, cells)) for cells in grid.rows),
        ]
        parts += [
            *[f"**{escaped(grid.title)}**"] * bool(grid.title),
            "\n".join(table),
            *map(escaped, grid.notes),
        ]
    return "\n\n".join(parts) + "\n"


def as_latex(grids: Iterable[Grid]) -> str:
    """`tabular` environments, which need the booktabs package."""

    def row(cells: Sequence[str], labels: int) -> str:
        return " & ".join(_latex_cell(cell, place >= labels) for place, cell in enumerate(cells)) + r" \\"

    parts = []
    for grid in grids:
        columns = "l" * grid.labels + "r" * (len(grid.headers) - grid.labels)
        head = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(grid.headers, len(columns)), r"\midrule"]
        body = [row(cells, grid.labels) for cells in grid.rows]
        comments = [f"% {printable(text)}" for text in (grid.title, *grid.notes) if text]
        parts.append("\n".join([*comments, *head, *body, r"\bottomrule", r"\end{tabular}"]))
    return "\n\n".join(parts) + "\n"


def _latex_cell(cell: str, numeric: bool) -> str:
    if numeric and (number := re.fullmatch(r"([<>]?-?[\d.,]+)(?:e(-?\d+))?", cell)):
        mantissa, exponent = number[1].replace(",", "{,}"), number[2]
        return f"${mantissa}$" if exponent is None else rf"${mantissa} \times 10^{{{exponent}}}$"
    return printable(cell).translate(_LATEX)
