"""How often the 95% interval holds the truth. In full: python -m tests.robust.coverage"""

import numpy as np

from tests.robust.from_arrays import robust_estimate

CLUSTERS = (8, 30, 200)
SLOPES = ("a treatment of whole clusters", "a covariate that is correlated within them")


def coverage(clusters, repeats, hard=False):
    """For each of `SLOPES`. Sizes vary tenfold, 3 clusters in 8 are treated, and half the variance is shared.

    In the `hard` case the treated clusters are also noisier, and each cluster has its own slope.
    """
    rng, held = np.random.default_rng(clusters), np.zeros(2)
    codes = np.repeat(np.arange(clusters), np.geomspace(4, 40, clusters).round().astype(int))
    for _ in range(repeats):
        treated = rng.permutation(np.arange(clusters) < 3 * clusters // 8)[codes]
        x, shared, own = rng.normal(size=(3, clusters))[:, codes]
        x, errors = x + rng.normal(size=len(codes)), rng.normal(size=len(codes))
        y = (shared + errors) * (1 + hard * 0.5 * treated) + hard * 0.3 * own * x
        estimate = robust_estimate(np.column_stack([treated, x, np.ones(len(x))]), y, [codes])
        low, high = estimate.intervals(np.eye(3)[:2], 0.95)
        held += (low < 0) & (high > 0)
    return held / repeats


if __name__ == "__main__":
    print("Coverage of", " and of ".join(SLOPES))
    for count in CLUSTERS:
        print(f"{count} clusters: {coverage(count, 5000)}; in the hard case {coverage(count, 5000, True)}")
