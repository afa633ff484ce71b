"""A small simulated data set to try things on."""

import numpy as np

from linbayes.core.polars import pl

EXAMPLE_FILE = "simulated.csv"
EXAMPLE_FORMULA = "log(wage) ~ education + experience + I(experience^2) + union + region"


def example_data() -> "pl.DataFrame":
    """Hourly wages of 400 simulated workers.

    log(wage) is 1.2 + 0.09 education + 0.04 experience - 0.0007 experience^2, with 0.15 more in a union, 0.1 less
    in the South, 0.05 more in the West, and normal noise of SD 0.35. `hours` has no effect.
    """
    rng, rows = np.random.default_rng(1), 400
    education = np.clip(rng.normal(13, 2.5, rows), 8, 20).round()
    experience = rng.integers(0, 41, rows)
    union = rng.random(rows) < 0.25
    region = rng.choice(["North", "South", "East", "West"], rows)
    log_wage = 1.2 + 0.09 * education + 0.04 * experience - 0.0007 * experience**2 + 0.15 * union
    log_wage += 0.05 * (region == "West") - 0.1 * (region == "South") + rng.normal(0, 0.35, rows)
    return pl.DataFrame(
        {
            "wage": np.exp(log_wage).round(2),
            "education": education.astype(int),
            "experience": experience,
            "union": np.where(union, "yes", "no"),
            "region": region,
            "hours": np.clip(rng.normal(38, 6, rows), 10, 60).round().astype(int),
        }
    )
