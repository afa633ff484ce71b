"""Seeded regressions whose columns matter only together. The first `joint` columns of each are those."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    joint: int

    @property
    def data(self):
        return {f"x{j}": column for j, column in enumerate(self.x.T)} | {"y": self.y}


def hidden(columns, t, others, rng):
    """A response that follows the weakest direction of the columns with the given t statistic, beside idle columns."""
    centred = columns - columns.mean(axis=0)
    weakest = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)[0][:, -1]
    noise = rng.normal(size=len(columns))
    x = np.column_stack([columns, rng.normal(size=(len(columns), others))])
    return Case(x, noise + (t - weakest @ noise) * weakest, columns.shape[1])


def calendar(rng, t, degree=2, others=0, rows=300):
    return hidden(rng.integers(2000, 2021, (rows, 1)) ** np.arange(1.0, degree + 1), t, others, rng)


def timestamps(rng, t, seconds=600.0, others=1, rows=200):
    """When something began, over a year, and when it ended."""
    start = 1.7e9 + rng.uniform(0, 3e7, rows)
    return hidden(np.column_stack([start, start + rng.exponential(seconds, rows)]), t, others, rng)


def block(rng, t, size=2, gap=0.01, others=1, rows=100):
    """Several measurements of one thing."""
    return hidden(rng.normal(size=(rows, 1)) + gap * rng.normal(size=(rows, size)), t, others, rng)


def total_and_parts(rng, t, parts=4, gap=0.05, others=1, rows=300):
    each = rng.normal(size=(rows, parts))
    return hidden(np.column_stack([each, each.sum(axis=1) + gap * rng.normal(size=rows)]), t, others, rng)
