"""A suggestion mends a slip in typing, and never changes the meaning."""

import pytest

from linbayes.core.wording import suggestion

SLIPS = (
    "lgo log, hieght height, educaton education, wagge wage, wages wage, regian region, burnin burn_in, "
    "BODY.MASS body_mass, b:a a:b, region[Soth] region[South]"
)
OTHER_NAMES = (
    "asinh sin, asin sin, sinc sin, maximum max, fmax max, mad max, cot cos, exp2 exp, Age² Age, weight height, "
    "female male, unmarried married, Iraq Iran, Austria Australia, 2019 2018, -1 1, pm2.5 pm25, x11 x1, "
    "log_wage wage, income_m income_f, sigma sigma2, I(x^3) I(x^2), g[A] g[B], <5 >5"
)


@pytest.mark.parametrize(("typed", "known"), [pair.split() for pair in SLIPS.split(", ")])
def test_a_slip_is_mended(typed, known):
    assert suggestion(typed, ["other", known]) == f"Did you mean '{known}'?"


@pytest.mark.parametrize(("typed", "known"), [pair.split() for pair in OTHER_NAMES.split(", ")])
def test_another_name_is_not_offered(typed, known):
    assert suggestion(typed, ["other", known]) == f"The choices are 'other' and '{known}'."


def test_a_long_list_starts_with_the_nearest():
    assert suggestion("educ", [*map(str, range(40)), "education"]).startswith("The choices are 'education',")
