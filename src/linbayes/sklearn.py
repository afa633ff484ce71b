"""The scikit-learn estimator, which needs the extra: pip install "linbayes[sklearn]"."""

from linbayes.api.estimator import BayesianRegressor

__all__ = ["BayesianRegressor"]
