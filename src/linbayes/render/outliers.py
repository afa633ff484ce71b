"""The rows that a fit with Student-t errors distrusts, as blocks."""

from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.results.outliers import DISTRUSTED_BELOW, MOST_LISTED, RowWeights


def outlier_blocks(record: RowWeights, most: int = MOST_LISTED) -> list[Block]:
    """A table of the rows of least weight, or a line that says that there are none."""
    count = len(record.distrusted)
    if not count:
        least = numbers.significant(record.weights.min(), 2)
        return [Paragraph(f"No row is distrusted: the least weight is {least}, where an ordinary row has 1.")]
    columns = record.columns(record.distrusted[:most])
    cells = [
        [
            *file,
            str(row),
            *numbers.to_spread([response, fitted], abs(response - fitted) / max(abs(scaled), 1.0)),
            numbers.significant(scaled, 3) if abs(scaled) >= 100 else numbers.decimals(scaled, 1),
            numbers.decimals(weight, 3) if weight >= 0.01 else numbers.significant(weight, 2),
        ]
        for *file, row, response, fitted, scaled, weight in zip(*columns.values(), strict=True)
    ]
    headers = ["File"] * ("file" in columns) + ["Row", "Response", "Fitted", "Residual / sigma", "Weight"]
    note = (
        f"{count:,} of the {len(record.rows):,} rows {'has' if count == 1 else 'have'} a weight below "
        f"{DISTRUSTED_BELOW}, where an ordinary row has 1."
        + f" These are the lowest {most:,}."
        * (count > most)
    )
    return [Grid(headers, cells, "Rows that the model distrusts", [note], labels=len(headers) - 4)]
