from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linbayes as lb
from tests.support.simulation import column, matrices, regression

DATA = regression()
X, Y = matrices(DATA)


def test_fit_arrays_takes_x_as_given():
    fit = lb.fit_arrays(X, Y)
    assert fit.names == ("x1", "x2", "x3", "x4", "sigma2")
    assert column(fit, "sd") == pytest.approx(column(lb.fit("y ~ .", DATA), "sd"))
    assert column(lb.fit_arrays(X[:, 1], list(Y)), "mean")[0] == pytest.approx(
        X[:, 1] @ Y / (X[:, 1] @ X[:, 1])
    )


def test_fit_arrays_keeps_a_frames_names_and_takes_weights():
    weights = np.linspace(1, 2, len(Y))
    fit = lb.fit_arrays(pd.DataFrame(X, columns=["one", "y", "a b", "TRUE"]), Y, weights=weights)
    assert [name.strip("`") for name in fit.names] == ["one", "y", "a b", "TRUE", "sigma2"]
    root = np.sqrt(weights)
    assert column(fit, "mean")[:4] == pytest.approx(np.linalg.lstsq(X * root[:, None], Y * root)[0])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[1:], "40 rows, but y"),
        ([["a"]], [1], "real numbers"),
        (X * 1j, Y, "real numbers"),
        (X[:, :0], Y, "one column"),
    ],
)
def test_arrays_that_do_not_fit_together(x, y, message):
    with pytest.raises(lb.DataError, match=message):
        lb.fit_arrays(x, y)


def test_draws_are_a_read_only_mapping_made_on_first_use():
    fit = lb.fit("y ~ x1 + I(x2^2)", DATA, chains=2, iterations=300)
    fit.summary(derive="x1 > 0")
    assert "draws" not in vars(fit.posterior)
    assert fit.draws["I(x2 ^ 2)"].shape == (2, 300)
    assert not fit.draws["x1"].flags.writeable
    assert "x9" not in fit.draws
    assert list(fit.draws.to_pandas()) == ["chain", "iteration", *fit.names]
    with pytest.raises(lb.LinbayesError, match="Did you mean 'sigma2'"):
        fit.draws["sigam2"]


def test_missing_rows_are_counted_by_column():
    data = {name: values.copy() for name, values in DATA.items()}
    data["x1"][:3] = data["y"][2:4] = data["x3"][10] = np.nan
    summary = lb.fit("y ~ x1 + x2", data).summary().to_dict()
    assert (summary["rows_used"], summary["rows_dropped"], summary["missing_by_column"]) == (
        36,
        4,
        {"x1": 3, "y": 2},
    )
    assert summary["findings"][0]["code"] == "rows_dropped"


def test_an_offset_and_a_model_with_no_coefficients():
    summary = lb.fit("y ~ 0 + offset(x1)", DATA).summary()
    assert summary["sigma2"].mean == pytest.approx(np.sum((Y - DATA["x1"]) ** 2) / (len(Y) - 2))
    assert "sigma2" in str(summary)


def test_labelled_prior_values_are_not_taken_by_position():
    with pytest.raises(lb.PriorError, match="has labels"):
        lb.Normal(pd.Series({"x2": 1, "x1": 2}), sd=1)
    assert lb.Normal(pd.Series([1, 2]), sd=1).mean == (1, 2)


def test_fit_arrays_takes_any_names():
    x, y = matrices(regression(rows=20, slopes=2))
    names = ["a`b", "c\\", "in"]
    assert lb.fit_arrays(x, y, names=names).names[:3] == tuple(names)


@pytest.mark.parametrize("again", ["old/rows.csv", "copy.csv", "old", "o*/*.csv", "grown.csv"])
def test_a_file_that_is_in_the_fit_already_is_refused(again, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").mkdir()
    text = pd.DataFrame(regression(rows=20, slopes=1)).to_csv(index=False)
    for name, content in ("old/rows.csv", text), ("copy.csv", text), ("grown.csv", text + "1,2\n"):
        Path(name).write_text(content)
    lb.fit("y ~ x1", "old/rows.csv").save("fit.linbayes")
    with pytest.raises(lb.DataError, match="count twice"):
        lb.load("fit.linbayes").update(again)


def test_new_rows_under_an_old_name_are_added_and_old_rows_in_a_frame_are_pointed_out(tmp_path):
    first, second = (pd.DataFrame(regression(rows=20, slopes=1, seed=seed)) for seed in (0, 1))
    first.to_csv(path := tmp_path / "rows.csv", index=False)
    fit = lb.fit("y ~ x1", path)
    second.to_csv(path, index=False)
    assert not fit.update(path).findings
    assert [finding.code for finding in fit.update(first[::-1]).findings] == ["added_again"]


def test_arrays_keep_their_masks_and_indexes():
    data = pd.DataFrame(regression(rows=20, slopes=1))
    expected = lb.fit("y ~ 0 + x1", data[1:]).summary()["x1"].mean
    masked = np.ma.masked_array(data["y"].to_numpy(), np.arange(20) == 0)
    assert lb.fit_arrays(data["x1"].to_numpy(), masked).summary()["x1"].mean == pytest.approx(expected)
    assert lb.fit_arrays(data[["x1"]][1:], data["y"][:0:-1]).summary()["x1"].mean == pytest.approx(expected)


def test_the_gist_does_not_judge_a_term_within_an_interaction():
    (sentence,) = lb.fit("log(wage) ~ education * union + experience", lb.example_data()).summary().gist
    assert "above 0 for experience." in sentence
    assert "includes 0 for education:union[yes], so" in sentence
