"""Small simulated data sets to try things on. The manual works through each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from linbayes.core.checking import require_choice
from linbayes.core.polars import pl

Columns = dict[str, Any]


def _wages(rng: Generator) -> Columns:
    rows = 400
    education = np.clip(rng.normal(13, 2.5, rows), 8, 20).round()
    experience = rng.integers(0, 41, rows)
    union = rng.random(rows) < 0.25
    region = rng.choice(["North", "South", "East", "West"], rows)
    log_wage = 1.2 + 0.09 * education + 0.04 * experience - 0.0007 * experience**2 + 0.15 * union
    log_wage += 0.05 * (region == "West") - 0.1 * (region == "South") + rng.normal(0, 0.35, rows)
    return {
        "wage": np.exp(log_wage).round(2),
        "education": education.astype(int),
        "experience": experience,
        "union": np.where(union, "yes", "no"),
        "region": region,
        "hours": np.clip(rng.normal(38, 6, rows), 10, 60).round().astype(int),
    }


def _panel(rng: Generator) -> Columns:
    state, year = np.divmod(np.arange(600), 15)
    reformer, drift = state < 20, rng.normal(0, 0.8, (40, 15)).cumsum(axis=1).ravel()
    law = reformer & (year >= 7)
    crime = 40 + rng.normal(0, 6, 40)[state] - 0.4 * year + drift
    return {
        "state": [f"S{number + 1:02}" for number in state],
        "year": 2005 + year,
        "since": np.where(reformer, year - 7, -1),
        "law": law.astype(int),
        "crime": (crime - 1.0 * law).round(2),
    }


def _trial(rng: Generator) -> Columns:
    arm, before = np.repeat([0, 1, 2], 50), rng.normal(150, 12, 150).round()
    after = 45 + 0.7 * before - np.array([0, 5, 9])[arm] + rng.normal(0, 8, 150)
    return {
        "arm": np.array(["control", "low", "high"])[arm],
        "sex": rng.choice(["female", "male"], 150),
        "before": before.astype(int),
        "after": after.round().astype(int),
    }


def _schools(rng: Generator) -> Columns:
    school = np.repeat(np.arange(30), rng.integers(5, 40, 30))
    hours, program = rng.uniform(0, 10, len(school)).round(1), school % 2
    score = 50 + 2 * hours + 3 * program + rng.normal(0, 4, 30)[school] + rng.normal(0, 6, len(school))
    names = [f"school {number + 1}" for number in school]
    return {"school": names, "program": program, "hours": hours, "score": score.round(1)}


def _sales(rng: Generator) -> Columns:
    price, errors = 10 + rng.normal(0, 0.4, 80).cumsum().round(2), rng.normal(0, 1.5, 80)
    for year in range(1, 80):
        errors[year] += 0.7 * errors[year - 1]
    return {
        "year": np.arange(1945, 2025),
        "price": price.round(2),
        "sales": (80 - 2 * price + errors).round(1),
    }


def _assay(rng: Generator) -> Columns:
    dose = rng.uniform(0, 2, 200).round(2)
    return {"dose": dose, "level": np.maximum(np.exp(dose + rng.normal(-0.7, 0.6, 200)), 1).round(2)}


def _houses(rng: Generator) -> Columns:
    area = rng.uniform(50, 220, 120).round()
    price = 60 + 2.5 * area + rng.normal(0, 30, 120)
    price[np.argsort(area)[[-9, -4, -2]]] /= 10
    return {"area": area.astype(int), "price": price.round(1)}


def _markers(rng: Generator) -> Columns:
    markers = (rng.normal(size=(100, 20)) + 0.5 * rng.normal(size=(100, 1))).round(2)
    risk = markers[:, [2, 6, 11]] @ [1.0, -0.7, 0.5] + rng.normal(size=100)
    return {"risk": risk.round(2), **{f"m{place + 1}": column for place, column in enumerate(markers.T)}}


class Example(NamedTuple):
    """A data set, and the first model that one would try on it."""

    simulate: Callable[[Generator], Columns]
    seed: int
    file: str
    about: str
    formula: str
    derive: tuple[str, ...] = ()


EXAMPLES = {
    "wages": Example(
        _wages,
        1,
        "simulated.csv",
        "the wages of 400 simulated workers",
        "log(wage) ~ education + experience + I(experience^2) + union + region",
        ("exp(union[yes]) - 1",),
    ),
    "panel": Example(_panel, 2, "panel.csv", "crime in 40 simulated states", "crime ~ law | state + year"),
    "trial": Example(_trial, 3, "trial.csv", "a simulated trial of 150 patients", "after ~ before + arm"),
    "schools": Example(
        _schools, 4, "schools.csv", "pupils in 30 simulated schools", "score ~ hours + program"
    ),
    "sales": Example(_sales, 5, "sales.csv", "80 years of simulated sales", "sales ~ price"),
    "assay": Example(_assay, 6, "assay.csv", "200 simulated samples", "log(level) ~ dose"),
    "houses": Example(_houses, 7, "houses.csv", "the prices of 120 simulated houses", "price ~ area"),
    "markers": Example(_markers, 8, "markers.csv", "20 markers of 100 simulated patients", "risk ~ ."),
}
EXAMPLE_FILE, EXAMPLE_FORMULA = EXAMPLES["wages"].file, EXAMPLES["wages"].formula


def example_data(name: str = "wages") -> "pl.DataFrame":
    """A simulated data set, whose true model is known.

    Args:
        name: One of these.

            - "wages": log(wage) is 1.2 + 0.09 education + 0.04 experience - 0.0007 experience^2, with 0.15 more in a
              union, 0.1 less in the South, 0.05 more in the West, and noise of SD 0.35. Hours have no effect.
            - "panel": half of the states pass a law in 2012, which lowers crime by 1.0. Each state's crime drifts.
              `since` counts the years since then, and is -1 in states without the law.
            - "trial": the low dose lowers blood pressure by 5, and the high dose by 9. Sex has no effect.
            - "schools": a program in half of the schools adds 3 points, and an hour's study 2. Schools have an SD of 4.
            - "sales": a unit of price lowers sales by 2. Errors have an autocorrelation of 0.7.
            - "assay": a unit of dose adds 1.0 to log(level). Levels under 1 are recorded as 1.
            - "houses": a square metre adds 2.5 to the price. Three prices have lost a digit.
            - "markers": only m3, m7 and m12 matter, with the slopes 1.0, -0.7 and 0.5.
    """
    require_choice("example", name, EXAMPLES)
    example = EXAMPLES[name]
    return pl.DataFrame(example.simulate(np.random.default_rng(example.seed)))
