"""What the reports of a run say of the posterior's modes: which were missed, and where they lie."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed, printable
from linbayes.diagnostics.verdict import Failure
from linbayes.samplers.protocol import Chains, ModeVisits

MATERIAL_SHARE = 0.02
_MATERIAL_VARIANCE_SHARE = 0.1
# An SD that rests on fewer draws from a light mode than this is a matter of luck.
FEWEST_DRAWS_A_MODE = 10
# Laplace's share of a mode is rough, so a run has missed one only if it spent this much less of its time there.
_MISSED_RATIO = 20
# Chains whose shares of time at a mode differ by this much disagree on it.
_DISAGREEMENT = 0.2


@dataclass(frozen=True)
class KnownModes:
    """What a sampler knows of modes that cover the posterior between them. Arrays lead with the mode."""

    shares: FloatArray
    parameters: FloatArray
    variances: FloatArray
    """Within each mode, of the first so many parameters."""

    def is_material(self, place: int) -> bool:
        """Whether a run that left out this mode would give a visibly wrong summary."""
        return _is_material(self.shares[place], self.variance_shares[place])

    def visits(self, draws: IntArray, partition: int = 0) -> tuple[ModeVisits, ...]:
        """The modes for a chain's report, from its number of draws at each. A single mode is not reported."""
        if len(self.shares) == 1:
            return ()
        table = np.column_stack([self.shares, draws / max(draws.sum(), 1), self.variance_shares])
        rows = zip(self.parameters.tolist(), table.tolist(), strict=True)
        return tuple(ModeVisits(tuple(x), share, spent, part, partition) for x, (share, spent, part) in rows)

    @cached_property
    def variance_shares(self) -> FloatArray:
        """Each mode's `ModeVisits.variance_share`."""
        centres = self.parameters[:, : self.variances.shape[-1]]
        parts = self.shares[:, None] * ((centres - self.shares @ centres) ** 2 + self.variances)
        return np.max(parts / np.maximum(parts.sum(axis=0), 1e-300), axis=1, initial=0.0)


@dataclass(frozen=True)
class ModeSplit:
    """A run's visits to modes that cover the posterior between them. `modes` is as the first chain reports them."""

    chains: Chains
    modes: list[ModeVisits]
    spent_by_chain: FloatArray
    """With shape (chain, mode)."""

    @property
    def spent(self) -> FloatArray:
        """The share of the whole run at each mode."""
        return self.spent_by_chain.mean(axis=0)

    @property
    def missed(self) -> list[ModeVisits]:
        """The modes that matter, from which the chains have all but kept away."""
        draws = self.chains.draws[0].size
        # A longer run claims more digits: this is three Monte Carlo SEs of a variance, for independent draws.
        visible = min(_MATERIAL_VARIANCE_SHARE, 3 * math.sqrt(2 / draws))
        return [
            mode
            for mode, spent in zip(self.modes, self.spent, strict=True)
            if (mode.share >= MATERIAL_SHARE and spent < mode.share / _MISSED_RATIO)
            or (
                mode.variance_share >= visible
                and spent < max(mode.share / _MISSED_RATIO, FEWEST_DRAWS_A_MODE / draws)
            )
        ]

    @property
    def shown(self) -> list[int]:
        """The places of the two heaviest modes, and of any others that matter."""
        sizes = np.maximum([mode.share for mode in self.modes], self.spent)
        second = np.sort(sizes)[-2]
        return [
            place
            for place, (mode, size) in enumerate(zip(self.modes, sizes, strict=True))
            if size >= second or _is_material(size, mode.variance_share) or mode in self.missed
        ]

    def describe(self) -> tuple[str, str]:
        """The coefficient that best tells the modes apart, and words such as "near x = 0.2 and 30"."""
        names = self.chains.names
        centres = np.array([self.modes[place].parameters for place in self.shown])
        draws = self.chains.draws[: max(names.index("sigma2"), 1)]
        steps = [np.quantile(np.abs(np.diff(each, append=each[:, :1])), 0.25) + 1e-300 for each in draws]
        place = int(np.argmax(np.ptp(centres, axis=0)[: len(steps)] / steps))
        return names[place], f"near {printable(names[place])} = {listed(map(figure, centres[:, place]))}"


def _is_material(share: float, variance_share: float) -> bool:
    return bool(share >= MATERIAL_SHARE or variance_share >= _MATERIAL_VARIANCE_SHARE)


def lightest_share(chains: Chains, least: float) -> float:
    """The share of the lightest mode that matters, among those with at least that much. 1 if there is none."""
    shares = [mode.share for mode in chains.reports[0].modes if _is_material(mode.share, mode.variance_share)]
    return min((share for share in shares if share >= least), default=1.0)


def partitions(chains: Chains) -> Iterator[ModeSplit]:
    """The partitions that the sampler reported: none, if it knows of only one mode."""
    modes = chains.reports[0].modes
    spent = np.array([[mode.spent for mode in report.modes] for report in chains.reports])
    numbers = np.array([mode.partition for mode in modes])
    for number in np.unique(numbers):
        members = [mode for mode in modes if mode.partition == number]
        yield ModeSplit(chains, members, spent[:, numbers == number])


def missed_modes(chains: Chains) -> Iterator[Failure]:
    """The failure that R-hat cannot see, if any mode that matters was missed."""
    if partition := next((each for each in partitions(chains) if each.missed), None):
        yield Failure(partition.describe()[0], "modes", "a mode was missed")


def modes_as_cause(chains: Chains) -> str | None:
    """The reason for a failure, if chains differ in their modes or have missed one."""
    for partition in partitions(chains):
        heaviest = max((mode.share for mode in partition.missed), default=0.0)
        disagree = np.ptp(partition.spent_by_chain, axis=0).max() >= _DISAGREEMENT
        if 0 < heaviest < MATERIAL_SHARE and not disagree:
            return (
                f"The posterior has separate modes, {partition.describe()[1]}. One holds only about "
                f"{heaviest:.1g} of the probability, but is so far out that it adds visibly to the variance, and "
                "the run has too few draws there to give the SD. Medians and intervals hardly depend on it. Set more "
                "iterations, or rule that mode out with a prior."
            )
        if heaviest or disagree:
            jump = "Use the sampler auto, which jumps between them"
            advice = "Set more iterations" if chains.acceptance else jump
            return (
                f"The posterior has separate modes, {partition.describe()[1]}, and a chain seldom crosses between "
                "them. The usual cause is outliers at high leverage, which the model can either follow or "
                f"distrust. {advice}."
            )
    return None


def mode_findings(chains: Chains) -> Iterator[Finding]:
    """A warning that the mean may lie between modes, where the posterior does not."""
    if not chains or modes_as_cause(chains):
        return
    if split := [each for each in partitions(chains) if (each.spent >= MATERIAL_SHARE).sum() > 1]:
        (name, places), shares = split[0].describe(), split[0].spent[split[0].shown]
        others = sorted({printable(each.describe()[0]) for each in split[1:20]} - {printable(name)})
        more = f"There are more in {listed(others, most=5)}. " if others else ""
        yield Finding(
            "several_modes",
            f"The posterior has more than one mode, {places}, with "
            f"{listed(f'{share:.0%}' for share in shares)} of the draws. {more}The data allows "
            "different accounts of which rows are outliers, or conflicts with the prior. A mean may fall "
            "between the modes: look at the density plot and at the rows of low weight.",
            name,
        )
