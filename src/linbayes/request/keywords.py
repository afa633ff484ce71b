"""Every option of the public functions. It imports nothing heavy, so that the command's help answers at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from linbayes.core.checking import several
from linbayes.core.files import PathLike
from linbayes.core.progress import Progress
from linbayes.request.option import Option, declared

if TYPE_CHECKING:
    from linbayes.core.priors import Prior
    from linbayes.likelihoods.protocol import Likelihood

DEFAULT_LEVEL = 0.95
PLOT_FORMATS = {"png": "PNG", "svg": "SVG", "pdf": "PDF"}

_model, _rows, _sampling, _output, _effects, _files = (
    partial(Option, group) for group in ("Model", "Rows", "Sampling", "Output", "Effects", "Files")
)
_reading = partial(Option, "Reading", blank="Detect")

# fmt: off
Subset = Annotated[str | None, _rows(
    "EXPR", 'Use the rows that meet this, such as "age >= 18".',
    label="Use only the rows where", blank='such as age >= 18 & region != "West"')]
Counts = Annotated[str | None, _rows("COLUMN", "How many rows each row stands for.")]


class ModelOptions(TypedDict, total=False):
    prior: Annotated["Prior | str | Sequence[Prior | str] | Mapping[str, Prior | str] | None", _model(
        "P", "On the coefficients: flat (default), weak, normal(mean=0, sd=10), conjugate(...), g, ridge, lasso or "
        'horseshoe. "NAME: P" covers one coefficient or term.', object, repeated=True)]
    noise_prior: Annotated["Prior | str | None", _model(
        "P", "jeffreys (default), inverse_gamma(shape=, scale=), flat, exponential(rate=), half_normal(scale=), "
        "half_cauchy(scale=), half_t(df=, scale=), or with group effects fixed(sigma=).", object)]
    errors: Annotated["Likelihood | str | None", _model(
        "E", "normal (default), t(5), t to estimate the degrees of freedom, or for autocorrelation ar1, ar1(year) or "
        "ar1(year, by=firm).", object)]
    standardize: Annotated[bool, _model(
        None, "Put the prior on the standardized covariates. Results stay on the original scale.", bool, False,
        label="Standardize: put the priors on standardized covariates")]
    robust: Annotated[bool, _model(
        None, "Give intervals that do not assume equal variance.", bool, False,
        label="Robust: do not assume equal variance")]
    cluster: Annotated[str | Sequence[str] | None, _model(
        "COLUMN", "Nor assume that rows which share this column's value are independent. One column or two.",
        repeated=True)]
    sigma_by: Annotated[str | None, _model(
        "TERMS", 'Let the spread change: log(sigma) is linear in these terms, such as "group + log(x)".')]
    censored_below: Annotated[float | str | None, _model(
        "X", "Rows at or below this are censored: a number or an expression of columns, on the response's scale.",
        object)]
    censored_above: Annotated[float | str | None, _model("X", "Rows at or above this are censored.", object)]
    quantile: Annotated[float | Sequence[float] | None, _model(
        "Q", "Model this quantile of the response, such as 0.9, in place of its mean. Or several side by side.",
        object, repeated=True, blank="such as 0.9, or 0.1; 0.5; 0.9")]
    group_prior: Annotated["Prior | str | None", _model(
        "P", "On the SD of every group effect: any noise prior on sigma, such as half_normal(scale=2).", object)]
    correlation_prior: Annotated["Prior | str | None", _model(
        "P", "On the correlations between group effects, such as lkj(eta=2).", object)]


class AveragingOptions(TypedDict, total=False):
    model_prior: Annotated["Prior | str | None", _model(
        "P", "beta_binomial (default: every number of terms is equally likely), uniform (every model is), or "
        "binomial(p=0.2) (each term is in with that probability).", object)]
    g: Annotated[float | None, _model("G", "Of the g-prior: the number of rows by default.", float)]
    force: Annotated[str | Sequence[str], _model("TERM", "A term that is in every model.", repeated=True)]
    models: Annotated[int, _output("N", "How many of the best models to print (5), up to 100.", int, 5)]


class RowOptions(TypedDict, total=False):
    subset: Subset
    weights: Annotated[str | None, _rows("COLUMN", "Known precisions, as in R's lm.", label="Weights (precisions)")]
    counts: Counts


class RunOptions(TypedDict, total=False):
    sampler: Annotated[str | None, _sampling(
        "S", "auto (default: exact where it can be), exact, gibbs or metropolis. In select, exact enumerates the "
        "models, as auto does up to about 25 terms.", default="auto",
        choices={"auto": "Automatic", "exact": "Exact", "gibbs": "Gibbs", "metropolis": "Metropolis"})]
    iterations: Annotated[int | None, _sampling(
        "N", "Of each chain, after burn-in. If unset, chains run until they converge. Where no chain runs, the "
        "number of independent draws.", int, least=1, blank="Automatic")]
    burn_in: Annotated[int | None, _sampling(
        "N", "Iterations to discard first.", int, label="Burn-in", blank="Automatic")]
    chains: Annotated[int | None, _sampling(
        "N", "4 by default, or 1 if the iterations are set.", int, least=1, blank="Automatic")]
    seed: Annotated[int | None, _sampling("N", "If unset, one is chosen and printed.", int, blank="New each time")]


class SamplingOptions(RunOptions, total=False):
    thin: Annotated[int | None, _sampling(
        "N", "Keep every Nth iteration.", int, least=1, label="Thinning", blank="Automatic")]
    start: Annotated[Mapping[str, float] | str | Sequence[str] | None, _sampling(
        "NAME=VALUE", "A starting value.", object, repeated=True, blank="such as sigma2=1; x=0")]
    proposal: Annotated[str | None, _sampling(
        "KIND", "hessian (default) or identity, for metropolis.", blank="Default",
        choices={"hessian": "From the Hessian", "identity": "Identity"})]


class ReadingOptions(TypedDict, total=False):
    separator: Annotated[str | None, _reading(
        "CHAR", "Between fields. Like the other options for reading, it is detected if unset.", object,
        choices={name: name.capitalize() for name in ("comma", "semicolon", "tab", "bar", "blanks")})]
    decimal: Annotated[str | None, _reading(
        "CHAR", "The decimal mark: a point or a comma.", object, label="Decimal mark",
        choices={"point": "Point", "comma": "Comma"})]
    header: Annotated[bool | None, _reading(
        None, "Whether the first row holds names. If not, they are V1, V2, ...", bool, flag="--header/--no-header")]
    header_rows: Annotated[int | None, _reading(
        "N", "The rows that the header takes up: the names, and any units or questions.", int)]
    skip_rows: Annotated[int | None, _reading("N", "Lines above the header.", int, label="Lines above the table")]
    skip_footer: Annotated[int | None, _reading(
        "N", "Rows to leave out at the end.", int, label="Rows to leave out at the end")]
    sheet: Annotated[str | int | None, _reading(
        "NAME", "A workbook's sheet, or one of a file's data sets, by name or number.", object)]
    missing: Annotated[str | float | Sequence[str | float] | None, _reading(
        "CODE", "Another code for a missing value.", repeated=True,
        label="Codes for a missing value", blank="such as -99; unknown")]
    encoding: Annotated[str | None, _reading("NAME", "Such as utf-8 or cp1251.", label="Text encoding")]
    date_order: Annotated[str | None, _reading(
        "ORDER", "dmy, mdy or ymd, for dates such as 03/04/20, or none for no dates.", object, label="Order of dates",
        choices={"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"})]


class RequestOptions(ModelOptions, AveragingOptions, RowOptions, total=False):
    """What a `Request` holds besides its reading and sampling."""


class FitOptions(ModelOptions, RowOptions, SamplingOptions, ReadingOptions, total=False):
    """The keywords of `fit`."""


class SelectOptions(AveragingOptions, RowOptions, RunOptions, ReadingOptions, total=False):
    """The keywords of `select`."""


class AnovaOptions(ReadingOptions, total=False):
    """The keywords that `anova` shares with `fit`."""

    subset: Subset
    counts: Counts


EffectScale = Annotated[float, _model(
    "R", "Of the prior on effects: 0.5 (default) is medium, 0.707 wide and 1 ultrawide.", float)]
Tested = Annotated[str | Sequence[str], _output(
    "NAME", 'Test that these are all zero: a coefficient, a term or a pattern such as "lead*".', repeated=True)]
Level = Annotated[float | None, _output("P", "The probability of each interval (0.95).", float)]
Show = Annotated[str | Sequence[str], _output("NAME", "Only this parameter or term.", repeated=True)]
Derive = Annotated[str | Sequence[str] | Mapping[str, str], _output(
    "EXPR", 'A function of the parameters, as in "exp(x) - 1" or "gap = a - b", or a condition, as in "x > 0".',
    repeated=True)]
ShowStandardized = Annotated[bool, _output(None, "Add the coefficients of the standardized covariates.", bool)]
ShowGroups = Annotated[bool, _output(None, "Add the effect of each group, or absorbed level.", bool)]
Slopes = Annotated[str | Sequence[str], _effects(
    "NAME", "This variable's slope, averaged over the rows, or . for every variable's.", repeated=True)]
Means = Annotated[str | Sequence[str], _effects("NAME", "The adjusted mean at each of its levels.", repeated=True)]
Contrasts = Annotated[str | Sequence[str], _effects("NAME", "The differences between those means.", repeated=True)]
By = Annotated[str | Sequence[str], _effects("NAME", "Give them for each level of this variable.", repeated=True)]
At = Annotated[Mapping[str, Any] | str | Sequence[str] | None, _effects(
    "NAME=VALUES", 'Set a variable to each of some values, such as "age=30,60".', object, repeated=True)]
Reference = Annotated[str | float | None, _effects(
    "LEVEL", "Contrast each level with this one, in place of all pairs.", object)]
Negligible = Annotated[float | str | Sequence[float] | None, _effects(
    "X", 'Add the probability of lying within this of 0, or in a range such as "-1,2". For a log response, also "5%".',
    object)]
Checks = Annotated[bool, _model(
    None, "Whether to check the model's assumptions, as it does by default.", bool, flag="--checks/--no-checks")]
Full = Annotated[bool, _output(None, "Add quartiles and HPD intervals, and print every term, however long.", bool)]
Lags = Annotated[int | Sequence[int], _output(
    "N", "Of an autocorrelation (1, 5, 10, 50).", int, repeated=True, flag="--lag")]
Top = Annotated[int, _output("N", "How many influential rows to list (10).", int)]
LeftOutBy = Annotated[str | None, _output(
    "GROUPING", "Leave out whole groups, to learn how well a new group is predicted.")]
Scales = Annotated[float | Sequence[float], _model(
    "X", "A multiple of the prior's scale.", float, repeated=True, flag="--scale")]
VariedPrior = Annotated[str | None, _model(
    "PRIOR", "The prior to vary: coefficients (default), noise, groups or correlations.")]
OriginalUnits = Annotated[bool, _output(None, "For log(y) and the like, work in y's own units.", bool)]
DrawCount = Annotated[int, _output("N", "Add this many predictive draws of each row.", int)]
DrawSeed = Annotated[int | None, _output("N", "For the draws. The fit's by default.", int)]
OutputFile = Annotated[PathLike | None, _files(
    "FILE", "Write each row's values to a .csv or .parquet file as they are made.", Path)]
PlotFormat = Annotated[str, _files("F", "png (default), svg or pdf.", choices=PLOT_FORMATS)]
FittedRows = Annotated[Any, _reading("FILE", "The rows that were fitted, where a saved or updated fit needs them.")]
Scheduler = Annotated[str | None, _reading("ADDRESS", "Read the rows on this Dask cluster.")]
Client = Annotated[Any, _reading(None, "A Dask client, in place of a scheduler's address.")]
OnProgress = Annotated[Progress | None, _output(
    None, "Called with a stage and the share of it that is done. Raise from it to stop.")]
# fmt: on


def options_in_words(options: Mapping[str, Any]) -> str:
    """What sets a model apart besides its formula, such as "errors t; prior weak"."""
    own = (name for name in options if name in declared(RequestOptions))
    words = {name.replace("_", " "): ", ".join(map(str, several(options[name]))) for name in own}
    return "; ".join(name if text == "True" else f"{name} {text}" for name, text in words.items())
