"""The posterior averaged over models. Within one model the coefficients are Student t, and sigma2 is inverse gamma."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.progress import Progress
from linbayes.solvers.averaging.search import Search
from linbayes.solvers.averaging.space import ModelSpace, mean_variance

_BLOCK_VALUES = 200_000


class Fits(NamedTuple):
    """Least squares for some models that have the same number of slopes, in the scaled units."""

    places: IntArray
    columns: IntArray
    inverses: FloatArray
    """Of the triangular factors, with shape (model, slope, slope)."""
    slopes: FloatArray
    rss: FloatArray

    def combination(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """In each model, the estimate of `weights @ slopes` and its variance over sigma2."""
        loads = np.einsum("mi,mij->mj", weights[self.columns], self.inverses)
        return np.vecdot(weights[self.columns], self.slopes), np.vecdot(loads, loads)


@dataclass(frozen=True)
class ModelMixture:
    """Coefficients are the intercept, if there is one, and every slope, on the original scale."""

    space: ModelSpace
    search: Search

    @cached_property
    def inclusion(self) -> FloatArray:
        """Each coefficient's probability of being in the model."""
        return np.append(1.0, self.search.inclusion[self.space.owners])[self._first :]

    @cached_property
    def mean(self) -> FloatArray:
        return self._original(self.space.shrinkage * self.search.moments[0])

    @cached_property
    def sd(self) -> FloatArray:
        space, (first, second) = self.space, self.search.moments
        variance = space.shrinkage**2 * np.maximum(second - first**2, 0.0)
        variance[0] += space.intercept_variance * self.search.variance
        return np.abs(self._units) * np.sqrt(variance)[self._first :]

    @property
    def mean_variance(self) -> float:
        """The posterior mean of sigma2."""
        return self.search.variance * float(self.space.lengths[-1]) ** 2

    def least_squares(self, models: BoolArray) -> tuple[FloatArray, FloatArray]:
        """For each of some models, 1 - R^2 and the slopes of the scaled columns."""
        rss, slopes = np.empty(len(models)), np.zeros((len(models), len(self.space.owners)))
        for fits in fit_models(self.space, models):
            rss[fits.places], slopes[fits.places[:, None], fits.columns] = fits.rss, fits.slopes
        return rss, slopes

    def components(self, progress: Progress) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For each model that stands in, the centre and scale of each coefficient's t, and the mean of sigma2.

        The first two have shape (coefficient, model), and are 0 where the model lacks the coefficient.
        """
        space, count, done = self.space, len(self.search.models), 0
        centres, spreads = np.zeros((2, count, len(space.owners) + 1))
        variances = np.empty(count)
        for fits in fit_models(self.space, self.search.models):
            at = fits.places[:, None], fits.columns + 1
            centres[at], spreads[at] = fits.slopes, np.einsum("mij,mij->mi", fits.inverses, fits.inverses)
            centres[fits.places, 0], spreads[fits.places, 0] = fits.combination(space.centre)
            variances[fits.places] = mean_variance(fits.rss, space.g, space.df)
            done += len(fits.places)
            progress("Averaging", done / count / 2)
        spreads *= space.shrinkage
        spreads[:, 0] += space.intercept_variance
        spreads *= (variances * (1 - 2 / space.df))[:, None]
        scales = np.sqrt(spreads[:, self._first :]) * np.abs(self._units)
        return self._original(space.shrinkage * centres).T, scales.T, variances * space.lengths[-1] ** 2

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Draws of the coefficients and sigma2, of shape (parameter, draw), stratified over the models."""
        space = self.space
        strata = (np.arange(count) + rng.random(count)) / count
        picks = np.searchsorted(np.cumsum(self.search.weights[:-1]), strata)
        used, starts, copies = np.unique(picks, return_index=True, return_counts=True)
        scaled, v = np.zeros((count, len(space.owners) + 1)), np.empty(count)
        for fits in fit_models(self.space, self.search.models[used]):
            for place, columns, inverse, slopes, rss in zip(*fits, strict=True):
                rows, size = slice(starts[place], starts[place] + copies[place]), copies[place]
                squares = mean_variance(rss, space.g, space.df) * (space.df - 2)
                v[rows] = squares / rng.chisquare(space.df, size)
                noise = rng.standard_normal((size, len(columns))) @ inverse.T
                spread = np.sqrt(space.shrinkage * v[rows, None])
                scaled[rows, columns + 1] = space.shrinkage * slopes + spread * noise
        noise = np.sqrt(space.intercept_variance * v) * rng.standard_normal(count)
        scaled[:, 0] = scaled[:, 1:] @ space.centre + noise
        return np.vstack([self._original(scaled).T, v * space.lengths[-1] ** 2])[:, rng.permutation(count)]

    @property
    def _first(self) -> int:
        return int(not self.space.intercept_variance)

    @property
    def _units(self) -> FloatArray:
        lengths = self.space.lengths
        return (lengths[-1] / np.append(-1.0, lengths[:-1]))[self._first :]

    def _original(self, scaled: FloatArray) -> FloatArray:
        """The coefficients on the original scale, from `space.centre @ b` and b along the last axis."""
        values = scaled[..., self._first :] * self._units
        values[..., 0] += self.space.means[-1]
        return values


def fit_models(space: ModelSpace, models: BoolArray) -> Iterator[Fits]:
    """Least squares for each of the models, many of one size at a time."""
    included = models[:, space.owners]
    sizes = included.sum(axis=1)
    # A row of zeros gives a model that fits exactly a place for its residual.
    rows = np.pad(space.r.T, ((0, 0), (0, 1)))
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        blocks = min(len(alike), 1 + len(alike) * len(space.r) * size // _BLOCK_VALUES)
        for places in np.array_split(alike, blocks):
            columns = np.nonzero(included[places])[1].reshape(len(places), size)
            chosen = np.column_stack([columns, np.full(len(places), -1)])
            factors = np.asarray(np.linalg.qr(rows[chosen].transpose(0, 2, 1), mode="r"))
            inverses = np.linalg.inv(factors[:, :-1, :-1])
            slopes = np.einsum("mij,mj->mi", inverses, factors[:, :-1, -1])
            yield Fits(places, columns, inverses, slopes, factors[:, -1, -1] ** 2)
