"""The posterior of one model, as against an average: its priors can be stated, drawn, scaled and checked."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2, Parameter, Parameters
from linbayes.core.priors import OTHERS
from linbayes.core.quantiles import QUANTILES
from linbayes.core.wording import listed
from linbayes.linalg.factor import column_norms, inverse_triangle, triangle
from linbayes.model.assignment import Assignment
from linbayes.model.decisions import Decisions
from linbayes.model.model import Model
from linbayes.model.noise import NoisePrior, log_noise_prior
from linbayes.model.rowwise import on_matrix
from linbayes.posterior.alias_findings import alias_finding
from linbayes.posterior.g_prior import g_prior_findings
from linbayes.posterior.marginals import CURVE_POINTS, Curve
from linbayes.posterior.prior_check import ADVICE, prior_findings
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior

# A prior is shown whole if that leaves the posterior at least this share of the width.
_LEAST_SHARE = 0.08
_MOST_DECADES = 8
_IMPROPER = "Improper prior (any height)"


def sd_prior_density(prior: NoisePrior, low: float, high: float, peak: float) -> tuple[str, Curve]:
    """`prior_density` for the SD of group effects or of a smooth."""
    points = np.linspace(low, high, CURVE_POINTS)
    sd = points[points > 0]
    if prior.log_constant is None:
        return _IMPROPER, (sd, np.full(len(sd), 0.1 * peak))
    return "Prior", (sd, np.exp(log_noise_prior(2 * np.log(sd), prior.terms) + prior.log_constant) * 2 / sd)


class ModelPosterior(Posterior):
    exact: ClassVar[bool] = False
    """Whether it is known without chains."""

    def __init__(self, solver: str, problem: Problem, model: Model) -> None:
        super().__init__(solver, problem)
        self.model, self.aliases, self.explained_data = model, model.aliases, model.data
        others = *self.likelihood.parameters, *self.hyperparameters()
        self.parameters = Parameters.of(model.names, model.matrix_columns, *others)

    def hyperparameters(self) -> tuple[Parameter, ...]:
        return ()

    @property
    def withheld(self) -> dict[str, str]:
        withheld, model = super().withheld, self.model
        improper = {"coefficients": model.prior.flat.size, "noise": model.noise.log_constant is None}
        if "evidence" in withheld and not self.likelihood.needs_rows:
            parts = listed(part for part in improper if improper[part]) or "group SD"
            withheld["evidence"] = (
                "a smooth whose SD is held at its mode, and not integrated over. Compare by leave-one-out"
                if self.problem.held
                else f"an improper prior on the {parts}, whose arbitrary constant would decide them"
                if self.exact
                else "a sampled posterior, for which the marginal likelihood is not worked out"
            )
        return withheld

    def state(self) -> dict[str, Any]:
        return {"decisions": Decisions.of(self.model)}

    @cached_property
    def standard_quantiles(self) -> dict[str, FloatArray]:
        """Each parameter's, at `QUANTILES`."""
        return dict(zip(self.names, self.quantiles(np.array(QUANTILES)), strict=True))

    @property
    @abstractmethod
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        """The same under the default priors, where the data determines them. `None` if the priors change nothing."""

    def median(self, name: str) -> float:
        return float(self.standard_quantiles[name][QUANTILES.index(0.5)])

    def flat_loadings(self) -> FloatArray:
        model, flat = self.model, self.model.prior.flat
        basis = np.zeros((len(model.names), len(flat)))
        basis[flat] = inverse_triangle(triangle(model.r[:, flat]))
        return on_matrix(model, model.coordinates.to_original(basis))

    @property
    def prior_advice(self) -> str:
        """What follows the first finding that a prior is influential."""
        return ADVICE

    def remarks(self) -> Iterator[Finding]:
        if self.without_priors is not None:
            shrunk = [self.model.names[place] for place in self.model.prior.shrunk]
            basis = {self.model.names[place] for place in self.model.prior.penalised}
            ours = {name: row for name, row in self.standard_quantiles.items() if name not in basis}
            shown = Parameters(each for each in self.parameters if each.name in ours)
            yield from prior_findings(
                shown, ours, self.without_priors, shrunk, self.confounded, self.prior_advice
            )
        if not self.model.has_intercept and any(
            isinstance(a.prior, priors.G) for a in self.model.assignments
        ):
            medians = np.array(list(map(self.median, self.model.names)))[:, None]
            (squares,) = self.model.prior.conjugate.squares(self.model.coordinates.from_original(medians))
            share = squares / self.data.observations / (self.median(SIGMA2.name) or math.inf)
            yield from g_prior_findings(self.design, min(float(share), 1.0))
        yield from (alias_finding(alias, self.design, self.model) for alias in self.aliases)

    def checks(self) -> list[str]:
        return super().checks() + ["a prior that moves the result"] * self.model.has_priors

    def facts(self) -> list[tuple[str, str]]:
        if (evidence := self.log_marginal_likelihood) is not None:
            return [("Fit", f"log marginal likelihood {evidence:,.3f}")]
        improper = self.exact and not self.problem.held
        return [("Fit", "no marginal likelihood, since a prior is improper")] * improper

    def details(self) -> dict[str, Any]:
        return {"r_squared": self.model.r_squared}

    def priors_in_words(self) -> list[tuple[str, str]]:
        model, noise = self.model, self.model.noise.declared
        others = "coefficients" if len(model.assignments) == 1 else "other coefficients"
        words = [
            (others if a.target == OTHERS else a.target, self.prior_in_words(a)) for a in model.assignments
        ]
        if self.request.noise_prior is None and isinstance(noise, priors.Exponential):
            mean = "the SD of the response" + " at weight 1" * bool(self.request.weights)
            words.append(("sigma", f"exponential(rate={noise.rate:.4g}), whose mean is {mean}"))
        else:
            words.append((model.noise.parameter, str(noise)))
        for smooth in model.smooths:
            given = smooth.prior.declared
            if isinstance(given, priors.HalfT):
                given = replace(given, scale=float(f"{given.scale:.4g}"))
            words.append((smooth.sd_name, str(given)))
        return words + self.likelihood.priors_in_words()

    def prior_in_words(self, assignment: Assignment) -> str:
        prior, count = assignment.prior, len(assignment.columns)
        if assignment.weak:
            return assignment.weak.in_words(assignment.columns, self.model.has_intercept)
        if isinstance(prior, priors.G):
            return str(priors.G(prior.g or self.data.observations))
        if isinstance(prior, priors.Gaussian) and any(
            np.size(value) > 64 for value in prior.settings().values()
        ):
            return f"{prior.name}, with the given mean and {prior.spread} for {count:,} coefficients"
        return str(prior)

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        model, points = self.model, np.linspace(low, high, CURVE_POINTS)
        if name == SIGMA2.name:
            u = np.log(points[points > 0])
            height = log_noise_prior(u, model.noise.terms) - u
            if model.noise.log_constant is None:
                return _IMPROPER, (np.exp(u), 0.1 * peak * np.exp(height - np.median(height)))
            return "Prior", (np.exp(u), np.exp(height + model.noise.log_constant))
        if name not in model.names or model.names.index(name) in model.prior.penalised:
            return None

        # The coefficient on the original scale, as a combination of the working ones.
        row = model.coordinates.to_original(np.eye(len(model.names)))[model.names.index(name)]
        if row[model.prior.flat].any():
            return _IMPROPER, (points, np.full(CURVE_POINTS, 0.1 * peak))
        blocks = model.prior.conjugate, model.prior.independent
        mean = sum(row[block.columns] @ block.mean for block in blocks)
        by_sigma2, fixed = (np.sum((row[block.columns] @ block.spread) ** 2) for block in blocks)
        sd = np.sqrt(fixed + by_sigma2 * self.median(SIGMA2.name))
        wide = min(low, mean - 3 * sd), max(high, mean + 3 * sd)
        if high - low > _LEAST_SHARE * (wide[1] - wide[0]):
            points = np.union1d(np.linspace(*wide, CURVE_POINTS), mean + sd * np.linspace(-3, 3, 61))
        label = "Prior, at the median sigma2" if by_sigma2 else "Prior"
        return label, (points, np.exp(-0.5 * ((points - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi)))

    @property
    def unscalable(self) -> dict[str, str]:
        prior, noise = self.model.prior, self.model.noise
        reasons = {}
        if not (prior.conjugate.columns.size or prior.declared.columns.size):
            learned = "its shrinkage is learned from the data"
            reasons["coefficients"] = learned if prior.shrunk.size else "the coefficients' prior is flat"
        if noise.log_constant is None:
            reasons["noise"] = f"the noise prior {noise.declared} has no scale"
        return reasons

    def default_scales(self, part: str) -> FloatArray:
        """Whole decades, from where the prior overrules the data to where it no longer matters."""
        prior, low, high = self.model.prior, -2, 2
        sigma, lengths = math.sqrt(self.median(SIGMA2.name)), column_norms(self.model.r)
        # How far one prior SD of each coefficient moves the fitted values.
        blocks = (prior.conjugate, sigma), (prior.declared, 1.0)
        reach = np.concatenate([unit * column_norms(b.spread.T) * lengths[b.columns] for b, unit in blocks])
        if part == "coefficients" and (reach := reach[reach > 0]).size:
            low = min(low, math.floor(math.log10(0.3 * sigma / np.median(reach))))
            high = max(high, math.ceil(math.log10(3 * (lengths[-1] + sigma) / np.median(reach))))
        steps = 6 if self.exact else 2
        return 10.0 ** (
            np.arange(max(low, -_MOST_DECADES) * steps, min(high, _MOST_DECADES) * steps + 1) / steps
        )
