"""CR2 as its definition reads, with matrices as large as the rows, and data to try it on."""

import numpy as np


def panel(rows=150, clusters=12, seed=0):
    """Clusters `g` of unequal size, which `firm` is nested in and `t` crosses."""
    rng = np.random.default_rng(seed)
    shares = np.linspace(1, 6, clusters)
    g = rng.choice(clusters, rows, p=shares / shares.sum())
    x = rng.normal(size=rows) + rng.normal(size=clusters)[g]
    return {
        "g": g,
        "firm": 3 * g + rng.integers(3, size=rows),
        "t": rng.integers(5, size=rows),
        "x": x,
        "z": rng.normal(size=rows) ** 2,
        "w": rng.lognormal(size=rows),
        "n": rng.integers(1, 4, rows),
        "y": 1 + x + rng.normal(size=clusters)[g] + rng.normal(size=rows) * (1 + abs(x)),
    }


def columns(data, *factors):
    """x, z, the constant, and the factors' dummies."""
    dummies = [data[name][:, None] == np.unique(data[name]) for name in factors]
    return np.column_stack([data["x"], data["z"], np.ones(len(data["x"])), *dummies])


def cr2(x, y, codes, contrast, weights=None):
    """The estimate, standard error and degrees of freedom. `contrast` is on the first columns."""
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    estimator = np.linalg.pinv(x * root[:, None], rcond=1e-11) * root
    annihilator, own = np.eye(len(y)) - x @ estimator, contrast @ estimator[: len(contrast)]
    p = []
    for code in np.unique(codes):
        rows = annihilator[codes == code]
        values, vectors = np.linalg.eigh(rows @ rows.T)
        values, vectors = values[values > 1e-10], vectors[:, values > 1e-10]
        p.append(own[codes == code] @ (vectors / np.sqrt(values)) @ vectors.T @ rows)
    p = np.array(p)
    return own @ y, np.linalg.norm(p @ y), np.sum(p * p) ** 2 / np.sum((p @ p.T) ** 2)
