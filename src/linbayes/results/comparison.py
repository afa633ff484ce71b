"""Models side by side on the same rows: by how well they predict, and by their marginal likelihoods."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import is_
from typing import Any

import numpy as np
from scipy.special import softmax

from linbayes.core.columns import Columns, by_column, taken
from linbayes.core.dialect import as_typed
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.priors import OTHERS, G
from linbayes.core.records import as_json
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, listed, printable, quoted
from linbayes.design.design import Design, DesignRows
from linbayes.linalg.factor import triangle
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.request.keywords import options_in_words
from linbayes.results.output import Output
from linbayes.results.scores import Criteria, LooTotals, scorer_of, tenths
from linbayes.rows.small_parts import in_small_parts
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan

# Two responses are the same if they differ by less than this share of the largest.
_ROUNDING = 1e-10
_LONGEST_OPTIONS = 300
_SAME_ROWS = (
    "Models can be compared only on the same rows, in the same order. Leave out the rows that any of them "
    "lacks, or compare the formulas themselves, with data= or by `linbayes compare`, which does that."
)


@dataclass(frozen=True)
class Entry:
    """`elpd_diff` is from the model that predicts best, and `log_bayes_factor` from the most probable."""

    formula: str
    options: str
    """What else sets the model apart, such as "errors t; prior weak". Empty for the defaults."""
    criteria: Criteria
    elpd_diff: float
    se_diff: float
    log_marginal_likelihood: float
    log_bayes_factor: float
    probability: float
    largest_k: float

    def to_dict(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if isinstance(value, float)}
        values["largest_pareto_k"] = values.pop("largest_k")
        return {"formula": self.formula, "options": self.options} | self.criteria.totals() | as_json(values)


@dataclass(frozen=True, repr=False)
class Comparison(Output):
    """`comparison[0]` is the first model given, with `.elpd_diff`, `.se_diff`, `.probability` and `.criteria`."""

    entries: tuple[Entry, ...]
    observations: float
    units: str | None
    """The column that different responses were taken back to."""
    findings: tuple[Finding, ...]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, model: int) -> Entry:
        return self.entries[model]

    def to_dict(self) -> dict[str, Any]:
        return {
            "observations": round(self.observations),
            "units": self.units,
            "models": [entry.to_dict() for entry in self.entries],
            "findings": as_json(self.findings),
        }

    def columns(self) -> Mapping[str, Any]:
        return by_column([entry.to_dict() for entry in self.entries])

    def blocks(self) -> list[Block]:
        """The models by number, and then tables with the best first."""
        options = [textwrap.shorten(entry.options, _LONGEST_OPTIONS) for entry in self.entries]
        alike = len({entry.options for entry in self.entries}) == 1
        facts = [
            (f"Model {number}", entry.formula if alike or not own else f"{entry.formula}  with {own}")
            for number, (entry, own) in enumerate(zip(self.entries, options, strict=True), 1)
        ]
        if alike and options[0]:
            facts.append(("All with", options[0]))
        facts.append(("Data", f"the same {counted(round(self.observations), 'row')}"))
        if self.units:
            facts.append(("Units", f"those of {self.units}: each figure includes its response's Jacobian"))
        ranked = sorted(enumerate(self.entries, 1), key=lambda pair: -pair[1].elpd_diff)
        headers = ["Model", "elpd_loo", "SE", "elpd_diff", "SE of diff", "p_loo", "WAIC", "DIC"]
        rows = []
        for number, entry in ranked:
            each = entry.criteria
            values = each.elpd_loo, each.se, entry.elpd_diff, entry.se_diff, each.p_loo, each.waic, each.dic
            rows.append([str(number), *tenths(*values)])
        if any(entry.largest_k > -math.inf for entry in self.entries):
            headers.append("Largest k")
            for row, (_, entry) in zip(rows, ranked, strict=True):
                row.append(numbers.decimals(entry.largest_k, 2) if entry.largest_k > -math.inf else "exact")
        note = "Higher elpd_loo is better. A difference under 4, or under two of its SEs, is weak evidence."
        predicting = Grid(headers, rows, "Predicting each row from the others", [note])
        blocks: list[Block] = [Facts(facts), predicting]
        if math.isfinite(self.entries[0].probability):
            rows = [
                [
                    str(number),
                    numbers.decimals(entry.log_marginal_likelihood, 2),
                    from_log(entry.log_bayes_factor),
                    numbers.probability(entry.probability),
                ]
                for number, entry in sorted(ranked, key=lambda pair: -pair[1].log_bayes_factor)
            ]
            headers = ["Model", "Log marginal likelihood", "Bayes factor", "Probability"]
            note = "The models start out equally probable. A wider prior counts against a larger model."
            if math.isfinite(self.entries[0].log_marginal_likelihood):
                note += " Centring or recoding a variable can change these. To weigh terms, use anova."
            blocks.append(Grid(headers, rows, "Against the most probable model", [note]))
        return [*blocks, *self.findings]


@dataclass(frozen=True)
class _Contender:
    design: Design
    scorer: Scorer
    with_jacobian: bool

    def scores(self, batch: Batch, rows: DesignRows) -> Columns:
        scores, scale = self.scorer(rows), self.design.response_scale
        outcome, discrete = rows.response, scores.setdefault("discrete", np.zeros(len(rows.matrix)))
        if self.with_jacobian and scale.stages:
            outcome, scores["jacobian"] = scale.inverse(outcome), scale.log_jacobian(batch, rows.kept)
            scores["jacobian"] = np.where(discrete, 0.0, scores["jacobian"])
            if not (fine := np.isfinite(scores["jacobian"])).all():
                raise DataError(
                    f"{printable(self.design.response)} cannot be compared with another response: its slope is "
                    f"0 or undefined in {batch.origin.place(int(rows.numbers[fine.argmin()]) - 1)}."
                )
        counts = np.ones(len(outcome)) if rows.counts is None else rows.counts
        return scores | {"row": rows.numbers, "count": counts, "outcome": outcome}


def compare_posteriors(
    posteriors: Sequence[Posterior], sources: Sequence[RowSource], scan: Scan, shared: bool
) -> Comparison:
    """`shared` says that they were fitted together, from the same columns and rows, so one pass will do."""
    _require_comparable(posteriors)
    scales = [posterior.design.response_scale for posterior in posteriors]
    differ = len({scale.stages for scale in scales}) > 1
    contenders = [_Contender(posterior.design, scorer_of(posterior), differ) for posterior in posteriors]
    scan = in_small_parts(scan) if any(each.scorer.draws for each in contenders) else scan
    plain, sources = sources, [each.in_context(rows) for each, rows in zip(posteriors, sources, strict=True)]
    if shared and all(map(is_, plain, sources)):
        widest = max(range(len(posteriors)), key=lambda model: len(posteriors[model].design.columns))
        all_totals = sources[widest].map(partial(_of_batch, contenders, widest), scan)
    else:
        numbered_alike = len({posterior.problem.provenance.row_counts.read for posterior in posteriors}) == 1
        all_totals = _side_by_side(contenders, sources, scan, numbered_alike)
    totals = reduce(LooTotals.merge, all_totals)

    criteria = [totals.criteria(model, posterior) for model, posterior in enumerate(posteriors)]
    best = int(np.argmax([each.elpd_loo for each in criteria]))
    known = [posterior.log_marginal_likelihood for posterior in posteriors]
    evidence = np.array(known, dtype=float) + totals.sums[:, 2]
    relative = np.array(_factors_under_g(posteriors) or evidence)
    chances = softmax(relative) if np.isfinite(relative).all() else np.full(len(posteriors), math.nan)
    entries = tuple(
        Entry(
            posterior.request.formula,
            options_in_words(posterior.request.keywords),
            criteria[model],
            criteria[model].elpd_loo - criteria[best].elpd_loo,
            totals.error_of_difference(model, best),
            float(evidence[model]),
            float(relative[model] - relative.max()),
            float(chances[model]),
            float(totals.largest_k[model]),
        )
        for model, posterior in enumerate(posteriors)
    )
    labels = [f" under model {model + 1}" for model in range(len(posteriors))]
    findings = (
        *_own_findings(posteriors, shared),
        *totals.findings(labels, [each.scorer for each in contenders]),
        *(_no_bayes_factors(posteriors) if np.isnan(chances[0]) else ()),
    )
    units = next((scale.column for scale in scales if scale.stages), None) if differ else None
    return Comparison(entries, totals.defined.observations, units, findings)


def _own_findings(posteriors: Sequence[Posterior], fitted_here: bool) -> Iterator[Finding]:
    """Of fits that the user has not seen, all that they would have said. Of others, only that they failed."""
    for number, posterior in enumerate(posteriors, 1):
        for finding in posterior.findings:
            if finding.code != "rows_dropped" if fitted_here else finding.code == "not_converged":
                yield replace(finding, message=f"Model {number}: {finding.message}")
    row_counts, seed = posteriors[0].problem.provenance.row_counts, posteriors[0].request.sampling.seed
    if fitted_here and row_counts.read > row_counts.used:
        message = f"Left out of the {counted(row_counts.read, 'row')} by all models: {row_counts.reasons()}."
        yield Finding("rows_dropped", message)
    if fitted_here and any(posterior.verdict for posterior in posteriors):
        yield Finding("seed", f"The chains ran with seed {seed}.")


def _require_comparable(posteriors: Sequence[Posterior]) -> None:
    for number, posterior in enumerate(posteriors[1:], 2):
        if posterior.estimand != posteriors[0].estimand:
            raise LinbayesError(
                f"Model 1 is of the {posteriors[0].estimand} and model {number} of the {posterior.estimand}, "
                "so their scores measure different things. Give both the same quantile or censoring."
            )
        first, other = posteriors[0].data, posterior.data
        for what, a, b in (
            ("rows", first.rows, other.rows),
            ("counted rows", first.observations, other.observations),
        ):
            if a != b:
                raise LinbayesError(
                    f"Model 1 has {a:,.0f} {what} and model {number} has {b:,.0f}. {_SAME_ROWS}"
                )


def _of_batch(contenders: Sequence[_Contender], built: int, batch: Batch, rows: DesignRows) -> LooTotals:
    scores = [
        each.scores(batch, rows if model == built else each.design.build(batch))
        for model, each in enumerate(contenders)
    ]
    return _totals(contenders, scores, batch.size, numbered_alike=True)


def _side_by_side(
    contenders: Sequence[_Contender], sources: Sequence[RowSource], scan: Scan, numbered_alike: bool
) -> Iterator[LooTotals]:
    """Read all the sources in step, however each is cut into batches."""
    # Each pass sets BLAS back to what it found, and they do not end in the reverse of the order they began in.
    with single_threaded_blas(), ExitStack() as stack:
        streams = [
            stack.enter_context(closing(_stream(each, source, scan)))  # type: ignore[type-var]
            for each, source in zip(contenders, sources, strict=True)
        ]
        held: list[Columns] = [{} for _ in streams]
        while all(held := [rest or next(stream, {}) for rest, stream in zip(held, streams, strict=True)]):
            size = min(len(scores["row"]) for scores in held)
            yield _totals(contenders, [taken(scores, slice(size)) for scores in held], 0, numbered_alike)
            held = [taken(scores, slice(size, None)) if len(scores["row"]) > size else {} for scores in held]
        for stream in streams:  # One with rows to spare has changed since its fit, and says so at its end.
            for _ in stream:
                pass


def _stream(contender: _Contender, source: RowSource, scan: Scan) -> Iterator[Columns]:
    start = 0
    for size, scores in source.map(partial(_sized_scores, contender), scan):
        if len(scores["row"]):
            yield scores | {"row": scores["row"] + start}
        start += size


def _sized_scores(contender: _Contender, batch: Batch, rows: DesignRows) -> tuple[int, Columns]:
    return batch.size, contender.scores(batch, rows)


def _totals(
    contenders: Sequence[_Contender], scores: Sequence[Columns], read: int, numbered_alike: bool
) -> LooTotals:
    first = scores[0]
    slack = _ROUNDING * np.abs(first["outcome"]).max(initial=0.0)
    for number, other in enumerate(scores[1:], 2):
        same_rows = np.array_equal(first["count"], other["count"]) and (
            not numbered_alike or np.array_equal(first["row"], other["row"])
        )
        if same_rows and not np.array_equal(first["discrete"], other["discrete"]):
            raise LinbayesError(f"Models 1 and {number} censor different rows. Give both the same limits.")
        if same_rows and (np.abs(first["outcome"] - other["outcome"]) <= slack).all():
            continue
        responses = contenders[0].design.response, contenders[number - 1].design.response
        if not same_rows or responses[0] == responses[1]:
            raise LinbayesError(f"Models 1 and {number} were fitted to different rows. {_SAME_ROWS}")
        raise LinbayesError(
            f"Models 1 and {number} have different responses, {quoted(responses[0])} and {quoted(responses[1])}. "
            "They can be compared only as rising or falling functions of the same values, as y and log(y) are."
        )
    counts = None if (first["count"] == 1).all() else first["count"]
    return LooTotals.of(scores, [each.scorer for each in contenders], first["row"], counts, read)


def _factors_under_g(posteriors: Sequence[Posterior]) -> list[float] | None:
    """Log Bayes factors under Zellner's g-prior, if all have it and share the model of the intercept alone.

    The improper priors on the intercept and sigma2 are then common to all, and their constants cancel.
    """
    factors, first = [], posteriors[0].data
    shared = first.factor.centred_norms[-1], first.log_weights
    for each in posteriors:
        data, design, priors = each.data, each.design, [prior for _, prior in each.request.prior]
        slopes = [parameter.column for parameter in each.parameters if parameter.column]
        total = data.factor.centred_norms[-1]
        has_g = len(priors) == 1 and isinstance(priors[0], G) and each.request.prior[0][0] == OTHERS
        is_plain = set(each.request.given()) <= {"prior", "standardize", "subset", "weights", "counts"}
        if not (is_plain and design.has_intercept and not design.structure and (has_g or not slopes)):
            return None
        if not np.allclose([total, data.log_weights], shared, rtol=1e-9, atol=0):
            return None
        r = triangle(data.factor.r[1:, [*slopes, -1]])
        unexplained = np.sum(r[len(slopes) :, -1] ** 2) / total**2
        g, degrees = (priors[0].g if slopes else None) or data.observations, data.observations - 1
        factors.append(((degrees - len(slopes)) * math.log1p(g) - degrees * math.log1p(g * unexplained)) / 2)
    return factors


def _no_bayes_factors(posteriors: Sequence[Posterior]) -> Iterator[Finding]:
    """Why there are none, if there are none."""
    models: dict[str, list[str]] = {}
    for number, posterior in enumerate(posteriors, 1):
        if reason := posterior.withheld.get("evidence"):
            models.setdefault(reason, []).append(str(number))
    for reason, having in models.items():
        which = f"model {having[0]} has" if len(having) == 1 else f"models {listed(having)} have"
        yield Finding(
            "no_bayes_factors",
            f"There are no Bayes factors or probabilities: {which} {reason}. For a Bayes factor for each term, use "
            f"anova. They exist under {as_typed({'prior': 'g'})} for plain normal models that have an intercept, and "
            "the same response, offset and weights.",
        )


def from_log(value: float) -> str:
    """A Bayes factor can be far too small or large for a float."""
    if abs(value) < 14:
        return numbers.significant(math.exp(value))
    exponent, rest = divmod(value / math.log(10), 1)
    digits, carried = f"{10**rest:.1e}".split("e")
    return f"{digits}e{exponent + int(carried):.0f}"
