import pytest

import linbayes as lb
from tests.support.shared_data import reference, shared
from tests.support.simulation import regression

DATA = regression(rows=200)


def flagged(fit):
    return {finding.parameter: finding for finding in fit.findings if finding.code == "prior_influential"}


@pytest.mark.parametrize("prior", ["flat", "weak", "normal(mean=0, sd=100)", "g(g=1)", "horseshoe"])
def test_vague_priors_and_shrinkage_pass_in_silence(prior):
    assert not flagged(lb.fit("y ~ .", DATA, prior=prior, seed=1))


@pytest.mark.parametrize("errors", ["normal", "t(5)"])
def test_a_prior_that_overrules_the_data_is_flagged_with_both_numbers(errors, tmp_path):
    data = DATA | {"y": DATA["y"] * 1e6}
    fit = lb.fit("y ~ x1", data, prior="x1: normal(mean=0, variance=1000)", errors=errors, seed=1)
    alone = lb.fit("y ~ x1", data, errors=errors, seed=1).summary()["x1"]
    finding = flagged(fit)["x1"]
    assert finding.serious
    assert abs(fit.summary()["x1"].median) < 10
    quoted = float(finding.message.split(" and ")[1].split()[0].replace(",", ""))
    assert quoted == pytest.approx(alone.median, abs=0.2 * alone.sd)
    fit.save(tmp_path / "fit.linbayes")
    assert lb.load(tmp_path / "fit.linbayes").findings == fit.findings


def test_a_prior_that_agrees_but_narrows_is_a_note():
    estimate = lb.fit("y ~ .", DATA).summary()["x2"]
    findings = flagged(lb.fit("y ~ .", DATA, prior={"x2": lb.Normal(estimate.mean, sd=estimate.sd / 2)}))
    assert list(findings) == ["x2"]
    assert "narrows x2" in findings["x2"].message
    assert not findings["x2"].serious


@pytest.mark.parametrize("prior", ["flat", "g", "lasso"])
def test_a_noise_prior_is_blamed_for_sigma2_alone(prior):
    fit = lb.fit("y ~ .", DATA, prior=prior, noise_prior="inverse_gamma(shape=1, scale=60)", seed=1)
    assert list(flagged(fit)) == ["sigma2"]


def test_what_the_data_cannot_determine_is_said():
    fit = lb.fit("y ~ .", DATA | {"twin": DATA["x1"]}, prior="weak")
    assert "cannot determine x1 and twin" in flagged(fit)["x1"].message
    assert "rests on the prior" in lb.fit("y ~ .", regression(3, 6), prior="weak").findings[0].message


def published(name, formula=None):
    case = reference("exact.json")[name]
    priors = {key: case[key] for key in ("prior", "noise_prior")}
    return flagged(lb.fit(formula or case["formula"], shared(case["data"]), **priors))


def test_the_published_analyses():
    assert not published("football")
    assert "NatTeam" in published("football", "Value ~ Perf + Age + Age2 + NatTeam + Goals + Exp + Exp2")
    findings = published("baseball")
    assert list(findings) == ["sigma2"]
    assert "0.059" in findings["sigma2"].message
    assert "0.033" in findings["sigma2"].message
