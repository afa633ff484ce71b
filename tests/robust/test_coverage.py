import pytest

from tests.robust.coverage import CLUSTERS, coverage


@pytest.mark.parametrize("clusters", CLUSTERS)
@pytest.mark.parametrize("hard", [False, True])
def test_intervals_cover_at_least_93_percent_within_the_error_of_a_short_simulation(clusters, hard):
    repeats = 300
    shares = coverage(clusters, repeats, hard)
    assert shares.mean() > 0.93 - 2 * (0.93 * 0.07 / shares.size / repeats) ** 0.5
    assert shares.mean() < 0.98
