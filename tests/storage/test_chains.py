import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import linbayes as lb
from tests.support.simulation import matrices, regression

DRAWS = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 3, 200)), strict=True))
TABLE = pd.DataFrame(
    {"chain": np.repeat([1, 2, 3], 200), "iteration": np.tile(np.arange(200), 3)}
    | {name: values.ravel() for name, values in DRAWS.items()}
)


def numbers(chains, **options):
    return lb.diagnose(chains, **options).to_polars().select("name", "chain", "mcse", "rhat", "geweke_z")


@pytest.mark.parametrize(
    "write",
    [
        lambda path: TABLE.to_csv(path),
        lambda path: TABLE.assign(remarks="checked").to_csv(path, index=False),
        lambda path: TABLE.drop(columns="iteration").to_csv(path, index=False, sep=";", decimal=","),
        lambda path: TABLE.drop(columns="chain").to_csv(path, index=False),
        lambda path: TABLE.sample(frac=1, random_state=0).sort_values("chain").to_csv(path, index=False),
        lambda path: TABLE.sort_values(["iteration", "chain"]).to_csv(path, index=False),
        lambda path: (
            TABLE.rename(columns={"chain": ".chain", "iteration": ".iteration"})
            .assign(**{".draw": range(600), "energy__": 1.0})
            .to_csv(path, index=False)
        ),
        lambda path: TABLE.assign(chain="run " + TABLE.chain.astype(str)).to_csv(path, index=False),
    ],
)
def test_the_layouts_of_other_programs_give_the_same_chains(write, tmp_path):
    write(tmp_path / "chains.csv")
    assert numbers(tmp_path / "chains.csv").equals(numbers(DRAWS))


def test_each_of_several_files_is_a_chain(tmp_path):
    for chain, rows in TABLE.groupby("chain"):
        rows[["a", "b"]].to_csv(tmp_path / f"run_{chain}.csv", index=False)
    assert numbers(f"{tmp_path}/run_*.csv").equals(numbers(DRAWS))


def test_comments_among_the_draws_are_passed_over(tmp_path):
    header, *rows = TABLE[["a", "b"]][:200].to_csv(index=False).splitlines()
    lines = [
        "# model = m",
        header,
        "# Adaptation terminated",
        "# 0.9, 1.1, 0.3",
        *rows,
        "# ",
        "#  Elapsed Time: 1 s",
    ]
    (tmp_path / "stan.csv").write_text("\n".join(lines))
    assert numbers(tmp_path / "stan.csv").equals(numbers({name: values[0] for name, values in DRAWS.items()}))


def test_unequal_chains_are_cut_to_their_last_draws_and_it_is_said():
    assert numbers(TABLE[50:]).equals(numbers({name: values[:, 50:] for name, values in DRAWS.items()}))
    assert "last 150" in str(lb.diagnose(TABLE[50:]))


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        (TABLE.assign(a=TABLE.a.where(TABLE.index != 6)), "'a' is missing or infinite in row 7"),
        (TABLE.melt(["chain", "iteration"]), "'variable' .* does not hold numbers"),
        (TABLE.drop(columns="chain").sort_values("iteration"), "repeats a value"),
        (TABLE[["chain"]], "no parameters"),
        ({"a": DRAWS["a"], "b": DRAWS["b"][:2]}, "same shape"),
        (np.zeros((1000, 3)), "number of chains is 1,000"),
    ],
)
def test_what_is_not_chains_is_refused(chains, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.diagnose(chains)


def test_a_fit_its_file_and_its_draws_have_one_diagnosis(command):
    data = regression()
    fit = lb.fit("y ~ .", data, sampler="metropolis", iterations=5000, chains=2, seed=1)
    fit.save("fit.linbayes")
    fit.draws.save("draws.csv")
    own = fit.diagnose(lags=[2, 3]).to_dict()
    assert command("diagnose", "fit.linbayes", "--lag=2", "--lag=3", "--json").json == own
    assert (
        command("diagnose", "draws.csv", "--lag=2", "--lag=3", "--json").json["parameters"]
        == own["parameters"]
    )
    assert "tuning loop 2" in command("diagnose", "fit.linbayes", "--show", "x1").out
    assert fit.diagnose(show="x1").to_polars()["name"].equals(pl.Series(["x1", "x1"]))

    (x, y), draws = matrices(data), fit.posterior.draws.reshape(5, -1)
    deviance = -2 * stats.norm.logpdf(y[:, None], x @ draws[:4], np.sqrt(draws[4])).sum(axis=0)
    at_mean = -2 * stats.norm.logpdf(y, x @ draws[:4].mean(axis=1), np.sqrt(draws[4].mean())).sum()
    error = 2 * lb.diagnose(deviance.reshape(2, -1)).to_dict()["parameters"][0]["mcse"]
    assert own["dic"] == pytest.approx(2 * deviance.mean() - at_mean, abs=4 * error)
