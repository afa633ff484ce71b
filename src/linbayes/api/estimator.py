"""linbayes as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from linbayes.api.arrays import array_model
from linbayes.api.fit import Fit
from linbayes.api.fitting import fit
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.priors import InverseGamma
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.results.prediction import Prediction

_PASSED_ON = ("prior", "noise_prior", "errors", "standardize", "iterations", "chains")
# As a share of the variance of y.
_NOISE_FLOOR = 1e-12


class BayesianRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian linear regression of y on the columns of X.

    Args:
        prior, noise_prior, errors, standardize: As in `linbayes.fit`. A prior for one coefficient names it by
            its column in a data frame, or else as x1, x2 and so on. The default is `weak`, since it gives an
            answer for any X: with more columns than rows, collinear columns, or a perfect fit.
        fit_intercept: Whether to add an intercept.
        iterations, chains: For the models that need a chain.
        random_state: The seed of any chain.

    Attributes:
        coef_, intercept_: The posterior means. An aliased column's is 0.
        fit_: The `linbayes.Fit`, for its summary, plots and leave-one-out. A pickle leaves out its rows.
    """

    def __init__(
        self,
        prior: Any = "weak",
        noise_prior: Any = None,
        *,
        errors: Any = "normal",
        standardize: bool = False,
        fit_intercept: bool = True,
        iterations: int | None = None,
        chains: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.noise_prior = noise_prior
        self.errors = errors
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.iterations = iterations
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the posterior.

        As elsewhere in scikit-learn, whole `sample_weight`s say how many rows each row stands for. If any is
        fractional they are known precisions instead, as in R's `lm`.
        """
        X, y, sample_weight = _unmistakable(X, y, sample_weight)
        matrix, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        amounts = None if sample_weight is None else _amounts(sample_weight, len(response))
        role = "counts" if amounts is not None and (amounts == amounts.round()).all() else "weights"
        formula, columns, roles = array_model(
            self._columns(matrix), {"y": response, role: amounts}, bool(self.fit_intercept)
        )
        options = {name: getattr(self, name) for name in _PASSED_ON} | roles
        seed = self.random_state
        options["seed"] = int(seed.randint(2**31)) if isinstance(seed, np.random.RandomState) else seed
        try:
            self.fit_ = fit(formula, columns, checks=False, **options)
        except PriorError:
            variance = np.cov(response, aweights=amounts, ddof=0)
            if self.prior != "weak" or self.noise_prior is not None or not variance > 0:
                raise
            # The columns fit y exactly, and the posterior needs a floor under sigma2 to be proper.
            options["noise_prior"] = InverseGamma(shape=1, scale=float(_NOISE_FLOOR * variance))
            self.fit_ = fit(formula, columns, checks=False, **options)
        means = self.fit_.posterior.fitted().loadings[0]
        self.intercept_, self.coef_ = float(means[0]), means[1:]
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> FloatArray | tuple[FloatArray, FloatArray]:
        """The posterior mean of each row, and with `return_std` the SD of a new observation of typical weight."""
        matrix = self._checked(X)
        mean = matrix @ self.coef_ + self.intercept_
        return (mean, self._prediction(matrix)["sd"]) if return_std else mean

    def predict_interval(self, X: ArrayLike, level: float = DEFAULT_LEVEL) -> FloatArray:
        """The interval for a new observation, with shape (row, 2)."""
        prediction = self._prediction(self._checked(X), level)
        return np.column_stack([prediction["low"], prediction["high"]])

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fit_" in state:
            state["fit_"] = Fit(self.fit_.posterior)
        return state

    def _checked(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return validate_data(self, *_unmistakable(X), dtype=np.float64, reset=False)

    def _prediction(self, matrix: FloatArray, level: float = DEFAULT_LEVEL) -> Prediction:
        return self.fit_.predict(self._columns(matrix), level)

    def _columns(self, matrix: FloatArray) -> dict[str, FloatArray]:
        names = list(getattr(self, "feature_names_in_", ()))
        usable = all(name and name.isprintable() and not set(name) & set("`\\") for name in names)
        if not usable or len(set(names)) != matrix.shape[1]:
            names = [f"x{place}" for place in range(1, matrix.shape[1] + 1)]
        return dict(zip(names, matrix.T, strict=True))


def _unmistakable(*given: Any) -> tuple[Any, ...]:
    """scikit-learn would look through a mask, and pair the rows of pandas objects whatever their labels."""
    if any(isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values) for values in given):
        raise DataError("Some values are masked. Drop their rows, or use linbayes.fit_arrays, which does.")
    first, *others = [values.index for values in given if hasattr(values, "iloc")] or [None]
    if any(not index.equals(first) and index.isin(first).all() and index.is_unique for index in others):
        raise DataError(
            "The pandas indexes have the same labels in different orders. Use y.loc[X.index] to match the rows by "
            "label, or .to_numpy() to pair them by position."
        )
    return given


def _amounts(sample_weight: ArrayLike, rows: int) -> FloatArray:
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    amounts = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if amounts.shape != (rows,):
        raise DataError(f"X has {rows:,} rows, but sample_weight has shape {amounts.shape}.")
    if not amounts.any():
        raise DataError("Every sample weight is zero, so no rows are left.")
    return amounts
