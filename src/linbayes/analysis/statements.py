"""The priors that a fit really used, in words."""

import numpy as np

from linbayes.core import priors
from linbayes.core.request import OTHERS
from linbayes.engine.result import Result
from linbayes.model.assignment import Assignment
from linbayes.model.model import Model
from linbayes.solvers.shrinkage.regression import hyperparameter, hyperprior_in_words, shrinkage_in_words


def prior_statements(result: Result) -> list[tuple[str, str]]:
    """Pairs of what a prior is on and the prior, with the numbers that the data set filled in."""
    model, statements = result.model, []
    for assignment in model.assignments:
        on = assignment.target
        if on == OTHERS:
            on = "coefficients" if len(model.assignments) == 1 else "other coefficients"
        statements.append((on, _in_words(assignment, model)))
    if model.prior.shrinkage:
        statements.append((hyperparameter(model), hyperprior_in_words(model)))
    noise = model.noise.declared
    if result.request.noise_prior is None and isinstance(noise, priors.Exponential):
        about_zero = any(each.weak and each.weak.about_zero for each in model.assignments)
        mean = f"the {'root mean square' if about_zero else 'SD'} of the response" + " at weight 1" * bool(
            result.request.weights
        )
        statements.append(("sigma", f"exponential(rate={noise.rate:.4g}), whose mean is {mean}"))
    else:
        statements.append((model.noise.parameter, str(noise)))
    if model.errors and model.errors.df is None:
        statements.append(
            ("nu", "gamma(shape={:g}, rate={:g}), above 1".format(*model.errors.shape_and_rate))
        )
    return statements


def _in_words(assignment: Assignment, model: Model) -> str:
    prior = assignment.prior
    if assignment.weak:
        return assignment.weak.in_words(assignment.columns, model.has_intercept)
    if isinstance(prior, priors.G):
        return str(priors.G(prior.g or model.data.observations))
    if isinstance(prior, priors.Shrinkage):
        return f"{prior}: {shrinkage_in_words(prior, model.has_intercept)}"
    if isinstance(prior, priors.Gaussian) and any(np.size(value) > 64 for value in prior.settings().values()):
        return f"{prior.name}, with the given mean and {prior.spread} for {len(assignment.columns):,} coefficients"
    return str(prior)
