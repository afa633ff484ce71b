import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import linbayes as lb
from tests.support.simulation import column, regression

DATA = regression(rows=60) | {"f": list("abc") * 20, "w": np.linspace(1, 3, 60)}
FORMULA = "y ~ poly(x1, 2) + scale(x2) + f"
KEPT = Path(__file__).with_name("version_1")


def rows(span):
    return {name: values[span] for name, values in DATA.items()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": {"f": lb.Normal([1, 2], covariance=[[1, 1 / 3], [1 / 3, 1]]), "*": "weak"}, "weights": "w"},
        {
            "sampler": "metropolis",
            "start": {"sigma2": 2},
            "standardize": True,
            "subset": "x3 > 0",
            "missing": -9,
        },
    ],
)
def test_a_loaded_fit_is_the_same_fit(options, tmp_path):
    fit = lb.fit(FORMULA, DATA, **options)
    fit.save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert loaded.posterior.request == fit.posterior.request
    assert loaded.summary(derive="sigma").to_dict() == fit.summary(derive="sigma").to_dict()


@pytest.mark.parametrize(
    "name", ["exact", "student", "metropolis", "lasso", "weak_without_intercept", "absorbed", "codes"]
)
def test_files_of_version_1_open_whole(name):
    expected = json.loads((KEPT / f"{name}.json").read_text(encoding="utf-8"))
    fit = lb.load(KEPT / f"{name}.linbayes")
    summary = fit.summary().to_dict()
    for key in "formula", "rows_used", "rows_dropped", "sampler", "seed", "priors":
        assert summary[key] == expected[key]
    assert [finding["code"] for finding in summary["findings"]] == [f["code"] for f in expected["findings"]]
    for row, known in zip(summary["parameters"], expected["parameters"], strict=True):
        assert row["name"] == known.pop("name")
        assert {key: row[key] for key in known} == pytest.approx(known, rel=1e-6)
    predicted = fit.predict(expected["new_row"]).to_dict()["predictions"][0]
    assert predicted["mean"] == pytest.approx(expected["prediction"], rel=1e-4)


def test_the_file_holds_no_rows(tmp_path):
    for size in 100, 100_000:
        lb.fit("y ~ .", regression(rows=size)).save(tmp_path / f"{size}.linbayes")
    small, large = ((tmp_path / f"{size}.linbayes").stat().st_size for size in (100, 100_000))
    assert abs(large - small) < 50


def test_any_damage_gives_a_clear_error_or_does_no_harm(tmp_path):
    fit, path = lb.fit(FORMULA, DATA, seed=1), tmp_path / "fit.linbayes"
    fit.save(path)
    sound, refused = path.read_bytes(), 0
    for place in range(0, len(sound), 17):
        for damaged in sound[:place], sound[:place] + bytes([sound[place] ^ 0x55]) + sound[place + 1 :]:
            path.write_bytes(damaged)
            try:
                assert np.array_equal(lb.load(path).posterior.model.r, fit.posterior.model.r)
            except lb.DataError as error:
                refused += "damaged" in str(error)
    assert refused > len(sound) / 17


def test_a_newer_file_says_to_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.linbayes", "w") as archive:
        archive.writestr("fit.json", json.dumps({"format": "linbayes-fit", "version": 3}))
    with pytest.raises(lb.DataError, match=r"newer.*Upgrade"):
        lb.load(tmp_path / "new.linbayes")


@pytest.mark.parametrize(
    "options", [{}, {"prior": "weak", "weights": "w"}, {"prior": "g", "standardize": True}]
)
def test_an_update_equals_one_fit_on_all_rows(options, tmp_path):
    lb.fit("y ~ x1 + x2 + f", rows(slice(20)), **options).save(tmp_path / "fit.linbayes")
    updated = lb.load(tmp_path / "fit.linbayes").update(rows(slice(20, 21))).update(rows(slice(21, None)))
    whole = lb.fit("y ~ x1 + x2 + f", DATA, **options)
    assert updated.summary().to_dict()["rows_used"] == 60
    for key in "mean", "sd", "hpd_low":
        assert column(updated, key) == pytest.approx(column(whole, key), rel=1e-7)


def test_an_update_learns_scale_again_and_keeps_the_levels():
    first = rows(slice(20))
    updated = lb.fit("y ~ scale(x2)", first).update(rows(slice(20, None)))
    by_hand = DATA | {"x2": (DATA["x2"] - DATA["x2"].mean()) / DATA["x2"].std(ddof=1)}
    assert column(updated, "mean") == pytest.approx(column(lb.fit("y ~ x2", by_hand), "mean"))
    with pytest.raises(lb.DataError, match="new level 'z'"):
        lb.fit("y ~ f", first).update(first | {"f": ["z"] * 20})


def test_a_large_prior_covariance_is_kept_whole(tmp_path):
    root = np.random.default_rng(0).normal(size=(520, 600))
    fit = lb.fit("y ~ .", regression(rows=30, slopes=519), prior=lb.Conjugate(covariance=root @ root.T))
    fit.save(tmp_path / "fit.linbayes")
    assert lb.load(tmp_path / "fit.linbayes").posterior.request == fit.posterior.request
