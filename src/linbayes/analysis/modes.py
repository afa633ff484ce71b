"""The finding for a posterior whose chains moved between several modes."""

from collections.abc import Iterator

from linbayes.core.findings import Finding
from linbayes.core.wording import listed, printable
from linbayes.samplers.modes import MATERIAL_SHARE, modes_as_cause, partitions
from linbayes.samplers.protocol import Chains


def mode_findings(chains: Chains | None) -> Iterator[Finding]:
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
