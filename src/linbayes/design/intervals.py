"""R's cut(): the intervals between breaks, and their names."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import counted
from linbayes.design.steps import Constants, Step
from linbayes.tables.batch import Labels


class Intervals(NamedTuple):
    """The setting of a "cut" step. One number for `breaks` is that of equal intervals over the range."""

    breaks: tuple[float, ...]
    labels: tuple[str, ...]
    include_lowest: bool
    right: bool
    digits: int


def cut_labels(step: Step, values: FloatArray, constants: Constants) -> Labels:
    """The interval of each value, which is missing outside the breaks. The levels are all intervals, in order."""
    setting, breaks = step.setting, _breaks(step, constants)
    names = setting.labels or _names(breaks, setting)
    if len(names) != len(breaks) - 1:
        raise DataError(
            f"{step.title} makes {counted(len(breaks) - 1, 'interval')}, and needs a label for each."
        )
    codes = breaks.searchsorted(values, "left" if setting.right else "right") - 1
    if setting.include_lowest:
        codes[values == breaks[0 if setting.right else -1]] = 0 if setting.right else len(names) - 1
    return Labels(np.where(codes < len(names), codes, -1), names)


def _breaks(step: Step, constants: Constants) -> FloatArray:
    if len(step.setting.breaks) > 1:
        return np.sort(step.setting.breaks)
    low, high = constants[step.text]
    breaks = np.linspace(low, high, int(step.setting.breaks[0]) + 1)
    breaks[[0, -1]] += np.array([low - high, high - low]) / 1000
    return breaks


def _names(breaks: FloatArray, setting: Intervals) -> tuple[str, ...]:
    for digits in range(min(setting.digits, 17), 18):
        ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in breaks.tolist()]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if setting.right else f"[{low},{high})" for low, high in pairwise(ends)]
    if setting.include_lowest and setting.right:
        names[0] = "[" + names[0][1:]
    elif setting.include_lowest:
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)
