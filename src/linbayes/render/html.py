"""Blocks as HTML, for notebooks, the report and the web app."""

from collections.abc import Iterable, Sequence
from html import escape

from linbayes.core.findings import Finding
from linbayes.render.blocks import Block, Facts, Grid

STYLE = """
.linbayes { line-height: 1.45 }
.linbayes .scroll { overflow-x: auto; margin: 0 0 1em }
.linbayes table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 0 }
.linbayes caption { caption-side: top; text-align: left; font-weight: 600; color: inherit; padding: .2em 0 }
.linbayes th, .linbayes td { padding: .25em .75em; text-align: right; white-space: nowrap }
.linbayes thead th { border-bottom: 1.5px solid #8888 }
.linbayes tbody tr:nth-child(even) { background: #8881 }
.linbayes tbody th { font-weight: 500 }
.linbayes tfoot { border: solid #8888; border-width: 1.5px 0 }
.linbayes tfoot th { font-weight: 500 }
.linbayes .centred :is(td, th):not(.words) { text-align: center }
.linbayes .centred tbody tr:nth-child(even) { background: none }
.linbayes .words { text-align: left; white-space: normal }
.linbayes dl { display: grid; grid-template-columns: max-content 1fr; gap: .1em 1.2em; margin: 0 0 1em }
.linbayes dt { font-weight: 600; float: none; width: auto }
.linbayes dd { grid-column: 2; margin: 0; float: none; width: auto; overflow-wrap: anywhere }
.linbayes .note { font-size: .88em; opacity: .8; margin: .3em 0 0 }
.linbayes .finding { border-left: 4px solid #2b6cb0; background: #2b6cb014; padding: .5em .8em; margin: 0 0 .7em }
.linbayes .finding.serious { border-color: #c05621; background: #ed893622 }
"""


def as_html(blocks: Iterable[Block]) -> str:
    """A fragment that needs `STYLE` somewhere on its page."""
    return f'<div class="linbayes">{"".join(map(_block, blocks))}</div>'


def _block(block: Block) -> str:
    if isinstance(block, Facts):
        lines = (f"{_tag('dt', label)}{_tag('dd', text)}" for label, text in block.lines)
        return f"<dl>{''.join(lines)}</dl>"
    if isinstance(block, Grid):
        return _grid(block)
    if isinstance(block, Finding):
        kind, label = ("finding serious", "Warning") if block.serious else ("finding", "Note")
        return f'<p class="{kind}"><strong>{label}:</strong> {escape(block.message)}</p>'
    return _tag("p", block.text)


def _grid(grid: Grid) -> str:
    def row(cells: Sequence[str], scope: str) -> str:
        labels = (_tag("th", cell, f' class="words" scope="{scope}"') for cell in cells[: grid.labels])
        numbers = (
            f'<th scope="col">{escape(c)}</th>' if scope == "col" else f"<td>{escape(c)}</td>"
            for c in cells[grid.labels :]
        )
        span = len(grid.headers) - len(cells) + 1
        words = _tag("td", cells[-1], f' class="words" colspan="{span}"')
        return f"<tr>{''.join(labels)}{words if span > 1 else ''.join(numbers)}</tr>"

    body = "".join(row(cells, "row") for cells in grid.rows)
    footer = f"<tfoot>{''.join(row(cells, 'row') for cells in grid.footer)}</tfoot>" * bool(grid.footer)
    notes = "".join(_tag("p", note, ' class="note"') for note in grid.notes)
    caption = _tag("caption", grid.title) if grid.title else ""
    return (
        f'<div class="scroll{" centred" * grid.centred}"><table>{caption}<thead>{row(grid.headers, "col")}</thead>'
        f"<tbody>{body}</tbody>{footer}</table>{notes}</div>"
    )


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"
