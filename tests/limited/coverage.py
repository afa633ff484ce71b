"""How often the 95% intervals of a quantile cover. `python -m tests.limited.coverage` prints a longer run."""

import numpy as np
from scipy import stats
from scipy.special import stdtrit

from linbayes.core.progress import silent
from linbayes.solvers.quantile.estimate import WhitenedRows, estimate_quantile

ERRORS = {"normal": stats.norm, "skewed": stats.expon, "unequal": stats.norm}
QUANTILES = 0.1, 0.5, 0.9


def coverage(errors, quantile, rows, replicates):
    """For the intercept and two slopes, in shape (replicate, coefficient)."""
    rng, covered = np.random.default_rng(0), []
    scale = np.array([0.5, 1, 0] if errors == "unequal" else [1, 0, 0])
    truth = scale * ERRORS[errors].ppf(quantile)
    for noise in ERRORS[errors].rvs(size=(replicates, rows), random_state=rng):
        x = np.column_stack([np.ones(rows), rng.uniform(0, 2, rows), rng.normal(size=rows)])
        z, r = np.linalg.qr(x)
        white = WhitenedRows(np.column_stack([z, x @ scale * noise]), np.ones(rows), 0.0)
        found, basis = estimate_quantile(white, quantile, silent), np.linalg.inv(r)
        reach = stdtrit(found.degrees, 0.975) * np.linalg.norm(basis @ found.root, axis=1)
        covered.append(np.abs(basis @ found.coefficients - truth) < reach)
    return np.array(covered)


if __name__ == "__main__":
    for rows in 100, 300, 2000:
        for errors in ERRORS:
            print(
                rows,
                errors,
                *(coverage(errors, q, rows, 2000).mean(axis=0).round(3) for q in QUANTILES),
                flush=True,
            )
