"""The groups' effects that a run keeps where they cannot be drawn again from the sums, in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.samplers.protocol import Chains
from linbayes.solvers.groups.chains.layout import Layout, Level

_MOST_VALUES, _MOST_DRAWS, _FEWEST_DRAWS = 10_000_000, 1000, 200
MOST_EFFECTS = _MOST_VALUES // _FEWEST_DRAWS


@dataclass(frozen=True)
class Kept:
    """Joint draws of the effects by grouping, or for a grouping with too many, only each group's moments."""

    places: IntArray
    """Of the draws, among those of all the chains laid end to end."""
    draws: Mapping[str, FloatArray]
    """Of shape (effect, group, draw), in single precision."""
    moments: Mapping[str, FloatArray]
    """Of shape (effect, 1 + effect, group): the mean, and then a root of the covariance."""


def is_large(level: Level) -> bool:
    return level.size * level.width * _FEWEST_DRAWS > _MOST_VALUES


def draws_to_keep(levels: Sequence[Level]) -> int:
    values = sum(level.size * level.width for level in levels)
    return int(np.clip(_MOST_VALUES // max(values, 1), _FEWEST_DRAWS, _MOST_DRAWS))


class Keeper:
    """One chain's effects. It is offered a share `rate` of the draws, and halves that as the run grows longer."""

    def __init__(self, layout: Layout, rate: float, capacity: int) -> None:
        self.rate, self._capacity = rate, capacity
        self.draws: list[tuple[int, bytes, dict[str, FloatArray]]] = []
        """Each has its iteration, and the parameters that it goes with, by which it is found among the run's draws."""
        self.products = {
            level.name: np.zeros((level.width + 1, level.width + 1, level.size))
            for level in filter(is_large, layout.levels)
        }

    def reduced(self, effects: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        """What to keep of one draw, given by grouping with shape (effect, group). The rest goes into the moments."""
        for name, products in self.products.items():
            values = np.pad(effects[name], ((1, 0), (0, 0)), constant_values=1.0)
            products += values * values[:, None]
        return {
            name: values.astype(np.float32) for name, values in effects.items() if name not in self.products
        }

    def keep(
        self, iterations: IntArray, parameters: FloatArray, effects: Sequence[dict[str, FloatArray]]
    ) -> None:
        self.draws += zip(
            iterations.tolist(), (draw.tobytes() for draw in parameters.T), effects, strict=True
        )
        while len(self.draws) > self._capacity:
            self.draws, self.rate = self.draws[::2], self.rate / 2

    def thin(self, coming: int, step: int) -> None:
        """Make room, if the driver has thinned the run so far to every `step` back from the `coming` draw."""
        left = [draw for draw in self.draws if (coming - draw[0]) % step == 0]
        self.draws, self.rate = left, self.rate * (len(self.draws) + 1) / (len(left) + 1)


def gathered(keepers: Sequence[Keeper], chains: Chains, most: int) -> Kept:
    """What the chains kept for up to `most` of the run's draws."""
    parameters = chains.draws.reshape(len(chains.names), -1)
    known = {key: effects for keeper in keepers for _, key, effects in keeper.draws}
    found = np.flatnonzero([draw.tobytes() in known for draw in parameters.T])
    places = found[spaced(len(found), most)]
    each = [known[draw.tobytes()] for draw in parameters.T[places]]
    draws = {name: np.array([effects[name] for effects in each]).transpose(1, 2, 0) for name in each[0]}
    moments = {}
    for name in keepers[0].products:
        products = np.sum([keeper.products[name] for keeper in keepers], axis=0)
        mean, squares = np.split(products[1:] / products[0, 0], [1], axis=1)
        sizes, axes = np.linalg.eigh((squares - mean * mean.swapaxes(0, 1)).T)
        moments[name] = np.hstack([mean, axes.transpose(1, 2, 0) * np.sqrt(sizes.clip(0)).T])
    return Kept(places, draws, moments)


def spaced(count: int, most: int) -> IntArray:
    """Up to `most` places, spread evenly over `count`."""
    return np.arange(min(count, most)) * count // min(count, most)
