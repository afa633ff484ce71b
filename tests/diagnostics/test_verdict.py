import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import linbayes as lb
from linbayes.core.quantiles import QUANTILES
from linbayes.diagnostics.density import kernel_density
from linbayes.diagnostics.mixing import measure_mixing
from linbayes.diagnostics.moments import moments_are_reliable
from linbayes.diagnostics.verdict import ExactQuantiles, judge


def stationary(rng, shape, rho):
    """Standard normal chains with autocorrelation `rho`."""
    noise = rng.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise)


def kinds(draws):
    exact = ExactQuantiles(np.array(QUANTILES), np.tile(stats.norm.ppf(QUANTILES), (len(draws), 1)))
    return {failure.kind for failure in judge([""] * len(draws), draws, measure_mixing(draws), exact)}


@pytest.mark.parametrize(("shape", "rho"), [((200, 1, 1000), 0.0), ((10, 1, 4000), 0.8), ((50, 4, 500), 0.5)])
def test_healthy_runs_raise_a_false_alarm_at_most_once_in_100(shape, rho):
    rng = np.random.default_rng(0)
    assert sum(bool(kinds(stationary(rng, shape, rho))) for _ in range(100)) <= 1


def test_each_kind_of_trouble_is_caught():
    rng = np.random.default_rng(0)
    sound = stationary(rng, (1, 4, 1000), 0.3)
    assert "ess" in kinds(stationary(rng, (1, 4, 1000), 0.99))
    assert "rhat" in kinds(sound + np.array([0, 0, 0, 1.5])[:, None])
    assert "rhat" in kinds(sound * np.array([1, 1, 1, 4])[:, None])
    assert kinds(sound + 0.2) == kinds(sound * 1.25) == {"exact"}
    assert kinds(sound * 0 + 0.1) == {"stuck"}
    assert kinds(sound[:, :, :3]) == {"short"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 19, 20, 45, 4000])
def test_short_and_constant_chains_give_no_number_that_they_cannot_support(length):
    rng = np.random.default_rng(0)
    diagnosis = lb.diagnose({"moving": rng.normal(size=length), "still": np.full(length, 0.1)})
    still = diagnosis.to_dict()["parameters"][1]
    assert (still["mean"], still["rhat"], still["geweke_z"], still["total_needed"]) == (
        0.1,
        None,
        [None],
        [None],
    )
    assert "cannot be trusted" in str(diagnosis)


def test_a_ratio_has_no_reliable_moments_and_a_skewed_quantity_has():
    a, b = np.random.default_rng(0).normal(size=(2, 10_000))
    assert not moments_are_reliable(a / (b + 1))
    assert all(map(moments_are_reliable, [a, np.exp(a), a / (b + 8)]))


@pytest.mark.parametrize(("law", "lower"), [(stats.norm(1e9, 3), None), (stats.expon(scale=1e-30), 0.0)])
def test_kernel_density_follows_the_true_one(law, lower):
    points, heights = kernel_density(law.rvs(200_000, random_state=0), lower)
    assert np.abs(heights - law.pdf(points)).max() < 0.06 * heights.max()
    assert np.trapezoid(heights, points) == pytest.approx(1, abs=0.02)
