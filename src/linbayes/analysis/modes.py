"""What to say of a posterior whose sampler knows of several modes."""

from collections.abc import Iterator

import numpy as np

from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed, printable
from linbayes.diagnostics.verdict import Failure
from linbayes.samplers.protocol import Chains

_MATERIAL_SHARE = 0.02
# Laplace's share of a mode is rough, so a run has missed one only if it spent this much less of its time there.
_MISSED_RATIO = 20


def missed_modes(chains: Chains) -> Iterator[Failure]:
    """A failure that R-hat cannot see: all the chains have kept away from a mode that matters."""
    if modes := chains.reports[0].modes:
        shares = np.array([mode.share for mode in modes])
        if ((shares >= _MATERIAL_SHARE) & (_spent(chains) < shares / _MISSED_RATIO)).any():
            yield Failure(chains.names[_telling_place(chains)], "modes", "a mode was missed")


def modes_as_cause(chains: Chains) -> str | None:
    """The reason for a failure, if chains differ in their modes or have missed one."""
    spent = np.array([[mode.spent for mode in report.modes] for report in chains.reports])
    if not spent.size or (np.ptp(spent, axis=0).max() < 0.2 and not any(missed_modes(chains))):
        return None
    advice = "Set more iterations" if chains.acceptance else "Use the sampler auto, which jumps between them"
    return (
        f"The posterior has separate modes, {_places(chains)}, and a chain seldom crosses between them. The usual "
        f"cause is outliers at high leverage, which the model can either follow or distrust. {advice}."
    )


def mode_findings(chains: Chains | None) -> Iterator[Finding]:
    """A warning that the mean may lie between modes, where the posterior does not."""
    if chains and not modes_as_cause(chains) and np.sum((spent := _spent(chains)) >= _MATERIAL_SHARE) > 1:
        yield Finding(
            "several_modes",
            f"The posterior has more than one mode, {_places(chains)}, with "
            f"{listed(f'{share:.0%}' for share in spent[_material(chains)])} of the draws. The data allows "
            "different accounts of which rows are outliers, or conflicts with the prior. A mean may fall "
            "between the modes: look at the density plot and at the rows of low weight.",
            chains.names[_telling_place(chains)],
        )


def _spent(chains: Chains) -> np.ndarray:
    return np.mean([[mode.spent for mode in report.modes] for report in chains.reports], axis=0)


def _material(chains: Chains) -> np.ndarray:
    """The two heaviest modes, and any others that matter."""
    sizes = np.maximum([mode.share for mode in chains.reports[0].modes], _spent(chains))
    return np.flatnonzero(sizes >= min(_MATERIAL_SHARE, np.sort(sizes)[-2]))


def _centres(chains: Chains) -> np.ndarray:
    return np.array([mode.parameters for mode in chains.reports[0].modes])[_material(chains)]


def _telling_place(chains: Chains) -> int:
    """The coefficient whose modes are furthest apart, against how far it moves from one draw to the next."""
    count = max(chains.names.index("sigma2"), 1)
    moves = np.abs(np.diff(chains.draws[:count], append=chains.draws[:count, :, :1]))
    return int(
        np.argmax(np.ptp(_centres(chains), axis=0)[:count] / (np.quantile(moves, 0.25, (1, 2)) + 1e-300))
    )


def _places(chains: Chains) -> str:
    place = _telling_place(chains)
    return f"near {printable(chains.names[place])} = {listed(map(figure, _centres(chains)[:, place]))}"
