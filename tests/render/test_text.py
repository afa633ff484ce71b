import math

import pytest

import linbayes as lb
from linbayes.render import numbers
from tests.support.simulation import regression

DATA = regression(rows=50)


@pytest.mark.parametrize(
    ("values", "spread", "expected"),
    [
        ([3.65827, 2.20886, -0.67392], 2.2, ["3.66", "2.21", "-0.67"]),
        ([-1.4612e-7, 5.867e-8], 5.867e-8, ["-1.461e-7", "5.87e-8"]),
        ([4_512_345.6, 1_200_000.1], 1.2e6, ["4512346", "1200000"]),
        ([1.2345e14, 2e13], 2e13, ["1.234e14", "2.00e13"]),
        ([1.00211681, 0.00042979], 0.00042979, ["1.002117", "0.000430"]),
        ([-0.0001, math.nan], 1.0, ["0.00", "-"]),
        ([3.0000000000000004, 0.0], 0.0, ["3", "0"]),
    ],
)
def test_digits_suit_the_row(values, spread, expected):
    assert numbers.to_spread(values, spread) == expected


@pytest.mark.parametrize("sampler", ["exact", "gibbs"])
def test_awkward_names_and_sizes_fit_100_columns(sampler):
    data = {
        "long name " * 12: DATA["x1"] * 1e9,
        "身長": DATA["x2"] + 1e9,
        "a\x1b[2J\nb": DATA["x3"],
        "y": DATA["y"],
    }
    text = str(lb.fit("y ~ .", data, sampler=sampler, seed=1).summary(full=True, show_standardized=True))
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text
    assert "HPD low" in text


def test_names_stay_text_in_every_format():
    summary = lb.fit("y ~ .", {"<b>_a|$": DATA["x1"], "=1+1": DATA["x2"], "y": DATA["y"]}).summary()
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;_a|$" in summary._repr_html_()
    assert r"\<b\>\_a\|\$" in summary.to_markdown()
    assert r"$<$b$>$\_a$|$\$" in summary.to_latex()
    assert not any(line.startswith(("=", '"=')) for line in summary.to_csv().splitlines())


def test_frames_hold_the_json_numbers():
    summary = lb.fit("y ~ .", DATA).summary(derive="x1 > 0")
    rows = summary.to_dict()["parameters"]
    assert summary.to_polars().to_dicts()[:-1] == rows
    assert summary.to_pandas()["sd"].tolist()[:-1] == [row["sd"] for row in rows]
