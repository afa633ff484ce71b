"""A factor with many levels stays out of the way of the coefficients that matter."""

import numpy as np
import polars as pl
import pytest

import linbayes as lb


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    states = [f"s{number:02}" for number in range(30)] * 10
    return pl.DataFrame({"y": rng.normal(size=300), "x": rng.normal(size=300), "state": states})


def test_it_is_folded_in_what_people_read(data, tmp_path):
    fit = lb.fit("y ~ x + state", data)
    fit.report(tmp_path / "report.html")
    summary = fit.summary()
    for text in repr(summary), summary.to_markdown(), (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert "state (29 coefficients)" in text and "state[s07]" not in text
    assert "state" not in " ".join(summary.gist)
    assert [label.get_text() for label in fit.plot("coefficients").axes[0].get_yticklabels()] == ["x"]


def test_it_is_whole_on_request_and_for_programs(data):
    fit = lb.fit("y ~ x + state", data)
    for text in repr(fit.summary(full=True)), repr(fit.summary(show="state")), fit.summary().to_csv():
        assert "state[s07]" in text and "coefficients)" not in text
    assert len(fit.summary().to_dict()["parameters"]) == 32


def test_it_is_listed_where_there_is_nothing_else(data):
    assert "state[s07]" in repr(lb.fit("y ~ state", data))


def test_a_model_without_groups_says_so(data):
    fit = lb.fit("y ~ x", data)
    with pytest.raises(lb.LinbayesError, match="has no groups"):
        fit.group_effects()
    with pytest.raises(lb.LinbayesError, match="has no group effects"):
        fit.loo(by="state")
