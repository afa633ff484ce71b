import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support.simulation import matrices, regression

pytest.importorskip("sklearn")

from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from linbayes.sklearn import BayesianRegressor

WITH_ONES, Y = matrices(regression(rows=30))
X = WITH_ONES[:, 1:]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_the_estimator_checks():
    outcomes = check_estimator(BayesianRegressor(), on_fail=None)
    assert len(outcomes) > 50
    assert [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"] == []


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, np.arange(30) % 3, np.linspace(0.5, 2, 30)])
def test_the_flat_prior_is_least_squares(intercept, weights):
    ours = BayesianRegressor("flat", fit_intercept=intercept).fit(X, Y, weights)
    theirs = LinearRegression(fit_intercept=intercept).fit(X, Y, weights)
    assert [ours.intercept_, *ours.coef_] == pytest.approx([theirs.intercept_, *theirs.coef_])


def test_the_spread_is_that_of_a_new_observation():
    model = BayesianRegressor("flat").fit(X, Y)
    mean, sd = model.predict(X, return_std=True)
    leverage = np.diag(WITH_ONES @ np.linalg.pinv(WITH_ONES))
    new = stats.t(26, mean, np.sqrt(np.sum((Y - mean) ** 2) / 26 * (1 + leverage)))
    assert sd == pytest.approx(new.std())
    assert model.predict_interval(X, 0.9) == pytest.approx(np.transpose(new.interval(0.9)))


def test_priors_name_the_columns_of_a_frame():
    frame = pd.DataFrame(X, columns=["y", "log income", "Intercept"])
    model = BayesianRegressor({"`log income`": "normal(mean=7, sd=0.0001)"}).fit(frame, Y)
    assert model.coef_[1] == pytest.approx(7, abs=1e-3)
    assert model.predict(frame) == pytest.approx(model.fit_.predict()["mean"])


def test_chains_follow_the_random_state():
    first, second = (BayesianRegressor("lasso", errors="normal", random_state=3).fit(X, Y) for _ in range(2))
    assert (first.coef_ == second.coef_).all()
    assert first.coef_[0] == pytest.approx(first.fit_.summary()["x1"].mean)


def test_masks_and_shuffled_indexes_are_not_looked_through():
    x = pd.DataFrame({"x": np.arange(10.0)})
    y = 2 * x["x"] + np.sin(x["x"])
    with pytest.raises(ValueError, match="masked"):
        BayesianRegressor().fit(x, np.ma.masked_greater(y.to_numpy(), 15))
    with pytest.raises(ValueError, match="different orders"):
        BayesianRegressor().fit(x, y[::-1])
    assert BayesianRegressor().fit(x[::-1], y[::-1]).coef_ == pytest.approx(
        np.polyfit(x["x"], y, 1)[0], rel=0.01
    )
