"""Choosing and running the sampler for a multilevel model, and finding the effects that go with its draws."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.threads import single_threaded_blas
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.driver import DEFAULT_CHAINS, run_chains
from linbayes.samplers.protocol import Chains, Sampler
from linbayes.solvers.groups.chains.collapsed import Collapsed, seconds_per_value
from linbayes.solvers.groups.chains.effects import ChainEffects
from linbayes.solvers.groups.chains.kept import Keeper, Kept, draws_to_keep, gathered, is_large, spaced
from linbayes.solvers.groups.chains.layout import Layout, Rows
from linbayes.solvers.groups.chains.metropolis import CollapsedMetropolis
from linbayes.solvers.groups.effects import Effects
from linbayes.solvers.groups.model import GroupModel

if TYPE_CHECKING:
    from linbayes.solvers.groups.chains.gibbs import CollapsedGibbs

__all__ = ["Kept", "effects_given", "run_gibbs", "run_group_chains"]

# Beyond these, Gibbs is the quicker. A fitted proposal also fails in many dimensions.
_MOST_CROSSED_SECONDS, _MOST_COORDINATES, _LEAST_EFFICIENCY = 2e-4, 9, 0.4
_CONFLICT = 2.0


def run_group_chains(model: GroupModel, sampling: Sampling, access: RowAccess) -> tuple[Chains, Kept | None]:
    """Metropolis where a pilot finds that it suits, and otherwise Gibbs. Effects are kept if the rows were needed."""
    if sampling.sampler == "exact":
        raise LinbayesError(
            "Only one group SD with normal errors has an exact posterior. Use the sampler auto."
        )
    if sampling.proposal == "identity":
        raise LinbayesError("With groups, Metropolis fits its own proposal, so it has no identity proposal.")
    with single_threaded_blas():
        layout, weighted = Layout(model), model.fixed.likelihood.has_weights
        summed, given = bool(model.nesting) and not weighted, layout.given_starts(sampling)
        rows = layout.summed_rows() if summed else layout.read_rows(access, with_counts=weighted)
        most = draws_to_keep([level for level in layout.levels if not is_large(level)])
        if metropolis := _metropolis(layout, rows, given[0], sampling):
            chains = run_chains(metropolis, sampling, access.progress)
            return chains, None if summed else _kept_afterwards(
                metropolis.collapsed, chains, most, sampling.seed
            )
        return run_gibbs(layout, rows, sampling, access, summed)


def run_gibbs(
    layout: Layout,
    rows: Rows,
    sampling: Sampling,
    access: RowAccess,
    summed: bool = False,
    adapt: "Callable[[CollapsedGibbs], Sampler] | None" = None,
) -> tuple[Chains, Kept | None]:
    """Effects are kept unless the rows are `summed`. `adapt` may add steps to the sampler."""
    from linbayes.solvers.groups.chains.gibbs import CollapsedGibbs

    usual, obedient = layout.residual_sds
    if obedient > _CONFLICT * usual and not sampling.chains:
        # Gibbs cannot move between the modes of a conflict with the prior, so each region needs a chain.
        sampling = sampling.but(chains=max(DEFAULT_CHAINS, 2 + len(layout.levels)))
    most, given = draws_to_keep([e for e in layout.levels if not is_large(e)]), layout.given_starts(sampling)
    count = sampling.chains or (1 if sampling.iterations else DEFAULT_CHAINS)
    planned = sampling.iterations // (sampling.thin or 1) if sampling.iterations else Sampler.first_draws
    rate = 0.0 if summed else most / (count * planned)
    gibbs = CollapsedGibbs(
        layout, rows, given, lambda: Keeper(layout, rate, 2 * most // count + 1), access.progress
    )
    chains = run_chains(adapt(gibbs) if adapt else gibbs, sampling, access.progress)
    return chains, None if summed else gathered(gibbs.keepers, chains, most)


def effects_given(model: GroupModel, draws: FloatArray, kept: Kept | None, most: int, seed: int) -> Effects:
    """The effects at up to `most` evenly spaced `draws`, which have shape (parameter, draw). It needs no rows."""
    layout = Layout(model)
    if kept is None:
        outer = layout.nest[1:]
        places = spaced(draws.shape[1], min(most, draws_to_keep(outer)) if outer else most)
        each = _drawn(Collapsed(layout, layout.summed_rows()), draws[:, places], seed) if outer else ()
        parts = [[effects[level.name] for level in outer] for effects in each]
        kept = Kept(
            places, {level.name: np.dstack(part) for level, *part in zip(outer, *parts, strict=True)}, {}
        )
    elif most < len(kept.places):
        chosen = spaced(len(kept.places), most)
        kept = replace(
            kept, places=kept.places[chosen], draws={name: v[..., chosen] for name, v in kept.draws.items()}
        )
    return ChainEffects(layout, draws, kept, seed)


def _metropolis(
    layout: Layout, rows: Rows, given: FloatArray, sampling: Sampling
) -> CollapsedMetropolis | None:
    model, asked = layout.model, sampling.sampler == "metropolis" or sampling.proposal
    possible = not model.fixed.likelihood.has_weights and len(model.hyperparameters) < _MOST_COORDINATES
    if (
        sampling.sampler != "gibbs"
        and possible
        and (model.nesting or seconds_per_value(layout) < _MOST_CROSSED_SECONDS)
    ):
        sampler = CollapsedMetropolis(Collapsed(layout, rows), layout.regions(rows), given)
        if sampler.efficiency > _LEAST_EFFICIENCY / (10 if asked else 1):
            return sampler
    if asked:
        raise LinbayesError(
            "With groups, Metropolis needs normal errors, few SDs and correlations, and groupings that are nested or "
            "small. Use the sampler auto or gibbs, with no proposal."
        )
    return None


def _kept_afterwards(collapsed: Collapsed, chains: Chains, most: int, seed: int | None) -> Kept:
    draws, keeper = chains.draws.reshape(len(chains.names), -1), Keeper(collapsed.layout, 1.0, most)
    places = spaced(draws.shape[1], most)
    chosen = draws[:, places]
    keeper.keep(places, chosen, [keeper.reduced(effects) for effects in _drawn(collapsed, chosen, seed)])
    return gathered([keeper], chains, most)


def _drawn(collapsed: Collapsed, draws: FloatArray, seed: int | None) -> Iterator[dict[str, FloatArray]]:
    """For each of the draws in turn, one of the effects: by grouping, with shape (effect, group)."""
    rng, batch = np.random.default_rng([seed or 0, 2]), collapsed.batch
    for start in range(0, draws.shape[1], batch):
        part = draws[:, start : start + batch]
        effects = collapsed.effects(*collapsed.layout.states(part), rng)
        yield from ({name: values[:, i] for name, values in effects.items()} for i in range(part.shape[1]))
