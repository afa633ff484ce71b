"""Which sampler serves a model."""

from linbayes.core.errors import LinbayesError
from linbayes.core.request import Sampling
from linbayes.core.wording import listed
from linbayes.model.model import Model
from linbayes.samplers.protocol import Sampler
from linbayes.solvers.normal.exact import ExactPosterior, exact_posterior


def posterior_if_exact(model: Model) -> ExactPosterior | None:
    """The exact posterior, for the models that have one."""
    return None if model.errors or model.prior.shrinkage else exact_posterior(model)


def sampler_beside_exact(posterior: ExactPosterior, sampling: Sampling) -> Sampler | None:
    """The chain that the options ask for, or `None` where the exact answer is the one to give."""
    name, options = sampling.sampler, sampling.chain_options
    if name == "exact" and options:
        raise LinbayesError(
            f"The exact sampler makes independent draws, so it has no use for {listed(options)}. "
            "Leave that out, or choose the sampler gibbs or metropolis."
        )
    if name == "auto" and options:
        name = "gibbs" if posterior.model.noise.is_conjugate and not sampling.proposal else "metropolis"
    # The posterior of a perfect fit is one point, which no chain can improve on.
    if name in ("auto", "exact") or posterior.rule is None:
        return None
    if name == "gibbs":
        from linbayes.solvers.normal.gibbs import Gibbs

        return Gibbs(posterior, sampling)
    from linbayes.solvers.normal.metropolis import Metropolis

    return Metropolis(posterior, sampling)
