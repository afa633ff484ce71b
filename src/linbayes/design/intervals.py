"""R's cut(): the intervals between breaks, and their names."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import counted
from linbayes.design.steps import Constants, Points, Step
from linbayes.tables.batch import Labels


class Intervals(NamedTuple):
    """The setting of a "cut" step. Given a `count` of equal intervals, `breaks` are the ends of the range."""

    breaks: Points
    count: int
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
    breaks = np.sort(step.setting.breaks.placed(step, constants))
    if len(repeated := breaks[1:][breaks[1:] == breaks[:-1]]):
        raise DataError(f"{step.title} has the break {repeated[0]:g} twice. Give breaks that differ.")
    if step.setting.count:
        breaks = np.linspace(breaks[0], breaks[1], step.setting.count + 1)
        breaks[[0, -1]] += np.ptp(breaks) / np.array([-1000, 1000])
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
