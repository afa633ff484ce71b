"""Some of a fit's draws, for work that takes each of them to each row."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.engine.result import Result
from linbayes.model.rowwise import on_matrix
from linbayes.model.sample import Sample
from linbayes.solvers.shrinkage.left_out import IntegratedLeftOut, draws_to_integrate


def thinned(result: Result, most: int | None = None) -> Sample:
    """The draws of all chains in order, or `most` of them at even spacing."""
    total = result.draws[0].size
    return spaced(result, min(most or total, total))


def spaced(result: Result, count: int) -> Sample:
    """Draws at even spacing, which repeat if the fit has fewer than `count`."""
    return _sample(result, _spaced_draws(result, count))


def integrated(result: Result, most: int | None = None) -> IntegratedLeftOut | None:
    """Draws with the coefficients integrated out, if the fit shrinks so many that its rows need that."""
    if not (count := draws_to_integrate(result.model)):
        return None
    draws = _spaced_draws(result, min(count, most or count, result.draws[0].size))
    return IntegratedLeftOut.given(result.model, _sample(result, draws), draws[-1], generator(result))


def fresh(result: Result, count: int, rng: np.random.Generator) -> Sample:
    """New independent draws if the posterior is exact, and otherwise those of the chains."""
    return _sample(result, result.exact.draw(count, rng)) if result.exact else spaced(result, count)


def generator(result: Result, seed: int | None = None) -> np.random.Generator:
    """Random numbers that the fit's seed fixes unless another is given, and that no chain has used."""
    return np.random.default_rng([result.request.sampling.seed or 0 if seed is None else seed, 1])


def _spaced_draws(result: Result, count: int) -> FloatArray:
    draws = result.draws.reshape(len(result.names), -1)
    return draws[:, np.arange(count) * draws.shape[1] // count]


def _sample(result: Result, draws: FloatArray) -> Sample:
    model, count = result.model, len(result.model.names)
    nu = None
    if model.errors:
        df = model.errors.df
        nu = np.full(draws.shape[1], float(df)) if df else draws[result.names.index("nu", count)]
    return Sample(on_matrix(model, draws[:count]), draws[count], nu)
