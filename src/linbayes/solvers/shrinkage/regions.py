"""The regions that a shrinkage posterior can lie in, and the jumps between them.

Where columns are nearly collinear the slopes can be small and explain little, or be huge and cancel. No chain walks
from one account to the other. So each is climbed to here, with the slopes integrated out, in the coordinates

    z = (log of the global scale, log of each d over the global scale).

A jump is the affine map between the normal approximations of two regions. They need only be rough, since it is
Metropolis's rule that gives the regions their weights.
"""

import math
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.factor import column_norms, inverse_triangle, triangle
from linbayes.samplers.joint_columns import JointColumns, joint_columns
from linbayes.solvers.shrinkage.regression import ShrunkRegression, log_noise_density
from linbayes.solvers.shrinkage.state import (
    HORSESHOE,
    LASSO,
    RIDGE,
    Jumps,
    ScalePrior,
    log_global_prior,
    log_local_prior,
)

# Ordinary steps cross between regions that are fewer than this many SDs apart in every coordinate.
_LEAST_DISTANCE = 1.5
# Weighting the posterior by this power of the global scale shows regions of little mass that hold much variance.
_TILT = 0.75
_LOG_SCALES = np.arange(-12.0, 52.0, 0.25)
_MOST_STEPS = 30
# No chain starts in a region whose log mass is this far below the greatest.
_HOPELESS = 50.0
# An iteration tries at most the first number of jumps. Even a jump that is only a way out gets the second chance.
_MOST_JUMPS, _LEAST_CHANCE = 2.0, 0.05
_FAR_GROWTH = 100.0


class Region(NamedTuple):
    """A normal approximation of z about some point, and the slopes and sigma2 there."""

    centre: FloatArray
    spread: FloatArray
    """The SD of z[0], and of each other coordinate given z[0]."""
    pull: FloatArray
    """How much each coordinate falls as z[0] rises. It is 1 where the data fixes d."""
    log_mass: float
    slopes: FloatArray
    sigma2: float


class Regions(NamedTuple):
    """What the chains need in order to weigh the regions."""

    starts: list[Region]
    """The regions that could hold the mass, the heaviest first."""
    jumps: Jumps
    moves: FloatArray
    """How far each jump moves the slopes, with shape (slope, jump), or 0 unless it leads to far larger ones."""


def find_regions(regression: ShrunkRegression, prior: ScalePrior) -> Regions:
    """Look for regions from the prior's small slopes, from least squares, and from points between."""
    surface, count = _Surface(regression, prior), len(regression.lengths)
    regions, found = _by_groups(surface) if prior.family == HORSESHOE else _by_global_scale(surface)
    regions, pairs = _by_mass(regions), [_by_mass(pair) for pair in found if _apart(*pair)]
    chances = np.array([_worth(*pair) for pair in pairs])
    chances = np.maximum(chances * _MOST_JUMPS / max(chances.sum(), _MOST_JUMPS), _LEAST_CHANCE)
    fields = [[(region.centre, region.spread, region.pull) for region in pair] for pair in pairs]
    centres, spreads, pulls = np.moveaxis(np.array(fields) if fields else np.zeros((0, 2, 3, 0)), 2, 0).copy()
    return Regions(
        [region for region in regions if region.log_mass > regions[0].log_mass - _HOPELESS],
        Jumps(centres, spreads, pulls, chances),
        np.reshape([_far_move(*pair) for pair in pairs], (-1, count)).T,
    )


def _worth(heavy: Region, light: Region) -> float:
    """From 0 to 1, by the share of the mass or of a slope's variance that the lighter region could hold."""
    return min(1.0, 100 * _growth(heavy, light).max() * math.exp(light.log_mass - heavy.log_mass))


def _far_move(heavy: Region, light: Region) -> FloatArray:
    """The change in the slopes, if a few visits to the lighter region could decide their SDs, and otherwise 0."""
    far = _growth(heavy, light).max() > _FAR_GROWTH and _worth(heavy, light) > _LEAST_CHANCE
    return (light.slopes - heavy.slopes) * far


def _growth(heavy: Region, light: Region) -> FloatArray:
    """About how many times larger the square of each slope is in the lighter region."""
    return 1 + light.slopes**2 / (heavy.sigma2 + heavy.slopes**2)


def _by_global_scale(surface: "_Surface") -> tuple[list[Region], list[tuple[Region, Region]]]:
    """Given the global scale, the ridge and the lasso have one mode. The ridge's modes in that scale lead to all."""
    if surface.prior.family == RIDGE:
        found = [surface.approximate(np.array([scale]))[0] for scale in surface.ridge_modes()]
    else:
        slopes = surface.joint_columns().slopes
        starts = [np.append(scale, 0 * slopes) for scale in surface.ridge_modes()[1:]]
        found = [surface.climb(z) for z in (surface.start_at(0 * slopes), surface.start_at(slopes), *starts)]
    regions: list[Region] = []
    for region in found:
        if all(_apart(region, other) for other in regions):
            regions.append(region)
    return regions, list(combinations(regions, 2))


def _by_groups(surface: "_Surface") -> tuple[list[Region], list[tuple[Region, Region]]]:
    """The horseshoe lets each group of columns in or out on its own. From least squares, each is tried out in turn."""
    joint = surface.joint_columns()
    grouped = np.isin(np.arange(len(joint.slopes)), [column for group in joint.groups for column in group])

    def region_of(slopes: FloatArray) -> Region:
        return surface.climb(surface.start_at(slopes), held=grouped & (slopes != 0))

    slopes, pairs = joint.slopes, []
    full = best = region_of(slopes)
    for group in joint.groups:
        others = slopes.copy()
        others[group] = 0.0 if slopes[group].all() else joint.slopes[group]
        pairs.append((best, other := region_of(others)))
        if other.log_mass > best.log_mass:
            best, slopes = other, others
    # Columns that are too weak alone can be strong together, since they share the cost of a large tau.
    regions = [full, *(other for _, other in pairs), empty := region_of(0 * slopes)]
    for end in full, empty:
        if all(_apart(end, other) for _, other in pairs):
            pairs.append((best, end))
    return regions, pairs


def _by_mass(regions: Any) -> list[Region]:
    return sorted(regions, key=lambda region: -region.log_mass)


def _apart(first: Region, second: Region) -> bool:
    distances = np.abs(first.centre - second.centre) / np.maximum(first.spread, second.spread)
    return bool(distances.max() > _LEAST_DISTANCE)


class _Surface:
    """The log posterior of z, with sigma2 at its mode."""

    def __init__(self, regression: ShrunkRegression, prior: ScalePrior) -> None:
        self._regression, self._model, self.prior = regression, regression.model, prior
        self._tilt = _TILT * (prior.family == LASSO)

    def joint_columns(self) -> JointColumns:
        regression = self._regression
        return joint_columns(regression.x, regression.y, self._model.residual_sum, regression.observations)

    def start_at(self, slopes: FloatArray) -> FloatArray:
        """The z that suits some slopes, given in units of sigma."""
        if self.prior.family == LASSO:
            root = 1 + np.abs(slopes).mean()
            return np.log(np.append(root**2, 1 + np.abs(slopes) / root))
        scale = self.prior.tau_scale2 * (1 + np.count_nonzero(slopes)) ** 2
        return np.log(np.append(scale, 1 + slopes**2 / scale))

    def ridge_modes(self) -> FloatArray:
        """The modes of the log global scale if all of d equal it, with and without the tilt, in rising order."""
        left, singular, _ = self._regression.svd
        spreads = 1 + np.outer(np.exp(_LOG_SCALES), singular**2)
        squares = self._model.residual_sum + (1 / spreads) @ (left.T @ self._regression.y) ** 2
        plain = self._noise(squares)[0] - np.log(spreads).sum(axis=1) / 2
        plain += log_global_prior(self.prior, _LOG_SCALES)
        rising = np.diff([plain, plain + _TILT * np.logaddexp(0, _LOG_SCALES)]) > 0
        return _LOG_SCALES[1:-1][(rising[:, :-1] & ~rising[:, 1:]).any(axis=0)]

    def climb(self, z: FloatArray, held: Any = False) -> Region:
        """The region of the mode above z, by damped Newton steps that leave d as it is in the `held` columns."""
        region, height, step = self.approximate(z, held)
        for _ in range(_MOST_STEPS):
            if np.abs(step / region.spread).max() < 0.1:
                break
            trial = self.approximate(region.centre + step, held)
            region, height, step = trial if trial[1] > height else (region, height, step / 3)
        return region

    def approximate(self, z: FloatArray, held: Any = False) -> tuple[Region, float, FloatArray]:
        """The region about z, the tilted log density, and a Newton step that takes the data's d to be independent."""
        x, y, local = self._regression.x, self._regression.y, z[1:]
        roots = np.exp((z[0] + (local if local.size else 0)) / 2)
        r = triangle(np.vstack([(x * roots).T, np.eye(len(y))]))
        whitening = inverse_triangle(r).T
        loads, errors = whitening @ (x * roots), whitening @ y
        height, u = self._noise(self._model.residual_sum + errors @ errors)
        height += log_global_prior(self.prior, z[0]) + log_local_prior(self.prior, local).sum()
        height -= np.log(np.abs(np.diagonal(r))).sum()

        # The likelihood's first derivatives in log d, and about minus its second.
        fitted, seen = errors @ loads, column_norms(loads) ** 2
        gradient = (fitted**2 * math.exp(-u) - seen) / 2
        curvature = seen * np.maximum(seen, fitted**2 * math.exp(-u)) / 2
        global_gradient, global_curvature = _derivatives(lambda s: log_global_prior(self.prior, s), z[0])
        global_gradient += gradient.sum() + self._tilt
        if local.size:
            prior_gradient, prior_curvature = _derivatives(lambda e: log_local_prior(self.prior, e), local)
            gradient, precision = gradient + prior_gradient, curvature + np.maximum(prior_curvature, 0.1)
            pull = np.where(held, 1.0, curvature / precision)
            global_gradient -= pull @ gradient
            global_curvature += pull @ (precision - curvature)
        else:
            global_curvature += curvature.sum()
            gradient = precision = pull = local
        spread = np.append(max(global_curvature, 0.1), precision) ** -0.5
        first = np.clip(global_gradient * spread[0] ** 2, -2, 2)
        step = np.append(first, np.where(held, 0.0, np.clip(gradient / precision, -2, 2)) - pull * first)
        log_mass = height + np.log(spread).sum()
        region = Region(z, spread, np.append(0.0, pull), log_mass, roots * fitted, math.exp(u))
        return region, height + self._tilt * z[0], step

    def _noise(self, squares: Any) -> tuple[Any, Any]:
        """The log density's part in u = log(sigma2) at its highest, and that u, for a value of Q or an array."""
        noise, count = self._model.noise, self._regression.observations
        height = partial(log_noise_density, squares=squares, observations=count, noise=noise.terms)
        u = np.log((squares + 2 * noise.terms.scale) / max(count + 2 * noise.terms.shape, 1))
        for _ in range(0 if noise.is_conjugate else _MOST_STEPS):
            gradient, curvature = _derivatives(height, u)
            u = u + np.clip(gradient / np.maximum(curvature, 0.1), -2, 2)
        return height(u), u


def _derivatives(function: Any, at: Any, step: float = 0.01) -> tuple[Any, Any]:
    """The first, and minus the second, by central differences."""
    below, middle, above = function(at - step), function(at), function(at + step)
    return (above - below) / (2 * step), (2 * middle - above - below) / step**2
