"""Each covariance with every prior, weighting and sampler: the answer of brute force, or a reason."""

from itertools import product

import numpy as np
import pytest

import linbayes as lb
from tests.covariance.dense import PRIORS, dense, models, panel
from tests.support.calibration import standard_errors_off

DATA = panel()
MODELS = models(DATA)


@pytest.mark.parametrize(("model", "prior", "weights"), list(product(MODELS, PRIORS, [None, "w"])))
def test_the_posterior_is_that_of_brute_force(model, prior, weights, tmp_path):
    options, grid = MODELS[model]
    truth, options = (
        dense(DATA, grid, prior, weights),
        options | PRIORS[prior] | {"weights": weights, "seed": 1},
    )
    (mean, sd), fit = truth.moments(), lb.fit("y ~ x", DATA, **options)
    fit.save(tmp_path / "fit.linbayes")
    assert lb.load(tmp_path / "fit.linbayes").summary().to_dict() == fit.summary().to_dict()
    if model != "three groups":
        rows = fit.posterior.estimates(0.95)
        assert [row.mean for row in rows] == pytest.approx(mean, abs=1e-4)
        assert [row.sd for row in rows[1:]] == pytest.approx(sd[1:], rel=1e-3)
        assert [truth.cdf(place, rows[place].low) for place in (0, 1)] == pytest.approx([0.025] * 2, abs=1e-5)
        if prior != "flat":
            assert fit.posterior.log_marginal_likelihood == pytest.approx(truth.evidence, abs=1e-5)
    # Sigma2 and the intercept have tails too heavy for a test of their variances.
    for each in fit, lb.fit("y ~ x", DATA, sampler="metropolis", **options):
        assert each.verdict is None or each.verdict.converged
        assert (
            np.delete(standard_errors_off(each.posterior.draws, mean, sd), len(mean) + np.array([0, 2])).max()
            < 4.8
        )


@pytest.mark.parametrize(("model", "prior"), list(product(MODELS, ["flat", "weak"])))
def test_leave_one_out_is_that_of_fits_without_the_row(model, prior):
    options, grid = MODELS[model]
    loo = lb.fit("y ~ x", DATA, weights="w", seed=1, iterations=20_000, **options, **PRIORS[prior]).loo()
    rows, whole = [0, 7, 23], dense(DATA, grid, prior, "w").evidence
    expected = [whole - dense(DATA, grid, prior, "w", row).evidence for row in rows]
    assert loo.pointwise["elpd_loo"][rows] == pytest.approx(expected, abs=0.05 if loo.draws else 1e-4)
    assert ("conditions_on" in [finding.code for finding in loo.findings]) == ("errors" in options)


@pytest.mark.parametrize("model", ["panel", "three groups"])
@pytest.mark.parametrize(
    ("more", "reason"),
    [
        *(
            ({"prior": prior}, "No solver supports")
            for prior in ("conjugate(mean=0, sd=1)", "g", "ridge", "horseshoe")
        ),
        ({"robust": True}, "No solver supports"),
        ({"errors": "ar1", "sigma_by": "g"}, "No solver supports"),
        ({"errors": "t", "sigma_by": "g"}, "No solver supports"),
        ({"formula": "y ~ x | firm"}, "No solver supports"),
        ({"formula": "y ~ x + (1 | firm)"}, "No solver supports"),
        ({"formula": "I(2 * x) ~ x"}, "exactly"),
        ({"sampler": "gibbs"}, "no Gibbs"),
        ({"start": "x=1"}, "no start"),
        ({"sampler": "exact", "thin": 2}, "no use for thin"),
    ],
)
def test_the_rest_is_refused_with_a_reason(model, more, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit(**{"formula": "y ~ x", "data": DATA} | MODELS[model][0] | more)


@pytest.mark.parametrize("model", ["panel", "number", "three groups"])
def test_every_result_can_be_had(model, tmp_path):
    import pickle

    fit = lb.fit("y ~ x", DATA, prior="weak", seed=1, **MODELS[model][0])
    last = fit.names[-1]
    assert fit.derive(f"exp(`{last}`)").mean == pytest.approx(np.exp(fit.posterior.draws[-1]).mean())
    assert last in str(fit.summary(show_standardized=True)) and "DIC" in str(fit.diagnose())
    assert last in str(fit.sensitivity(scales=[0.1, 1, 10], show=last))
    assert pickle.loads(pickle.dumps(fit)).summary().to_dict() == fit.summary().to_dict()
    plain = lb.fit("y ~ x", DATA, prior="weak")
    assert lb.compare(fit, plain)[0].criteria.elpd_loo == pytest.approx(fit.loo().elpd_loo)
    together = lb.compare("y ~ 1", "y ~ x", data=DATA, prior="weak", seed=1, **MODELS[model][0])
    assert together[1].criteria.elpd_loo == pytest.approx(fit.loo().elpd_loo)
    if model != "number":
        fit.report(tmp_path / "report.html")
        assert last in (tmp_path / "report.html").read_text()
