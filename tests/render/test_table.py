"""Models side by side, and the footer that single fits share with them."""

import csv
import html
import io
import re
import shutil
import subprocess

import numpy as np
import pytest

import linbayes as lb
from linbayes.posterior.assumptions import Assumptions

ROWS = 240
RNG = np.random.default_rng(5)
FIRM = np.arange(ROWS) // 8
X = RNG.normal(size=ROWS) + RNG.normal(size=30)[FIRM]
DATA = {"x": X, "f": RNG.choice(["a", "b:c", "d"], ROWS), "firm": [f"firm {k}" for k in FIRM]}
DATA["y"] = X + 2 * RNG.normal(size=30)[FIRM] + RNG.normal(size=ROWS)
AWKWARD = ["[a]_b%c&d^e~f|g<h>#", "β² αΩ ≥ 5 µg", '*x\\y{z}$ "q" -- é', "=1+1"]


def revised_by(remedy):
    """The pooled fit, as if its checks had chosen this remedy."""
    found = Assumptions((lb.Finding("dependent_rows", "Rows have related errors.", serious=True),))
    return lb.Fit(lb.fit("y ~ x * f", DATA, checks=False).posterior.with_assumptions(found, remedy.posterior))


@pytest.fixture(scope="module")
def fits():
    with pytest.warns(lb.ConvergenceWarning):
        failed = lb.fit("y ~ x", DATA, sampler="metropolis", iterations=30, seed=1, checks=False)
    clustered = lb.fit("y ~ x * f", DATA, cluster="firm", checks=False)
    return {
        "pooled": revised_by(clustered),
        "clustered": clustered,
        "within": lb.fit("y ~ x | firm", DATA, cluster="firm"),
        "groups": lb.fit("y ~ x + (1 | firm)", DATA, prior="weak"),
        "failed": failed,
    }


def cells(table):
    return list(csv.reader(io.StringIO(table.to_csv())))


def interval(row):
    return f"[{row.low:.3f}, {row.high:.3f}]"


def test_the_footer_tells_the_models_apart(fits):
    table = lb.table(fits["within"], fits["groups"], keep="x", labels={2: "Mixed", "firm": "Firm"}, digits=3)
    within = [np.array(DATA[name]).reshape(30, 8) for name in "xy"]
    r = np.corrcoef([(each - each.mean(axis=1, keepdims=True)).ravel() for each in within])[0, 1]
    rows = {row[0]: row[1:] for row in cells(table)}
    assert rows["Parameter"] == ["(1)", "Mixed"]
    assert rows["x"] == [f"{fits[name].coefficients['x']:.3f}" for name in ("within", "groups")]
    assert rows["Fixed effects: Firm"] == ["Yes", ""]
    assert rows["Clusters"] == rows["Groups"][::-1] == ["Firm (30)", ""]
    assert (rows["Prior"], rows["N"]) == (["flat", "weak"], ["240", "240"])
    assert rows["Within R² (least squares)"] == [f"{r**2:.3f}", ""]
    assert "Priors in (1): coefficients: flat; sigma2: jeffreys." in rows
    assert table.to_pandas()["mean"].tolist() == [
        fits[name].coefficients["x"] for name in ("within", "groups")
    ]


def test_rows_come_as_kept_and_labels_reach_levels_and_interactions(fits):
    labels = {"f": "Kind", "x": "Dose", "f[d]": "Last"}
    table = lb.table(
        fits["clustered"], fits["within"], keep=["x:f", "sigma", "f"], labels=labels, inline=True
    )
    names = [row[0] for row in cells(table)]
    assert names[1:7] == ["Dose × Kind: b:c", "Dose × Last", "sigma", "Kind: b:c", "Last", "Response"]
    assert {"Reference levels in (1): Kind: a.", "Other terms: Dose."} < set(names)
    assert "Reference levels: f[a]." in str(fits["clustered"])


def test_a_revised_interval_is_marked_and_followed_by_the_revised_one(fits):
    pooled, clustered = (fits[name].summary(0.9)["x"] for name in ("pooled", "clustered"))
    rows = cells(lb.table(fits["pooled"], fits["clustered"], keep="x", digits=3, level=0.9))
    assert rows[2:4] == [
        ["", interval(pooled) + "†", interval(clustered)],
        ["† revised", interval(clustered), ""],
    ]


def test_a_remedy_that_gives_no_interval_still_marks_the_old_one():
    fit = revised_by(lb.fit("y ~ x * f", DATA, cluster="f", checks=False))
    assert cells(lb.table(fit, keep="x"))[3] == ["† revised", "no interval"]
    assert fit.derive("2 * x").interval == (-np.inf, np.inf)


@pytest.mark.parametrize("form", ["to_markdown", "to_latex", "to_html"])
def test_every_format_has_the_footer_and_the_warnings(fits, form):
    for name, words in {"failed": "did not converge", "pooled": "allow for clusters of firm"}.items():
        for output in lb.table(fits[name]), fits[name].summary():
            text = getattr(output, form)()
            assert re.search(r"\| N \| 240 |\nN & [^\n]*240|>N</th><td[^>]*>240<", text)
            assert any(words in line and not line.startswith("%") for line in text.splitlines())
    assert cells(lb.table(fits["within"], fits["failed"]))[0] == ["Parameter", "(1)", "(2)‡"]


def test_each_quantile_has_a_column():
    both, upper = (lb.fit("y ~ x", DATA, quantile=q, checks=False) for q in ([0.25, 0.75], 0.75))
    rows = {row[0]: row[1:] for row in cells(lb.table(both, upper, keep="x"))}
    assert rows["Quantile"] == ["0.25", "0.75", "0.75"]
    assert rows["x"][0] != rows["x"][1] == rows["x"][2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "xx"}, "No model has an estimate for 'xx'. Did you mean 'x'"),
        ({"labels": {"frim": "Firm"}}, "'frim'. Did you mean 'firm'"),
        ({"labels": ["A", "A"]}, "Two columns have the label 'A'"),
        ({"digits": -1}, "digits must be"),
    ],
)
def test_slips_are_named(fits, options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.table(fits["pooled"], fits["within"], **options)


def test_the_command_gives_the_same_table(fits, command, tmp_path):
    for name in "pooled", "within":
        fits[name].save(name)
    asked = "table", "pooled", "within", "--keep", "x", "--label", "1=OLS", "--label", "x=Dose >= 5"
    table = lb.table(fits["pooled"], fits["within"], keep="x", labels={1: "OLS", "x": "Dose >= 5"})
    assert command(*asked, "--format", "markdown").out == table.to_markdown()
    assert "related errors" in command(*asked, "--output", "t.tex").err
    assert (tmp_path / "t.tex").read_text(encoding="utf-8") == table.to_latex()
    assert [model["title"] for model in command(*asked, "--json").json["models"]] == ["OLS", "(2)"]
    assert ".tex" in command(*asked, "--output", "t.pdf").err


@pytest.fixture(scope="module")
def awkward(fits):
    columns = np.random.default_rng(1).normal(size=(4, ROWS)) * [[1], [1e9], [1e-12], [1]]
    fit = lb.fit("y ~ .", dict(zip(AWKWARD, columns, strict=True)) | {"y": DATA["y"]}, checks=False)
    return fit, lb.table(fit, fits["failed"], fits["pooled"], labels=AWKWARD[:3])


def test_names_stay_text(awkward):
    table = awkward[1]
    shown = re.findall(r'scope="row">([^<]*)<', table.to_html())
    assert set(AWKWARD) < set(map(html.unescape, shown))
    assert r"| \[a\]\_b%c\&d\^e\~f\|g\<h\>\# |" in table.to_markdown()
    assert {*AWKWARD[:3], "'=1+1"} < {row[0] for row in cells(table)}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    fit, table = awkward
    body = table.to_latex() + fit.summary(full=True, derive={"[g_1]": "2 * sigma"}).to_latex()
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + r"\end{document}"
    (tmp_path / "t.tex").write_text(page, encoding="utf-8")
    arguments = [shutil.which("pdflatex"), "-draftmode", "-interaction=nonstopmode", "t.tex"]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout
    assert b"Missing character" not in (tmp_path / "t.log").read_bytes()


def test_named_quantities_are_revised_and_can_be_repeated(fits):
    pooled, asked = fits["pooled"], {"a gap": "f[d] - f[b:c]", "up": "x > 1"}
    found, expected = pooled.derive(asked), fits["clustered"].derive(list(asked.values())).rows
    assert found["a gap"].mean == pytest.approx(pooled.coefficients["f[d]"] - pooled.coefficients["f[b:c]"])
    assert found["a gap"].interval == pytest.approx((expected[0].low, expected[0].high))
    assert found["up"].revised_probability == pytest.approx(expected[1].probability)
    again = pooled.summary(**pooled.summary(derive=asked).keywords)
    assert again.to_dict()["derived"] == found.to_dict()["derived"]
    assert pooled.derive("up = x >= 1").name == "up"
    for slip, message in ("x = 0", "'x' is a parameter"), (["a = x", "a = 2 * x"], "Two derived quantities"):
        with pytest.raises(lb.FormulaError, match=message):
            pooled.derive(slip)
