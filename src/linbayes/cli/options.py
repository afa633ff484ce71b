"""The options that several commands share, alone and in groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from linbayes.cli.command import argument, option

Data = Annotated[str, argument("DATA", "A data file, folder, glob or URL, or - for standard input.")]
Formula = Annotated[str, argument("FORMULA", 'As in R, such as "log(wage) ~ education + region".')]
SavedFit = Annotated[str, argument("FIT", "A file that --save wrote.")]
Level = Annotated[float, option("Output", "--level", "P", "The probability of each interval (0.95).")]
Show = Annotated[
    list[str] | None, option("Output", "--show", "NAME", "Only this parameter or term. Repeatable.")
]
Subset = Annotated[
    str | None, option("Model", "--subset", "EXPR", 'Use the rows that meet this, such as "age >= 18".')
]
RowsOfFit = Annotated[str | None, option("Reading", "--data", "FILE", "The fit's rows, for what needs them.")]
Scheduler = Annotated[str | None, option("Reading", "--scheduler", "ADDRESS", "Read on this Dask cluster.")]

BurnIn = Annotated[int | None, option("Sampling", "--burn-in", "N", "Iterations to discard first.")]
ChainCount = Annotated[
    int | None, option("Sampling", "--chains", "N", "4 by default, or 1 if --iterations is set.")
]
Seed = Annotated[int | None, option("Sampling", "--seed", "N", "If unset, one is chosen and printed.")]
PlotFolder = Annotated[Path | None, option("Files", "--save-plots", "FOLDER", "Write all the plots here.")]
PlotFormat = Annotated[str, option("Files", "--plot-format", "F", "png (default), svg or pdf.")]
ReportFile = Annotated[
    Path | None, option("Files", "--report", "FILE", "Write a self-contained HTML report.")
]


class Group:
    """Options whose names are those of Python's keywords."""

    def keywords(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in vars(self).items() if value is not None and value != []}


@dataclass
class ModelOptions(Group):
    prior: Annotated[
        list[str] | None,
        option(
            "Model",
            "--prior",
            "P",
            "flat (default), weak, normal(mean=0, sd=10), conjugate(...), g, ridge, lasso or horseshoe. "
            '"NAME: P" covers one coefficient or term. Repeatable.',
        ),
    ] = None
    noise_prior: Annotated[
        str | None,
        option(
            "Model",
            "--noise-prior",
            "P",
            "jeffreys (default), inverse_gamma(shape=, scale=), flat, exponential(rate=), "
            "half_normal(scale=), half_cauchy(scale=) or half_t(df=, scale=).",
        ),
    ] = None
    errors: Annotated[
        str | None,
        option("Model", "--errors", "E", "normal (default), t(5), or t to estimate the degrees of freedom."),
    ] = None
    standardize: Annotated[
        bool, option("Model", "--standardize", None, "Put the prior on the standardized covariates.")
    ] = False


@dataclass
class RowOptions(Group):
    subset: Subset = None
    weights: Annotated[
        str | None, option("Model", "--weights", "COLUMN", "Known precisions, as in R's lm.")
    ] = None
    counts: Annotated[
        str | None, option("Model", "--counts", "COLUMN", "How many rows each row stands for.")
    ] = None


@dataclass
class SamplingOptions(Group):
    sampler: Annotated[
        str | None,
        option(
            "Sampling", "--sampler", "S", "auto (default: exact where it can be), exact, gibbs or metropolis."
        ),
    ] = None
    iterations: Annotated[
        int | None,
        option(
            "Sampling",
            "--iterations",
            "N",
            "Of each chain, after burn-in. If unset, chains run until they converge.",
        ),
    ] = None
    burn_in: BurnIn = None
    thin: Annotated[int | None, option("Sampling", "--thin", "N", "Keep every Nth iteration.")] = None
    chains: ChainCount = None
    seed: Seed = None
    start: Annotated[
        list[str] | None, option("Sampling", "--start", "NAME=VALUE", "A starting value. Repeatable.")
    ] = None
    proposal: Annotated[
        str | None, option("Sampling", "--proposal", "KIND", "hessian (default) or identity, for metropolis.")
    ] = None


@dataclass
class ReadingOptions(Group):
    separator: Annotated[
        str | None,
        option("Reading", "--separator", "CHAR", "Between fields. Like the rest, it is guessed if unset."),
    ] = None
    decimal: Annotated[
        str | None, option("Reading", "--decimal", "CHAR", "The decimal mark: a point or a comma.")
    ] = None
    header: Annotated[
        bool | None,
        option(
            "Reading",
            "--header/--no-header",
            None,
            "Whether the first row holds names. If not, they are V1, V2, ...",
        ),
    ] = None
    header_rows: Annotated[
        int | None, option("Reading", "--header-rows", "N", "The rows that the header takes up.")
    ] = None
    skip_rows: Annotated[int | None, option("Reading", "--skip-rows", "N", "Lines above the header.")] = None
    skip_footer: Annotated[
        int | None, option("Reading", "--skip-footer", "N", "Rows to leave out at the end.")
    ] = None
    sheet: Annotated[
        str | None, option("Reading", "--sheet", "NAME", "A workbook's sheet, by name or number.")
    ] = None
    missing: Annotated[
        list[str] | None,
        option("Reading", "--missing", "CODE", "Another code for a missing value. Repeatable."),
    ] = None
    encoding: Annotated[str | None, option("Reading", "--encoding", "NAME", "Such as utf-8 or cp1251.")] = (
        None
    )
    date_order: Annotated[
        str | None,
        option(
            "Reading",
            "--date-order",
            "ORDER",
            "dmy, mdy or ymd, for dates such as 03/04/20, or none for no dates.",
        ),
    ] = None
