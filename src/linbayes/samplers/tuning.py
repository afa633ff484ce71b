"""Tuning a random-walk proposal in loops, before burn-in.

The scale follows the acceptance rate (Roberts, Gelman and Gilks, 1997), and the shape follows the covariance
of the later half of the draws so far. Stopping as soon as the rate is in range leaves a poor shape, so tuning
goes on until the shape has settled too.
"""

import math

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import FloatArray

LOOP_LENGTH = 500
FEWEST_LOOPS = 2
MOST_LOOPS = 24
_RATE_TOLERANCE = 0.075
# The most that one loop may still stretch one direction against another, in variance.
_SETTLED_STRETCH = 1.4


class RandomWalk:
    """The proposal for one block: a step is `root @ z`, for standard normal z."""

    def __init__(self, spread: FloatArray, trusted: bool) -> None:
        """Start from a root of a guess at the posterior covariance. A `trusted` guess gives way slowly."""
        size = len(spread)
        self._optimal = 2.38 / math.sqrt(max(size, 1))
        self.root, self.scale = self._optimal * spread, 1.0
        self._goal = 0.45 if size == 1 else 0.234
        # In accepted moves. A covariance needs many more than size ** 2 of them to beat a good guess.
        self._trust = 20 * size**2 if trusted else 5 * size
        self._loops: list[tuple[FloatArray, float]] = []

    def learn(self, path: FloatArray, rate: float) -> bool:
        """Adapt to one loop's draws, of shape (draw, size), and say whether the proposal was already good."""
        if not self.root.size:
            return True
        factor = float(ndtri(self._goal / 2) / ndtri(min(max(rate, 0.002), 0.98) / 2))
        stretch = self._reshape(path, rate) if len(self.root) > 1 else 1.0
        self.root, self.scale = self.root * factor, self.scale * factor
        return abs(rate - self._goal) <= _RATE_TOLERANCE and stretch < _SETTLED_STRETCH

    def _reshape(self, path: FloatArray, rate: float) -> float:
        self._loops.append((path, rate * len(path)))
        paths, moves = zip(*self._loops[len(self._loops) // 2 :], strict=True)
        draws = np.concatenate(paths)
        white = np.linalg.solve(self.root / self._optimal, (draws - draws.mean(axis=0)).T)
        weight = sum(moves) / (sum(moves) + self._trust)
        blend = weight * (white @ white.T) / len(draws) + (1 - weight) * np.eye(len(white))
        variances, directions = np.linalg.eigh(blend)
        variances = np.maximum(variances, 1 - weight)
        # The acceptance rate depends on the trace of the proposal against the posterior, which this keeps.
        self.root = self.root @ (directions * np.sqrt(variances * np.mean(1 / variances)))
        return float(variances[-1] / variances[0])
