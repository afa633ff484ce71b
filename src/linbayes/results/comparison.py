"""Models side by side on the same rows: by how well they predict, and by their marginal likelihoods."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy.special import softmax

from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.request import OTHERS, Request
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed, printable, quoted
from linbayes.design.design import Design, Rows
from linbayes.engine.result import Result
from linbayes.posterior.fitted import Columns, row_numbers, taken
from linbayes.results.scores import Account, Criteria, Scorer
from linbayes.rows.small_parts import in_small_parts
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan

# Two responses are the same if they differ by less than this share of the largest.
_ROUNDING = 1e-10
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


@dataclass(frozen=True)
class Comparison:
    """The entries are in the order given. `units` is the column that different responses were taken back to."""

    entries: tuple[Entry, ...]
    observations: float
    units: str | None
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Contender:
    design: Design
    scorer: Scorer
    with_jacobian: bool

    def scores(self, batch: Batch, rows: Rows) -> Columns:
        scores, scale = self.scorer(rows), self.design.response_scale
        outcome = rows.matrix[:, -1] + (0.0 if rows.offset is None else rows.offset)
        if self.with_jacobian and scale.stages:
            outcome, scores["jacobian"] = scale.inverse(outcome), scale.log_jacobian(batch, rows.kept)
            if not (fine := np.isfinite(scores["jacobian"])).all():
                raise DataError(
                    f"{printable(self.design.response)} cannot be compared with another response: its slope is "
                    f"0 or undefined in {batch.origin.place(int(row_numbers(rows)[fine.argmin()]) - 1)}."
                )
        counts = np.ones(len(outcome)) if rows.counts is None else rows.counts
        return scores | {"row": row_numbers(rows), "count": counts, "outcome": outcome}


def compare(results: Sequence[Result], sources: Sequence[RowSource], scan: Scan, shared: bool) -> Comparison:
    """`shared` says that each source has the columns and rows of all, so that one pass will do."""
    _require_as_many_rows(results)
    scales = [result.design.response_scale for result in results]
    differ = len({scale.stages for scale in scales}) > 1
    contenders = [_Contender(result.design, Scorer.of(result), differ) for result in results]
    scan = scan if all(result.exact for result in results) else in_small_parts(scan)
    if shared:
        widest = max(range(len(results)), key=lambda model: len(results[model].design.columns))
        accounts = sources[widest].map(partial(_of_batch, contenders, widest), scan)
    else:
        numbered_alike = len({result.provenance.tally.read for result in results}) == 1
        accounts = _side_by_side(contenders, sources, scan, numbered_alike)
    account = reduce(Account.merge, accounts)

    criteria = [account.criteria(model, result) for model, result in enumerate(results)]
    best = int(np.argmax([each.elpd_loo for each in criteria]))
    known = [result.exact and result.exact.log_marginal_likelihood for result in results]
    evidence = np.array(known, dtype=float) + account.sums[:, 2]
    chances = softmax(evidence) if np.isfinite(evidence).all() else np.full(len(results), math.nan)
    entries = tuple(
        Entry(
            result.request.formula,
            _options(result.request),
            criteria[model],
            criteria[model].elpd_loo - criteria[best].elpd_loo,
            account.error_of_difference(model, best),
            float(evidence[model]),
            float(evidence[model] - evidence.max()),
            float(chances[model]),
            float(account.largest_k[model]),
        )
        for model, result in enumerate(results)
    )
    labels = [f" under model {model + 1}" for model in range(len(results))]
    findings = (*account.findings(labels, [each.scorer for each in contenders]), *_no_bayes_factors(results))
    units = next((scale.column for scale in scales if scale.stages), None) if differ else None
    return Comparison(entries, account.defined.observations, units, findings)


def _options(request: Request) -> str:
    priors = [str(prior) if target == OTHERS else f"{target}: {prior}" for target, prior in request.priors]
    given = {
        "errors": request.errors,
        "prior": ", ".join(priors) + ", standardized" * (request.standardize and bool(priors)),
        "noise prior": request.noise_prior,
        "weights": request.weights,
    }
    return "; ".join(f"{name} {value}" for name, value in given.items() if value)


def _require_as_many_rows(results: Sequence[Result]) -> None:
    for number, result in enumerate(results[1:], 2):
        first, other = results[0].model.data, result.model.data
        for what, a, b in (
            ("rows", first.rows, other.rows),
            ("counted rows", first.observations, other.observations),
        ):
            if a != b:
                raise LinbayesError(
                    f"Model 1 has {a:,.0f} {what} and model {number} has {b:,.0f}. {_SAME_ROWS}"
                )


def _of_batch(contenders: Sequence[_Contender], built: int, batch: Batch, rows: Rows) -> Account:
    scores = [
        each.scores(batch, rows if model == built else each.design.build(batch))
        for model, each in enumerate(contenders)
    ]
    return _account(contenders, scores, batch.size, numbered_alike=True)


def _side_by_side(
    contenders: Sequence[_Contender], sources: Sequence[RowSource], scan: Scan, numbered_alike: bool
) -> Iterator[Account]:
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
            yield _account(contenders, [taken(scores, slice(size)) for scores in held], 0, numbered_alike)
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


def _sized_scores(contender: _Contender, batch: Batch, rows: Rows) -> tuple[int, Columns]:
    return batch.size, contender.scores(batch, rows)


def _account(
    contenders: Sequence[_Contender], scores: Sequence[Columns], read: int, numbered_alike: bool
) -> Account:
    first = scores[0]
    slack = _ROUNDING * np.abs(first["outcome"]).max(initial=0.0)
    for number, other in enumerate(scores[1:], 2):
        same_rows = np.array_equal(first["count"], other["count"]) and (
            not numbered_alike or np.array_equal(first["row"], other["row"])
        )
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
    return Account.of(scores, [each.scorer for each in contenders], first["row"], counts, read)


def _no_bayes_factors(results: Sequence[Result]) -> Iterator[Finding]:
    """Why there are none, if there are none."""
    models: dict[str, list[str]] = {}
    for number, result in enumerate(results, 1):
        if reason := _why_no_evidence(result):
            models.setdefault(reason, []).append(str(number))
    for reason, numbers in models.items():
        which = f"model {numbers[0]} has" if len(numbers) == 1 else f"models {listed(numbers)} have"
        yield Finding("no_bayes_factors", f"There are no Bayes factors or probabilities: {which} {reason}")


def _why_no_evidence(result: Result) -> str | None:
    model = result.model
    if result.exact is None:
        kind = "Student-t errors" if model.errors else "a shrinkage prior"
        return f"{kind}, for which the marginal likelihood is not worked out."
    parts = ["coefficients"] * bool(model.prior.flat.size) + ["noise"] * (model.noise.log_constant is None)
    if not parts:
        return None
    return (
        f"an improper prior on the {listed(parts)}, whose arbitrary constant would decide them. "
        "Use a proper prior, such as weak."
    )
