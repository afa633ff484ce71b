"""What a fit holds, and how its methods reach its rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from linbayes.api.work import Work, working
from linbayes.core.checking import checked_level
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL, ReadingOptions
from linbayes.request.option import known_keywords
from linbayes.request.reading import Reading
from linbayes.results.draws import Draws
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.verdict import Verdict
from linbayes.tables.open import with_empty_rows


class FitBase:
    level: float = DEFAULT_LEVEL
    """The probability of its intervals, where a method is given none."""
    full: bool = False

    def __init__(
        self,
        posterior: Posterior,
        rows: RowSource | None = None,
        data: Any = None,
        origin: Path | None = None,
    ) -> None:
        """`rows` were opened from `data`. `origin` is the saved fit that this one comes from."""
        self.posterior, self._rows, self._origin = posterior, rows, origin
        # A stream cannot be opened again.
        self._data = None if hasattr(data, "read") or (isinstance(data, str) and data == "-") else data

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the path or the frame, which is opened again when its rows are needed."""
        return vars(self) | {"_rows": None}

    @property
    def formula(self) -> str:
        return self.posterior.request.formula

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that it was fitted with, where they differ from their defaults."""
        return self.posterior.request.keywords

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters: the coefficients, sigma2, and then any others."""
        return self.posterior.names

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The columns of each term."""
        design = self.posterior.design
        return {term.label: tuple(design.columns[column] for column in term.columns) for term in design.terms}

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns of data that a new row needs."""
        return tuple(covariate.name for covariate in self.posterior.design.covariates)

    @property
    def draws(self) -> Draws:
        """`draws["Age"]` is an array of shape (chain, draw). Where no chain ran, they are made on first use."""
        return Draws(self.posterior)

    @property
    def verdict(self) -> Verdict | None:
        """Whether the chains can be trusted (`.converged`), and why (`.message`). `None` if no chain ran."""
        return self.posterior.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know about the fit, the serious things first."""
        return self.posterior.findings

    @property
    def offers(self) -> set[str]:
        """Some of rows, outliers, groups, chains, original_units, and "scaled PRIOR" for each prior to vary."""
        posterior = self.posterior
        applies = {f"scaled {part}": part not in posterior.unscalable for part in posterior.scaled_priors} | {
            "rows": self._rows is not None or self._data is not None,
            "outliers": "weights" not in posterior.withheld,
            "groups": "groups" not in posterior.withheld,
            "chains": bool(posterior.run.reports),
            "original_units": bool(posterior.design.response_scale.stages),
        }
        return {name for name, does in applies.items() if does}

    def _level(self, given: float | None) -> float:
        return self.level if given is None else checked_level(given)

    def _reading(self, given: Mapping[str, Any]) -> Reading:
        """For later files, which keep the fit's missing codes and how its values were written."""
        old, notation = self.posterior.request.reading, self.posterior.problem.provenance.notation
        kept = {"missing": old.missing, "date_order": old.date_order, "earlier": notation}
        return Reading(**kept | known_keywords(ReadingOptions, given))

    def _rows_in(self, data: Any, work: Work) -> RowAccess:
        """The rows in `data`, or else its own. A pass over them ends in an error unless they are the fitted ones."""
        posterior, rows, advice = self.posterior, self._rows, "It has changed since the fit. Fit it again."
        if data is not None:
            rows, advice = None, "Give the data that was fitted, with the rows of any updates."
        elif "rows" not in self.offers:
            return RowAccess(None, work.scan, work.progress)
        notation = posterior.problem.provenance.notation
        reading = posterior.request.reading.but(earlier=notation, keep_empty_rows=True)
        # Opened at once, so that nothing is written over it.
        table = (
            with_empty_rows(rows.table) if rows else work.open(self._data if data is None else data, reading)
        )

        def verified() -> RowSource:
            same = rows if rows and rows.table is table else None
            source = same or RowSource(posterior.design, table, posterior.design.select(table))
            precision = posterior.problem.provenance.precision
            return posterior.in_context(source.verified(posterior.data, advice, precision))

        return RowAccess(verified, work.scan, work.progress)

    @contextmanager
    def _access(self, data: Any, progress: Progress | None) -> Iterator[RowAccess]:
        with working(progress) as work:
            yield self._rows_in(data, work)
