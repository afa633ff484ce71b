"""Simulated data sets, sound or with one broken assumption, whose true slope on x is known."""

from typing import NamedTuple

import numpy as np

import linbayes as lb

SLOPE = 0.5


class Case(NamedTuple):
    formula: str
    data: dict
    options: dict
    truth: float = SLOPE


class Outcome(NamedTuple):
    codes: list
    covered: bool
    """By the model's own interval."""
    mended: bool | None
    """By the interval under the first remedy, where there is one."""


def covariate(rng, rows):
    kind = rng.integers(5)
    if kind == 4:
        return rng.permutation(np.arange(rows) < max(5, rows * rng.uniform(0.15, 0.5))).astype(float)
    draw = rng.normal, rng.uniform, rng.exponential, lambda size: rng.integers(0, 12, size)
    values = draw[kind](size=rows).astype(float)
    return values / values.std()


def size(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def autoregressive(rng, rho, shape):
    values = rng.normal(size=shape)
    for step in range(1, len(values)):
        values[step] = rho * values[step - 1] + np.sqrt(1 - rho**2) * values[step]
    return values


def unused(rng, rows, count):
    kinds = (
        lambda: rng.normal(size=rows),
        lambda: rng.integers(0, size(rng, 2, rows), rows),
        lambda: np.char.add("k", rng.integers(0, size(rng, 2, 60), rows).astype(str)),
        lambda: np.arange(rows) // size(rng, 2, max(3, rows // 3)),
        lambda: rng.permutation(rows),
    )
    return {f"u{place}": kinds[rng.integers(len(kinds))]() for place in range(count)}


def case(rng, x, noise, more=None, terms="", shuffled=True, others=None, **options):
    rows = len(x)
    controls = {f"z{place}": covariate(rng, rows) for place in range(rng.integers(4))}
    data = {"y": 1 + SLOPE * x + 0.3 * sum(controls.values()) + noise, "x": x, **controls, **(more or {})}
    data |= unused(rng, rows, rng.integers(8) if others is None else others)
    order = rng.permutation(rows) if shuffled and rng.random() < 0.5 else np.arange(rows)
    return Case(
        " + ".join(["y ~ x", *controls]) + terms,
        {name: values[order] for name, values in data.items()},
        options,
    )


def labels(rng, codes):
    codes = rng.permutation(codes.max() + 1)[codes]
    return np.char.add("g", codes.astype(str)) if rng.random() < 0.5 else codes + 100


def sound(rng, others=None):
    rows = size(rng, 20, 3000)
    return case(rng, covariate(rng, rows), rng.normal(size=rows), others=others)


def sound_among_50_columns(rng):
    return sound(rng, 50)


def sound_with_skewed_or_heavy_tails(rng):
    rows = size(rng, 30, 3000)
    return case(
        rng,
        covariate(rng, rows),
        rng.exponential(size=rows) if rng.random() < 0.5 else rng.standard_t(5, rows),
    )


def sound_panel(rng):
    unit, year = np.indices((size(rng, 8, 100), size(rng, 2, 15))).reshape(2, -1)
    effects = rng.normal(size=unit.max() + 1)[unit]
    x = effects + autoregressive(rng, 0.8, (year.max() + 1, unit.max() + 1)).T.ravel()
    terms = " | unit + year" if rng.random() < 0.5 else " + factor(unit) + factor(year)"
    return case(
        rng, x, effects + rng.normal(size=len(x)), {"unit": labels(rng, unit), "year": year + 2000}, terms
    )


def sound_under_student(rng):
    rows = size(rng, 40, 600)
    return case(rng, covariate(rng, rows), rng.standard_t(3, rows), errors="t(4)", seed=1)


def unequal_variance(rng):
    x = covariate(rng, size(rng, 60, 3000))
    centred, strength = (x - x.mean()) / x.std(), rng.uniform(0.3, 0.8)
    spread = (
        np.exp(strength * centred.clip(-3, 3)) if rng.random() < 0.6 else 1 + 3 * strength * np.abs(centred)
    )
    return case(rng, x, spread * rng.normal(size=len(x)))


def sites(rng):
    count = size(rng, 8, 150)
    site = np.repeat(np.arange(count), 2 + rng.poisson(size(rng, 2, 40) * rng.uniform(0.3, 1.7, count)))
    x = covariate(rng, max(count, 10))[:count][site] + rng.choice([0, 0.5]) * rng.normal(size=len(site))
    errors = rng.uniform(0.3, 1) * rng.normal(size=count)[site] + rng.normal(size=len(site))
    return case(rng, x, errors, {"site": labels(rng, site)})


def panel(rng):
    units, years = size(rng, 15, 100), size(rng, 6, 25)
    unit, year = np.indices((units, years)).reshape(2, -1)
    law = (year >= rng.integers(1, 2 * years - 2, units)[unit]).astype(float)
    x = law if rng.random() < 0.5 else autoregressive(rng, 0.9, (years, units)).T.ravel()
    errors = (
        autoregressive(rng, rng.uniform(0.5, 0.9), (years, units)).T.ravel() + rng.normal(size=units)[unit]
    )
    terms = " | unit + year" if rng.random() < 0.5 else " + factor(unit) + factor(year)"
    return case(rng, x, errors, {"unit": labels(rng, unit), "year": year + 2000}, terms)


def series(rng):
    rows = size(rng, 50, 1000)
    x = autoregressive(rng, 0.9, rows) if rng.random() < 0.7 else np.linspace(0, 3, rows)
    time = {"period": np.arange(rows)} if rng.random() < 0.6 else {}
    return case(rng, x, autoregressive(rng, rng.uniform(0.4, 0.9), rows), time, shuffled=bool(time))


def censored(rng):
    rows = size(rng, 80, 1500)
    found = case(rng, covariate(rng, rows), rng.normal(size=rows), seed=1)
    found.data["y"] = np.maximum(y := found.data["y"], np.quantile(y, rng.uniform(0.12, 0.5)).round(2))
    return found


def bend(rng):
    """The slope is the one at x = 0."""
    x = rng.uniform(-1, 2.5, size(rng, 80, 2000))
    return case(rng, x, rng.uniform(0.4, 1) * x**2 + rng.normal(size=len(x)))


def slip(rng):
    """One value of x has lost its decimal point."""
    x = rng.uniform(1, 5, size(rng, 30, 1500))
    found = case(rng, x, rng.normal(size=len(x)))
    found.data["x"][rng.integers(len(x))] *= rng.choice([10, 100])
    return found


def skewed(rng):
    """The treatment changes the mean by stretching a long tail."""
    x = rng.permutation(np.arange(size(rng, 200, 1000)) % 2).astype(float)
    return case(rng, x, (1 + x) * (rng.exponential(size=len(x)) - 1), errors="t", seed=1)


def nested(rng):
    """Each row's class and school, and errors with an effect of each class."""
    count = size(rng, 40, 200)
    group = np.repeat(np.arange(count), 2 + rng.poisson(size(rng, 2, 15), count))
    errors = rng.uniform(0.3, 1) * rng.normal(size=count)[group] + rng.normal(size=len(group))
    return group, group // rng.integers(3, 7), errors


def sound_with_groups(rng):
    group, school, errors = nested(rng)
    more = {"group": labels(rng, group), "school": labels(rng, school)}
    return case(rng, covariate(rng, len(group)), errors, more, " + (1 | group)")


def sound_with_sigma_by(rng):
    x = covariate(rng, size(rng, 60, 2000))
    return case(rng, x, np.exp(0.4 * x) * rng.normal(size=len(x)), sigma_by="x", seed=1)


def sound_with_ar1(rng):
    found = series(rng)
    return found._replace(options={"errors": "ar1(period)" if "period" in found.data else "ar1"})


def sound_when_censored(rng):
    found = censored(rng)
    return found._replace(options=found.options | {"censored_below": found.data["y"].min()})


def sound_quantile(rng):
    x = covariate(rng, size(rng, 100, 3000))
    return case(rng, x, (1 + (x - x.min())) * rng.normal(size=len(x)), quantile=rng.choice([0.2, 0.5, 0.9]))


def sound_with_counts(rng):
    x = rng.integers(0, 12, size(rng, 200, 20_000))
    y = (SLOPE * x + 2 * rng.normal(size=len(x))).round()
    (x, y), counts = np.unique([x, y], axis=1, return_counts=True)
    return Case("y ~ x", {"x": x, "y": y, "n": counts, "id": np.arange(len(x))}, {"counts": "n"})


def sound_and_sparsely_crossed(rng):
    rows = size(rng, 500, 3000)
    more = {name: rng.integers(0, rows // rng.integers(3, 10), rows) for name in "ab"}
    effects = rng.normal(size=rows)
    return case(
        rng,
        covariate(rng, rows),
        effects[more["a"]] - effects[more["b"]] + rng.normal(size=rows),
        more,
        " | a + b",
    )


def sound_and_large(rng):
    rows = size(rng, 9000, 100_000)
    return case(rng, covariate(rng, rows), rng.standard_t(rng.choice([5, 100]), rows))


def large_with_unequal_variance(rng):
    x = covariate(rng, size(rng, 9000, 100_000))
    return case(rng, x, (1 + rng.uniform(0.3, 2) * np.abs(x - x.mean())) * rng.normal(size=len(x)))


def large_with_scattered_groups(rng):
    rows = size(rng, 9000, 200_000)
    site = rng.integers(0, rows // size(rng, 3, 300), rows)
    errors = rng.uniform(0.2, 0.8) * rng.normal(size=rows)[site] + rng.normal(size=rows)
    return case(rng, covariate(rng, rows)[site], errors, {"site": labels(rng, site)})


def large_with_a_slip(rng):
    x = rng.uniform(1, 5, size(rng, 9000, 100_000))
    found = case(rng, x, rng.normal(size=len(x)))
    found.data["x"][rng.integers(len(x))] *= rng.choice([10, 100, 1000])
    return found


def groups_within_schools(rng):
    group, school, errors = nested(rng)
    x, effects = rng.normal(size=(2, school.max() + 1))[:, school]
    more = {"group": labels(rng, group), "school": labels(rng, school)}
    return case(rng, x, errors + rng.uniform(0.5, 1) * effects, more, " + (1 | group)", seed=1)


def groups_with_their_own_slopes(rng):
    group, _, errors = nested(rng)
    x = rng.normal(size=len(group))
    errors += rng.uniform(0.3, 0.8) * rng.normal(size=len(x))[group] * x
    return case(rng, x, errors, {"group": labels(rng, group)}, " + (1 | group)", seed=1)


def sites_under_sigma_by(rng):
    return sites(rng)._replace(options={"sigma_by": "x", "seed": 1})


SOUND = sound, sound_among_50_columns, sound_with_skewed_or_heavy_tails, sound_panel, sound_under_student
SOUND += sound_with_groups, sound_with_sigma_by, sound_with_ar1, sound_when_censored, sound_quantile
SOUND += sound_with_counts, sound_and_sparsely_crossed, sound_and_large
TROUBLED = unequal_variance, sites, panel, series, censored, bend, slip, skewed
TROUBLED += large_with_unequal_variance, large_with_scattered_groups, large_with_a_slip
TROUBLED += groups_within_schools, groups_with_their_own_slopes, sites_under_sigma_by


def outcome(make, seed):
    formula, data, options, truth = make(np.random.default_rng(seed))
    fit = lb.fit(formula, data, **options)
    found = fit.posterior.assumptions.findings

    def covers(fit):
        rows = {row.name: row for row in fit.summary().parameters}
        return "x" in rows and rows["x"].low <= truth <= rows["x"].high

    remedy = {"formula": formula, **options, **found[0].remedy} if found and found[0].remedy else None
    return Outcome(
        [each.code for each in found],
        covers(fit),
        remedy and covers(lb.fit(data=data, checks=False, **remedy)),
    )
