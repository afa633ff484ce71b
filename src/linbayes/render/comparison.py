"""Leave-one-out and comparisons as blocks."""

import math
import textwrap

from linbayes.core.wording import counted
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.results.comparison import Comparison
from linbayes.results.loo import LeftOut

_LONGEST_OPTIONS = 300


def loo_blocks(record: LeftOut) -> list[Block]:
    """The criteria, and then the most influential rows."""
    each, how = record.criteria, "exact"
    if record.draws:
        k, good = numbers.decimals(record.largest_k, 2), record.largest_good_k
        how = f"Pareto-smoothed from {record.draws:,} draws; the largest k is {k} (up to {good:.2g} is good)"
    facts = [("Model", record.formula), ("Left out", f"each of {_rows(record.observations)} in turn; {how}")]
    rows = [
        ["Leave-one-out", *_tenths(each.elpd_loo, each.se, each.p_loo, each.looic)],
        ["WAIC", *_tenths(each.elpd_waic, each.se_waic, each.p_waic, each.waic)],
        ["DIC", *_tenths(-each.dic / 2, math.nan, each.p_dic, each.dic)],
    ]
    note = "elpd is the log density expected for new rows: higher is better. p is the effective number of parameters."
    criteria = Grid(["", "elpd", "SE", "p", "-2 elpd"], rows, notes=[note])
    return [Facts(facts), criteria, influence_grid(record), *record.findings]


def influence_grid(record: LeftOut) -> Grid:
    """The most influential rows."""
    top = {name: values.tolist() for name, values in record.influential.items()}
    spread = float(abs(record.influential["observed"] - record.influential["fitted"]).max())
    columns = {
        "Row": [f"{row:,}" for row in top["row"]],
        "Observed": numbers.to_spread(top["observed"], spread),
        "Fitted": numbers.to_spread(top["fitted"], spread),
        "Residual": [numbers.decimals(value, 2) for value in top["residual"]],
        "Leverage": [numbers.significant(value, 2) for value in top["leverage"]],
        "Influence": [numbers.significant(value, 2) for value in top["influence"]],
    }
    if "pareto_k" in top:
        columns["Pareto k"] = [numbers.decimals(value, 2) for value in top["pareto_k"]]
    note = (
        "Residuals are standardized. Influence is how far the posterior moves without the row, as a "
        "Kullback-Leibler divergence: 0.5 is like a shift of one posterior SD."
    )
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), "The most influential rows", [note])


def comparison_blocks(record: Comparison) -> list[Block]:
    """The models by number, and then tables with the best first."""
    options = [textwrap.shorten(entry.options, _LONGEST_OPTIONS) for entry in record.entries]
    alike = len({entry.options for entry in record.entries}) == 1
    facts = [
        (f"Model {number}", entry.formula if alike or not own else f"{entry.formula}  with {own}")
        for number, (entry, own) in enumerate(zip(record.entries, options, strict=True), 1)
    ]
    if alike and options[0]:
        facts.append(("All with", options[0]))
    facts.append(("Data", f"the same {_rows(record.observations)}"))
    if record.units:
        facts.append(("Units", f"those of {record.units}: each figure includes its response's Jacobian"))
    ranked = sorted(enumerate(record.entries, 1), key=lambda pair: -pair[1].elpd_diff)
    headers = ["Model", "elpd_loo", "SE", "elpd_diff", "SE of diff", "p_loo", "WAIC", "DIC"]
    rows = []
    for number, entry in ranked:
        each = entry.criteria
        values = each.elpd_loo, each.se, entry.elpd_diff, entry.se_diff, each.p_loo, each.waic, each.dic
        rows.append([str(number), *_tenths(*values)])
    if any(entry.largest_k > -math.inf for entry in record.entries):
        headers.append("Largest k")
        for row, (_, entry) in zip(rows, ranked, strict=True):
            row.append(numbers.decimals(entry.largest_k, 2) if entry.largest_k > -math.inf else "exact")
    note = "Higher elpd_loo is better. A difference under 4, or under two of its SEs, is weak evidence."
    blocks: list[Block] = [Facts(facts), Grid(headers, rows, "Predicting each row from the others", [note])]
    if math.isfinite(record.entries[0].probability):
        rows = [
            [
                str(number),
                numbers.decimals(entry.log_marginal_likelihood, 2),
                _from_log(entry.log_bayes_factor),
                numbers.probability(entry.probability),
            ]
            for number, entry in sorted(ranked, key=lambda pair: -pair[1].log_bayes_factor)
        ]
        headers = ["Model", "Log marginal likelihood", "Bayes factor", "Probability"]
        note = "The models start out equally probable. A wider prior counts against a larger model."
        blocks.append(Grid(headers, rows, "Against the most probable model", [note]))
    return [*blocks, *record.findings]


def _rows(observations: float) -> str:
    return counted(round(observations), "row")


def _tenths(*values: float) -> list[str]:
    return [numbers.decimals(value, 1) for value in values]


def _from_log(value: float) -> str:
    """A Bayes factor can be far too small for a float."""
    if value > -20:
        return numbers.significant(math.exp(value))
    exponent, rest = divmod(value / math.log(10), 1)
    return f"{10**rest:.1f}e{exponent:.0f}"
