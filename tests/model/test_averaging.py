import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.solvers.averaging import enumeration, search
from tests.support.averaging import brute_force, mixture_quantile
from tests.support.shared_data import reference, shared
from tests.support.simulation import matrices, regression


def values(average, key, of="parameters"):
    return np.array([row[key] for row in average.to_dict()[of]], dtype=float)


def assert_exact(average, truth):
    assert average.to_dict()["models_enumerated"] == len(truth.models)
    np.testing.assert_allclose(values(average, "inclusion_probability", "terms"), truth.inclusion, atol=1e-11)
    np.testing.assert_allclose(
        values(average, "prior_probability", "terms"), truth.prior_inclusion, atol=1e-11
    )
    np.testing.assert_allclose(values(average, "mean")[:-1], truth.mean, rtol=1e-8, atol=1e-11)
    np.testing.assert_allclose(values(average, "sd")[:-1], truth.sd, rtol=1e-8, atol=1e-11)
    assert average["sigma2"].mean == pytest.approx(truth.probabilities @ truth.squares / (truth.df - 2))
    best = np.sort(truth.probabilities)[::-1][:100]
    np.testing.assert_allclose(values(average, "probability", "models"), best, rtol=1e-8)


def plain(rows=40, slopes=6, noise=2.0):
    data = regression(rows, slopes, noise=noise)
    x, y = matrices(data)
    return data, list(x.T[1:]), y


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("uniform", lambda size, count: 1.0),
        ("binomial(p=0.2)", lambda size, count: 0.2**size * 0.8 ** (count - size)),
        (
            None,
            lambda size, count: stats.betabinom.pmf(size, count, 1, 1) / stats.binom.pmf(size, count, 0.5),
        ),
        (lb.BetaBinomial(2, 5), lambda k, n: stats.betabinom.pmf(k, n, 2, 5) / stats.binom.pmf(k, n, 0.5)),
    ],
)
def test_each_model_prior_against_one_fit_for_each_model(name, prior):
    data, blocks, y = plain()
    assert_exact(lb.select("y ~ .", data, model_prior=name, g=17), brute_force(blocks, y, prior, g=17))


def test_the_tree_may_be_cut_into_any_blocks(monkeypatch):
    data, blocks, y = plain(slopes=9)
    truth = brute_force(blocks, y)
    assert_exact(lb.select("y ~ .", data), truth)
    monkeypatch.setattr(enumeration, "_BLOCK_VALUES", 300)
    assert_exact(lb.select("y ~ .", data), truth)


def test_factors_enter_whole_and_interactions_need_their_main_effects():
    data, (a, b, c, d), y = plain(60, 4)
    level = np.arange(60) % 3
    data["f"], f = np.array(list("pqr"))[level], np.eye(3)[level][:, 1:]
    blocks = [a, b, c, d, f, a * b, a * c, b * c, f * a[:, None], a * b * c]

    def allowed(a, b, c, d, f, ab, ac, bc, af, abc):
        return ab <= (a & b) and ac <= (a & c) and bc <= (b & c) and af <= (a & f) and abc <= (ab & ac & bc)

    average = lb.select("y ~ x1 * x2 * x3 + x4 + f + x1:f", data)
    assert_exact(average, brute_force(blocks, y, allowed=allowed))


def test_forcing_an_interaction_forces_its_main_effects():
    data, (a, b, c, d), y = plain(slopes=4)
    average = lb.select("y ~ x1 * x2 + x3 + x4", data, force="x1:x2")
    truth = brute_force([a, b, a * b, c, d], y, forced=3)
    np.testing.assert_allclose(list(average.inclusion.values()), truth.inclusion[[0, 1, 3, 4, 2]])
    np.testing.assert_allclose(values(average, "sd")[:-1], truth.sd[[0, 1, 2, 4, 5, 3]])


def test_weights_and_no_intercept():
    data, blocks, y = plain()
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    terms = " + ".join(list(data)[:-1])
    assert_exact(
        lb.select(f"y ~ {terms}", data | {"w": weights}, weights="w"), brute_force(blocks, y, weights=weights)
    )
    assert_exact(lb.select(f"y ~ 0 + {terms}", data), brute_force(blocks, y, intercept=False))


def test_counts_stand_for_repeated_rows():
    data, blocks, y = plain(slopes=3)
    counts = np.arange(len(y)) % 3 + 1
    average = lb.select("y ~ x1 + x2 + x3", data | {"n": counts}, counts="n")
    assert_exact(average, brute_force([np.repeat(x, counts) for x in blocks], np.repeat(y, counts)))


def test_rank_deficient_models_have_no_probability():
    data, blocks, y = plain(slopes=4)
    more = {"twin": 3 * blocks[0] + 1e6, "total": blocks[1] + blocks[2], "same": np.full(len(y), 0.1)}
    average = lb.select("y ~ .", data | more)
    assert_exact(average, brute_force([*blocks, *more.values()], y))
    assert [(f.code, f.parameter) for f in average.findings] == [
        ("aliased", "same"),
        ("rank_deficient", None),
    ]


def test_more_columns_than_rows():
    data, blocks, y = plain(rows=7, slopes=9)
    average = lb.select("y ~ .", data)
    assert_exact(average, brute_force(blocks, y))
    assert "more columns than rows" in average.findings[0].message


def test_units_do_not_matter():
    data = regression(30, 4, noise=2.0)
    changed = data | {"x1": data["x1"] * 1e-9, "x2": data["x2"] + 1e7, "y": data["y"] * 1e12}
    first, second = lb.select("y ~ .", data), lb.select("y ~ .", changed)
    assert second.inclusion == pytest.approx(first.inclusion, rel=1e-7)
    assert second["x1"].high == pytest.approx(1e21 * first["x1"].high, rel=1e-6)


def test_one_model_is_the_fit_under_the_g_prior():
    data = regression(25, 2)
    average, fit = lb.select("y ~ .", data, force=["x1", "x2"], level=0.8), lb.fit("y ~ .", data, prior="g")
    for name in fit.names:
        ours, theirs = average[name], fit.summary(0.8)[name]
        assert (ours.mean, ours.sd) == pytest.approx((theirs.mean, theirs.sd), rel=1e-7)
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=1e-4 * theirs.sd)


@pytest.mark.parametrize(("slopes", "room", "error"), [(5, 4096, 1e-4), (10, 512, 0.02)])
def test_intervals_are_those_of_the_mixture(slopes, room, error, monkeypatch):
    monkeypatch.setattr(search, "_MOST_STANDING_IN", room)
    data, blocks, y = plain(slopes=slopes)
    average, truth = lb.select("y ~ .", data, level=0.9), brute_force(blocks, y)
    rows, gaps = average.summary().parameters, (-error / 10, error / 10)
    for row, centres, scales, sd in zip(rows, truth.centres.T, truth.scales.T, truth.sd, strict=False):
        for found, probability in (row.low, 0.05), (row.high, 0.95):
            # Beside the spike the density is nearly 0, and there the quantile's error is one of probability.
            low, high = (mixture_quantile(truth, centres, scales, probability + gap) for gap in gaps)
            assert low - error * sd <= found <= high + error * sd
        inside = truth.probabilities * (scales > 0)
        positive = inside @ stats.t.cdf(centres / np.where(scales > 0, scales, 1), truth.df)
        assert row.probability_positive == pytest.approx(positive, abs=error / 10)
        assert row.mean_if_included == pytest.approx(np.average(centres, weights=inside))
    below = truth.probabilities @ stats.chi2.sf(truth.squares / average["sigma2"].low, truth.df)
    assert below == pytest.approx(0.05, abs=error / 10)


def test_overwhelming_evidence_does_not_overflow():
    data = regression(20_000, 4, noise=1e-4)
    average = lb.select("y ~ .", data)
    assert average.models[0].terms == ["x1", "x2", "x4"]
    assert average["x1"].mean == pytest.approx(20_000 / 20_001, abs=1e-5)
    assert np.isfinite(values(average, "low")).all()


ATTITUDE = "published/attitude.csv"


def assert_as_printed(value, printed):
    assert value == pytest.approx(float(printed), abs=0.51 * 10.0 ** -len(printed.partition(".")[2]))


@pytest.mark.parametrize(
    ("table", "prior"),
    [("uniform_model_prior", "uniform"), ("inclusion_probability_one_third", "binomial(p=1/3)")],
)
def test_the_published_attitude_averages(table, prior):
    known = reference("published/reference.json")["bms_attitude"]
    average = lb.select(known["formula"], shared(ATTITUDE), model_prior=prior)
    for name, row in known["published"][table].items():
        assert_as_printed(average.inclusion[name], row["pip"])
        assert_as_printed(average[name].mean, row["mean"])
        assert_as_printed(average[name].sd, row["sd"])


def test_the_published_attitude_full_model_under_the_g_prior():
    known = reference("published/reference.json")["bms_attitude"]
    summary = lb.fit(known["formula"], shared(ATTITUDE), prior="g").summary()
    for name, row in known["published"]["full_model"].items():
        assert_as_printed(summary[name].mean, row["mean"])
        if row["sd"] != "NA":
            assert_as_printed(summary[name].sd, row["sd"])
    evidence = {
        len(m.terms): m.log_bayes_factor for m in lb.select(known["formula"], shared(ATTITUDE)).models[::-1]
    }
    published = known["published"]["log_marginal_likelihood_up_to_constant"]
    gap = float(published["full"]) - float(published["complaints_only"])
    assert evidence[6] - evidence[1] == pytest.approx(gap, abs=1e-4)
