"""A design's learned constants after more rows, found without the old rows.

The old constants give the moments that are needed of the old rows. A column made with the new constants must
then be a linear function of the old columns, which holds for poly() and for a change of origin and unit.
"""

import math
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.design.design import Design
from linbayes.design.distribution import Distribution, orthogonal_polynomials
from linbayes.design.response import monotone_stages
from linbayes.design.steps import Step
from linbayes.design.survey import Survey, constants_of
from linbayes.tables.batch import ColumnSource, Scan

# A design column, as pairs of a variable's place and that of one of its levels or columns.
_Cell = frozenset[tuple[int, int]]


class NeedsOldRows(DataError):
    """A constant cannot be learned again from the fit's summary."""


def relearn(
    design: Design, observations: float, column_source: ColumnSource, scan: Scan
) -> tuple[Design, FloatArray | None]:
    """The design for the fitted rows and the selection's together, and the matrix from the old [1 X y] to the new.

    The matrix is `None` if no column changes.
    """
    formula = design.bound_formula
    if formula.row_filter.subset and (learned := formula.row_filter.subset.unlearned({})):
        raise cannot_update(learned[0], "it decides which rows are used")
    by_text = {part.text: part for step in formula.with_constants for part in step.unlearned({})}
    steps = list(by_text.values())
    if not steps:
        return design, None
    old = {step.text: _fitted_distribution(step, steps, design, observations) for step in steps}
    added = Survey(formula.columns, formula.row_filter, design.constants, steps).run(column_source, scan)
    constants = {
        step.text: constants_of(step, old[step.text].merge(more) if more else old[step.text])
        for step, more in zip(steps, added.distributions, strict=True)
    }
    new = replace(design, constants=constants)
    maps = [_change_of(step, design, new, old) for step in (*formula.right_side, formula.response)]
    if all(each is None for each in maps):
        return new, None
    *of_right_side, of_response = maps
    left_side = (*formula.offsets, formula.response)
    for step, each in zip(left_side, maps[len(formula.variables) :], strict=True):
        if each is not None and formula.offsets:
            raise cannot_update(step, "the model has an offset")
    matrix = _change_of_columns(design, of_right_side)
    if of_response is not None:
        matrix[[0, -1], -1] = of_response[:, 0]
    return new, matrix


def cannot_update(step: Step, reason: str) -> DataError:
    return NeedsOldRows(f"{step.title} keeps the constants that it had before the update, since {reason}.")


def _fitted_distribution(step: Step, steps: list[Step], design: Design, total: float) -> Distribution:
    """Values that would have given a step its constants, and which pool with others as the real ones would."""
    operand, numbers = step.operands[0], design.constants[step.text]
    if operand.unlearned({}):
        raise cannot_update(step, "it is learned from something else that is learned")
    if step.operation in ("quantile", "s"):
        raise cannot_update(step, "its quantiles cannot be found without the old rows")
    counted = set(operand.columns()) <= set(design.bound_formula.row_filter.required)
    if step.operation in ("mean", "sd", "var") and not counted:
        raise cannot_update(step, "the fit has not counted the rows in which that has a value")
    if step.operation == "poly":
        return Distribution.from_polynomials(numbers)
    if step.operation in ("sd", "var"):
        means = [each for each in steps if each.operation == "mean" and each.operands[0].node == operand.node]
        if not means:
            raise cannot_update(step, "the fit has not kept the mean that goes with it")
        numbers = *design.constants[means[0].text], numbers[0] ** (0.5 if step.operation == "var" else 1)
    centre, spread = (*numbers, 0.0)[:2]
    return Distribution.from_moments(centre, abs(spread) * math.sqrt(max(total - 1, 1) / total), total)


def _change_of(step: Step, old: Design, new: Design, fitted: dict[str, Distribution]) -> FloatArray | None:
    """A variable's new columns as sums of the constant 1 and its old columns, or `None` if they are the same."""
    if all(old.constants[part.text] == new.constants[part.text] for part in step.unlearned({})):
        return None
    if step.operation == "poly":
        values = fitted[step.text]
        before, after = (
            np.array(orthogonal_polynomials(values.nodes, d.constants[step.text], values.origin))
            for d in (old, new)
        )
        # The old columns are orthonormal over the old rows, so the multiples are their products with the new.
        constant_and_old = np.vstack([np.full(len(values.nodes), 1 / values.total), before])
        return np.triu(constant_and_old * values.weights @ after.T, -1)
    lines = []
    for design in old, new:
        found = monotone_stages(step, design.constants, lambda inner: not inner.unlearned({}))
        if found is None or any(rule not in ("add", "multiply") for rule, _ in found[1]):
            raise cannot_update(step, "that is more than a change of origin and unit")
        origin, unit = 0.0, 1.0
        for rule, number in found[1]:
            origin, unit = (origin + number, unit) if rule == "add" else (origin * number, unit * number)
        lines.append((origin, unit))
    ratio = lines[1][1] / lines[0][1]
    return np.array([[lines[1][0] - ratio * lines[0][0]], [ratio]])


def _change_of_columns(design: Design, maps: list[FloatArray | None]) -> FloatArray:
    """Multiply out each term's variables. The constant in a variable's map brings in a lower term."""
    cells: list[_Cell] = [frozenset()]
    for block in design.layout.blocks:
        ranges = [range(skip, skip + width) for skip, width in zip(block.skipped, block.widths, strict=True)]
        for parts in product(*ranges[::-1]):
            cells.append(frozenset(zip(block.variables, parts[::-1], strict=True)))
    places = {cell: place for place, cell in enumerate(cells)}
    variables = design.bound_formula.variables

    @cache
    def columns_of(cell: _Cell) -> Counter[int] | None:
        """A cell as a sum of columns. A reference level is what the factor's other levels leave."""
        if cell in places:
            return Counter({places[cell]: 1})
        for variable in (variable for variable, part in cell if variables[variable].is_factor and not part):
            rest = cell - {(variable, 0)}
            others = [rest | {(variable, level)} for level in range(1, len(design.layout.parts[variable]))]
            whole, *parts = map(columns_of, [rest, *others])
            if whole is not None and None not in parts:
                whole = whole.copy()
                for part in parts:
                    whole.subtract(part)
                return whole
        return None

    matrix = np.zeros((len(cells) + 1, len(cells) + 1))
    matrix[-1, -1] = 1.0
    for place, cell in enumerate(cells):
        changed = {v: change[:, part] for v, part in cell if (change := maps[v]) is not None}
        fixed = frozenset(pair for pair in cell if pair[0] not in changed)
        for sources in product(*(np.flatnonzero(multiples).tolist() for multiples in changed.values())):
            chosen = dict(zip(changed, sources, strict=True))
            columns = columns_of(fixed | {(v, source - 1) for v, source in chosen.items() if source})
            if columns is None:
                step = variables[min(changed)].step
                raise cannot_update(step, "it is in an interaction without its lower terms")
            for column, sign in columns.items():
                matrix[column, place] += sign * math.prod(changed[v][source] for v, source in chosen.items())
    return matrix
