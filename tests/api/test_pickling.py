"""Fits and results cross to other processes."""

import pickle

import pytest

import linbayes as lb

FORMULA = "log(wage) ~ education + region"


@pytest.mark.parametrize("source", ["data.csv", "data.parquet", "frame"])
@pytest.mark.parametrize("options", [{"prior": "weak"}, {"errors": "t"}, {"prior": "ridge"}, {"g": 50}])
def test_a_fit_and_its_results_survive(source, options, tmp_path):
    data = lb.example_data()[:60]
    if source != "frame":
        getattr(data, f"write_{source[5:]}")(tmp_path / source)
        data = tmp_path / source
    fit = (lb.select if "g" in options else lb.fit)(FORMULA, data, seed=1, **options)
    results = [fit.summary(), fit.derive("education > 0"), fit.loo(), fit.predict(), lb.compare(fit, fit)]
    results += [fit.diagnose(), lb.describe(data), *([fit.outliers()] if "errors" in options else [])]
    results += [fit.sensitivity([1, 2])] if options == {"prior": "weak"} else []
    for result in results:
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    again = pickle.loads(pickle.dumps(fit))
    assert repr(again) == repr(fit)
    assert again.loo().elpd_loo == fit.loo().elpd_loo
