"""All that a summary table needs from chains."""

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.marginals import DrawMarginals, describe_draws
from linbayes.diagnostics.mixing import Mixing, measure_mixing


def summarize_chains(
    draws: FloatArray, probabilities: FloatArray, level: float
) -> tuple[DrawMarginals, Mixing]:
    """From draws of shape (parameter, chain, draw)."""
    return describe_draws(draws, probabilities, level), measure_mixing(draws)
