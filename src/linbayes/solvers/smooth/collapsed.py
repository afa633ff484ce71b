"""The density of the smooths' SDs and sigma2 under normal errors, with the coefficients integrated out.

A smooth is a variance component whose effects are few and are kept among the coefficients (Wood 2017, section 5.8).
So the rows stay as they are, and the SDs scale the rows of the prior.
"""

import math
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.model.model import Model
from linbayes.solvers.groups.collapsed import Collapsed
from linbayes.solvers.groups.component import SDAxis

# Logs of sd² / sigma2 times the sum of the squares of a smooth's columns: from no curve at all to no penalty.
_LADDER = np.arange(-4.0, 40.0)


class SmoothSDs:
    """A `Covariance` that leaves the rows alone. h has shape (point, smooth)."""

    def __init__(self, model: Model) -> None:
        self.model, r, flat = model, model.r, model.prior.flat
        sizes = [
            np.sum(((r[:, :-1] * model.coordinates.scale)[:, each.columns]) ** 2) for each in model.smooths
        ]
        self._ratios = _LADDER[:, None] - np.log(np.where(sizes, sizes, 1.0))
        least = math.log(model.residual_sum / model.data.observations or model.data.response_sd**2)
        self.axes = [
            SDAxis(each.prior, low + least) for each, low in zip(model.smooths, self._ratios[3], strict=True)
        ]
        orders = (np.append(flat, each.columns) for each in model.smooths)
        ranks = [
            len(reduce_to_echelon(r[:, order], model.rounding[order]).pivots) - len(flat) for order in orders
        ]
        self.tails = [axis.prior.tail_index + rank / 2 for axis, rank in zip(self.axes, ranks, strict=True)]
        self.tail = min(self.tails)

    def whitening(self, h: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.eye(len(self.model.r)), np.zeros(len(h))

    def log_prior(self, h: FloatArray) -> FloatArray:
        return np.sum([axis.log_prior(own) for axis, own in zip(self.axes, h.T, strict=True)], axis=0)

    def log_size(self, h: FloatArray) -> FloatArray:
        return self.axes[0].log_size(h)

    def values(self, h: FloatArray) -> FloatArray:
        return np.array([axis.values(own) for axis, own in zip(self.axes, h.T, strict=True)])

    def paths(self) -> list[FloatArray]:
        """A ladder of penalties, each with the sigma2 that fits it, and that which fits if the priors are obeyed."""
        model, block, paths = self.model, self.model.prior.declared, []
        count, penalised = len(model.names), model.prior.penalised
        rows = np.zeros((len(_LADDER), len(model.r) + count + 1, count + 1))
        rows[:, : len(model.r)] = model.r
        for each, ratios in zip(model.smooths, self._ratios.T, strict=True):
            roots = np.exp(-ratios / 2)[:, None] / model.coordinates.scale[each.columns]
            rows[:, len(model.r) + each.columns, each.columns] = roots
        obeyed = np.dstack(
            [
                rows[..., np.append(model.prior.flat, penalised)],
                rows[..., -1] - rows[..., block.columns] @ block.mean,
            ]
        )
        for fit in [rows, obeyed][: 1 + bool(block.columns.size)]:
            squares = np.linalg.qr(fit, mode="r")[:, -1, -1] ** 2 + 2 * model.noise.terms.scale  # type: ignore[call-overload]
            u = np.log(squares / model.data.observations)
            h = [axis.h(ratios + u) for axis, ratios in zip(self.axes, self._ratios.T, strict=True)]
            paths.append(np.array([*h, u]))
        return paths


@dataclass(frozen=True)
class Penalised(Collapsed):
    """Points hold an h for each smooth, and then u."""

    covariance: SmoothSDs

    def h(self, points: FloatArray) -> FloatArray:
        return points[:-1].T

    def u(self, points: FloatArray) -> FloatArray:
        return points[-1]

    def prior_widths(self, h: FloatArray, u: FloatArray) -> FloatArray:
        widths = super().prior_widths(h, u)
        for each, sds in zip(self.model.smooths, self.covariance.values(h), strict=True):
            widths[:, np.isin(self.prior.columns, each.columns)] = sds[:, None] / each.sd
        return widths

    def effective_df(self, points: FloatArray, roots: FloatArray) -> FloatArray:
        """Of shape (smooth, point): a coefficient counts for the share of its prior variance that is gone."""
        variances = np.square(roots).sum(axis=2) / self.model.coordinates.scale**2
        each = zip(self.model.smooths, self.covariance.values(self.h(points)), strict=True)
        return np.array(
            [s.has_line + (1 - variances[:, s.columns] / sds[:, None] ** 2).sum(axis=1) for s, sds in each]
        )
