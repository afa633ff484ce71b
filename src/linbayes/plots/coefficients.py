"""The coefficients with their intervals. Those of one term share a scale, and ordered levels run left to right."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import Role
from linbayes.core.wording import listed
from linbayes.design.design import Design
from linbayes.plots.catalogue import Subject
from linbayes.posterior.protocol import Posterior
from linbayes.render import canvas
from linbayes.render.numbers import percent, to_spread
from linbayes.results.summary import revised_estimates

_MOST_INTERVALS, _MOST_LEVELS, _MOST_PANELS = 60, 40, 4
# On a common axis, a term that reaches less far than this share of the furthest would be a dot on the zero line.
# One that is clear of 0 needs more room to show it.
_LEAST_REACH, _LEAST_CLEAR_REACH = 0.02, 0.08
_NUMBER_OR_RANGE = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?|[(\[].+,.+[)\]]|\d{4}-\d\d(-\d\d)?")
_REFERENCE = np.array([np.nan, np.nan, 0.0, *[np.nan] * 4])

Intervals = Mapping[str, FloatArray]
"""By label: the low end, three quartiles, the high end, and the revised ends."""


class _Ordered(NamedTuple):
    term: str
    by_level: Intervals


def coefficients(subject: Subject) -> canvas.Figure:
    """Medians with 50% and `level` intervals. The intercept and sigma2 appear only on request."""
    posterior, design = subject.posterior, subject.posterior.design
    bases = {design.columns[c] for s in design.smooths for c in (*s.penalised, s.line) if c is not None}
    slopes = [name for name in posterior.parameters.names(Role.SLOPE) if name not in bases]
    names = set(subject.chosen if subject.show else slopes or posterior.parameters.names(Role.INTERCEPT))
    intervals = {
        row.name: np.array([row.low, *row.quantiles[1:4], row.high, row.revised_low, row.revised_high])
        for row in revised_estimates(posterior, subject.level)
        if row.name in names and not np.isnan(row.low)
    }
    note = f"Medians, with 50% (thick) and {percent(subject.level)} (thin) intervals."
    note += " Orange: the revised intervals, to go by." * bool(posterior.revised)
    ordered, rest = _ordered_terms(design, intervals)
    if not subject.show:
        folded = set(rest).difference(posterior.unfolded(rest))
        names, rest = names - folded, [name for name in rest if name not in folded]
    if unknown := [name for name in (posterior.revised or posterior).without_spread if name in names]:
        note += f" There is no sound interval for {listed(unknown, most=4)}."
    if len(rest) > _MOST_INTERVALS:
        note += f" The {_MOST_INTERVALS} of {len(rest):,} that are furthest from 0 for their spread."
        distance = [abs(each[2]) / (each[4] - each[0] or 1) for each in map(intervals.__getitem__, rest)]
        rest = [rest[place] for place in np.sort(np.argsort(distance)[-_MOST_INTERVALS:])]
    terms = _by_term(posterior, {name: intervals[name] for name in rest})
    labels = canvas.labels([name for term in terms for name in term], 44)
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    heights = [0.5 + len(labels) * (0.15 * lines + (0.15 if len(labels) < 20 else 0.04))] * bool(terms)
    heights += [3.0] * len(ordered)
    width = 7.0 + 1.5 * bool(posterior.revised and terms)
    width += 0.04 * max((len(line) for label in labels for line in label.split("\n")), default=0)
    figure = canvas.Figure(figsize=(width, 0.6 + sum(heights)), layout="constrained")
    parts = list(figure.subfigures(len(heights) or 1, height_ratios=heights or None, squeeze=False).flat)
    if terms and _down_the_page(canvas.styled(parts.pop(0).add_subplot()), terms, labels):
        note += " Each term has its own scale, so compare the numbers and not the lengths."
    for part, each in zip(parts, ordered, strict=False):
        _left_to_right(canvas.styled(part.add_subplot()), each)
    canvas.footnote(figure, note)
    return figure


def _ordered_terms(design: Design, intervals: Intervals) -> tuple[list[_Ordered], list[str]]:
    """The factors whose levels are numbers, ranges or dates, and the names of all other coefficients."""
    ordered, rest = list[_Ordered](), dict(intervals)
    for term in design.terms:
        levels = design.coefficients_by_level(term)
        shown = {level: name for level, name in levels.items() if name is None or name in intervals}
        if 3 < len(shown) <= _MOST_LEVELS and all(map(_NUMBER_OR_RANGE.fullmatch, levels)):
            by_level = {level: rest.pop(name) if name else _REFERENCE for level, name in shown.items()}
            ordered.append(_Ordered(term.label, by_level))
        if len(ordered) == _MOST_PANELS:
            break
    return ordered, list(rest)


def _by_term(posterior: Posterior, intervals: Intervals) -> list[Intervals]:
    """The coefficients that share their units, with the reference of a factor that is shown whole."""
    design = posterior.design
    owners = {
        name: t for t in design.terms for c in t.columns for name in posterior.names_for(design.columns[c])
    }
    terms: dict[object, dict[str, FloatArray]] = {}
    for name, values in intervals.items():
        if (term := owners.get(name)) and term not in terms and len(term.variables) == 1:
            levels = design.coefficients_by_level(term)
            if len(levels) > 2 and all(each in intervals for each in levels.values() if each):
                terms[term] = {
                    each or f"{term.label}[{level}]": intervals[each] if each else _REFERENCE
                    for level, each in levels.items()
                }
        terms.setdefault(term if term and (term.cells > 1 or len(term.columns) == 1) else name, {})[name] = (
            values
        )
    return list(terms.values())


def _down_the_page(axes: Axes, terms: Sequence[Intervals], labels: Sequence[str]) -> bool:
    """A row for each coefficient, with its numbers. It says whether the terms needed scales of their own."""
    blocks = [np.array(list(term.values())) for term in terms]
    reaches = np.array([np.abs(block[np.isfinite(block)]).max() or 1.0 for block in blocks])
    values, sizes = np.vstack(blocks), list(map(len, blocks))
    clear = [np.any(block[:, 0] * block[:, 4] > 0) for block in blocks]
    if apart := bool(np.any(reaches < np.where(clear, _LEAST_CLEAR_REACH, _LEAST_REACH) * reaches.max())):
        axes.set(xlim=(-1.05, 1.05), xticks=[0], xticklabels=["0"])
        for end, size in list(zip(np.cumsum(sizes), sizes, strict=True))[::2]:
            axes.axhspan(end - size - 0.5, end - 0.5, color="#F2F2F2", linewidth=0)
    _draw(axes, values / np.repeat(reaches, sizes)[:, None] if apart else values, upright=False)
    axes.set_ylim(len(values) - 0.4, -0.6)
    numbers = axes.secondary_yaxis("right")
    axes.set_yticks(range(len(values)), labels, fontsize=canvas.NORMAL - 1)
    numbers.set_yticks(range(len(values)), list(map(_in_numbers, values)), fontsize=canvas.SMALL)
    for side, each in ("left", axes), ("right", numbers):
        each.tick_params(axis="y", length=0)
        each.spines[side].set_visible(False)
    return apart


def _in_numbers(values: FloatArray) -> str:
    low, _, median, _, high, *revised = values.tolist()
    if np.isnan(low):
        return "reference"
    shown = [median, low, high, *revised * bool(np.isfinite(revised).all())]
    texts = to_spread(shown, 2.5 * (high - low))
    if high - low > 1e5:
        digits = 3 + int(np.log10(1 + abs(median) / (high - low)))
        texts = [f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e") for value in shown]
    return ("{} ({} to {})" + "; revised {} to {}" * (len(texts) > 3)).format(*texts)


def _left_to_right(axes: Axes, ordered: _Ordered) -> None:
    levels, values = list(ordered.by_level), np.array(list(ordered.by_level.values()))
    reference, label = np.flatnonzero(np.isnan(values[:, 0])).tolist(), ordered.term
    step = 1 + len(levels) * (2 + max(map(len, levels))) // 90
    ticks = range(sum(reference) % step, len(levels), step)
    axes.set_xticks(ticks, [canvas.plain(levels[place]) for place in ticks])
    for place in reference:
        axes.axvline(place, color=canvas.GREY, linewidth=0.8, linestyle=":")
        label += f", against {levels[place]}"
    _draw(axes, values, upright=True)
    axes.set(xlabel=canvas.plain(label, 90), ylabel="Coefficient")


def _draw(axes: Axes, values: FloatArray, upright: bool) -> None:
    low, first, median, third, high, *revised = values.T
    places, bars = np.arange(len(values)), axes.vlines if upright else axes.hlines
    (axes.axhline if upright else axes.axvline)(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
    bars(places, low, high, color=canvas.BLUE, linewidth=1.2)
    bars(places, first, third, color=canvas.BLUE, linewidth=3.5)
    if (known := np.isfinite(revised[0])).any():
        bars(places[known] + 0.22, revised[0][known], revised[1][known], color=canvas.ORANGE, linewidth=1.6)
    points = (places, median) if upright else (median, places)
    axes.plot(*points, "o", color=canvas.INK, markerfacecolor="white", markersize=4.5)
