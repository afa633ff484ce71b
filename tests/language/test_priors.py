"""The text forms of priors."""

import numpy as np
import pytest

from linbayes.core import priors as p
from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.priors import OTHERS
from linbayes.language.priors import (
    parse_errors,
    parse_model_prior,
    parse_noise_prior,
    parse_prior,
    parse_start,
)
from linbayes.likelihoods.normal import NormalErrors
from linbayes.likelihoods.student import StudentT


def coefficient_prior(text):
    target, prior = parse_prior(text)
    assert target == OTHERS
    return prior


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (coefficient_prior, "flat", p.Flat()),
        (coefficient_prior, " Weak() ", p.Weak()),
        (coefficient_prior, "*: horseshoe", p.Horseshoe()),
        (coefficient_prior, "Normal(mean=-1e-3, variance=10^3)", p.Normal(-0.001, variance=1000)),
        (coefficient_prior, "normal(2, sd=10/3)", p.Normal(2, sd=10 / 3)),
        (
            coefficient_prior,
            "normal(mean=c(0, 1), precision=[0, 1e20])",
            p.Normal([0, 1], precision=[0, 1e20]),
        ),
        (
            coefficient_prior,
            "conjugate(covariance=[[2, -1], [-1, 2]])",
            p.Conjugate(covariance=[[2, -1], [-1, 2]]),
        ),
        (coefficient_prior, "g(100)", p.G(100)),
        (parse_noise_prior, "InverseGamma(shape=0.3, scale=10/3)", p.InverseGamma(shape=0.3, scale=10 / 3)),
        (parse_noise_prior, "inverse_gamma(delta0=2, alpha0=1)", p.InverseGamma(alpha0=1, delta0=2)),
        (parse_noise_prior, "half-t(df=3, scale=sqrt(4))", p.HalfT(df=3, scale=2)),
        (parse_noise_prior, "JEFFREYS", p.Jeffreys()),
        (parse_errors, "t", StudentT()),
        (parse_errors, "student_t(5)", StudentT(5)),
        (parse_errors, "t(shape=3, rate=0.2)", StudentT(shape=3, rate=0.2)),
        (parse_model_prior, "binomial(p=1/4)", p.Binomial(0.25)),
        (parse_model_prior, "beta_binomial", p.BetaBinomial()),
    ],
)
def test_text_gives_the_prior_and_reads_back(parse, text, expected):
    assert parse(text) == expected
    assert parse(str(expected)) == expected


def test_a_large_covariance_reads_back():
    prior = p.Normal(covariance=np.random.default_rng(1).random((110, 110)))
    assert coefficient_prior(str(prior)) == prior


def test_normal_errors_are_named_in_any_case():
    assert parse_errors("Normal") == NormalErrors()


@pytest.mark.parametrize("target", ["NatTeam", "x[B]:z", "I(Age^2)", "`a: (b`", "t[12:30]", "Mass (g"])
def test_targets(target):
    assert parse_prior(f"{target} : normal(sd=2)") == (target, p.Normal(sd=2))


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_prior, "nromal(sd=1)", "Did you mean 'normal'"),
        (parse_prior, "normal(0, 10)", "Say what this spread is"),
        (parse_prior, "normal(10, mean=0)", "already given"),
        (parse_prior, "normal(mean=0)", "exactly one of"),
        (parse_prior, "normal(varaince=1)", "Did you mean 'variance'"),
        (parse_prior, "normal(sd=-1)", "must be positive"),
        (parse_prior, "normal(sd=1/0)", "finite"),
        (parse_prior, "normal(sd=wide)", "A number should stand here"),
        (parse_prior, "normal(sd='1')", "A number should stand here"),
        (parse_prior, "normal(covariance=[[1, 0], [1]])", "equal length"),
        (parse_prior, "normal(sd: 1)", "cannot stand here|A number|Say what"),
        (parse_prior, "normal(sd=1", "never closed"),
        (parse_prior, ": flat", "before the colon"),
        (parse_prior, "flat(1)", "no settings"),
        (parse_prior, "jeffreys", "noise prior"),
        (parse_prior, "flat + weak", "should be one"),
        (parse_prior, 3, "not a prior"),
        (parse_noise_prior, "inverse_gamma(1, 1)", "Name this setting"),
        (parse_noise_prior, "half_t(df=3)", "needs a value for scale"),
        (parse_errors, "cauchy", "'normal'.* 't'"),
        (parse_model_prior, "binomial(2)", "between 0 and 1"),
    ],
)
def test_mistakes_are_named(parse, text, message):
    with pytest.raises(PriorError, match=message):
        parse(text)


def test_starts():
    assert parse_start("I(x == 1)[TRUE] = -1/4") == ("I(x == 1)[TRUE]", -0.25)
    for text in ("sigma2", "=1", "a=", "a=b", "a=1/0"):
        with pytest.raises(LinbayesError):
            parse_start(text)
