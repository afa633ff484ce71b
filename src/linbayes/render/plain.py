"""What a posterior says, in a few plain sentences."""

from linbayes.core.wording import listed
from linbayes.render import numbers
from linbayes.results.summary import Summary
from linbayes.solvers.averaging.posterior import SelectionSummary

_STRONG = 0.95


def effects_in_words(summary: Summary) -> list[str]:
    """Which slopes have a clear sign, by whether their intervals leave out 0."""
    model = summary.result.model
    slopes = set(model.names[model.has_intercept :])
    rows = [row for row in summary.parameters if row.name in slopes]
    if not rows:
        return []
    groups = {
        "above 0": [row.name for row in rows if row.low > 0],
        "below 0": [row.name for row in rows if row.high < 0],
    }
    interval = f"The {numbers.percent(summary.level)} interval"
    sentences = [f"{interval} lies {side} for {listed(names)}." for side, names in groups.items() if names]
    if unclear := [row.name for row in rows if row.low <= 0 <= row.high]:
        sentences.append(f"{interval} includes 0 for {listed(unclear)}, so the sign there is uncertain.")
    return [" ".join([sentences[0], *(later.replace(interval, "It", 1) for later in sentences[1:])])]


def inclusion_in_words(summary: SelectionSummary) -> list[str]:
    """The terms that were not forced in, by how probably they belong in the model."""
    terms = sorted(
        (term for term in summary.terms if not term.forced), key=lambda t: -t.inclusion_probability
    )
    bands = {
        f"Very probably in the model (above {_STRONG:.0%})": (_STRONG, 2.0),
        "More likely in than out": (0.5, _STRONG),
        "More likely out than in": (-1.0, 0.5),
    }
    groups = {
        label: [t.name for t in terms if low < t.inclusion_probability <= high]
        for label, (low, high) in bands.items()
    }
    return (
        [" ".join(f"{label}: {listed(names)}." for label, names in groups.items() if names)] if terms else []
    )
