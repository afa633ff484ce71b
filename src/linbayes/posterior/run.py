"""How a posterior was computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from linbayes.core.wording import counted, listed
from linbayes.samplers.protocol import ChainReport, Chains


@dataclass(frozen=True)
class Run:
    """The numbers are `None` where no chain ran."""

    sampler: str
    lines: Sequence[str]
    """For the summary."""
    methods: str
    """For a paper."""
    chains: int | None = None
    iterations: int | None = None
    burn_in: int | None = None
    thin: int | None = None
    acceptance: Mapping[str, float] | None = None
    reports: tuple[ChainReport, ...] = ()
    """One for each chain, if the posterior's draws are those of chains."""

    @classmethod
    def of(cls, chains: Chains, seed: int, method: str) -> "Run":
        """`method` is such as "a Gibbs sampler"."""
        count, thin = counted(len(chains.reports), "chain"), chains.thin
        length = f"{counted(chains.iterations, 'iteration')} after a burn-in of {chains.burn_in:,}"
        lines = [f"{chains.sampler}, {count} of {length}{f', thinned by {thin:,}' * (thin > 1)}; seed {seed}"]
        if rates := listed(f"{rate:.2f} for {block}" for block, rate in chains.acceptance.items()):
            loops = max((loop.loop for report in chains.reports for loop in report.tuning), default=0)
            lines.append(f"acceptance {rates}" + f", after {counted(loops, 'tuning loop')}" * bool(loops))
        methods = (
            f"We ran {count} of {method} for {length}{f', keeping one draw in {thin:,}' * (thin > 1)}, and judged "
            "convergence by rank-normalised split R-hat and effective sample size (Vehtari and others, 2021)."
        )
        numbers = len(chains.reports), chains.iterations, chains.burn_in, thin, chains.acceptance
        return cls(chains.sampler, lines, methods, *numbers, chains.reports)
