"""Designs for timing alone. No default was tuned to their errors."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

SIZES = 10**3, 10**4, 10**5, 10**6
SHAPES = [
    lambda u: np.cos(5 * u),
    lambda u: 2 * np.exp(-8 * u),
    lambda u: np.sin(9 * u) * u,
    lambda u: 3 * u * (1 - u),
    lambda u: np.arctan(10 * u - 4) / 2,
]
# From a normal variable to a covariate, and from that to about the unit interval.
MARGINS = {
    "uniform": (ndtr, lambda x: x),
    "heavy tails": (lambda z: np.sinh(z), lambda x: expit(x)),
    "incomes": (lambda z: 30_000 * np.exp(0.8 * z), lambda x: x / (x + 30_000)),
    "ages": (lambda z: np.round(18 + 60 * ndtr(z)), lambda x: (x - 18) / 60),
}
DESIGNS = {
    "uniform": ["uniform"] * 4,
    "heavy tails": ["heavy tails"] * 3,
    "survey": ["ages", "incomes", "uniform", "heavy tails", "incomes"],
}


def _covariates(kinds, n, rng):
    """Correlated covariates, and the sum of their effects."""
    Z = 0.6 * rng.standard_normal((n, 1)) + 0.8 * rng.standard_normal((n, len(kinds)))
    X = {f"x{j + 1}": MARGINS[kind][0](Z[:, j]) for j, kind in enumerate(kinds)}
    effects = (
        m(MARGINS[kind][1](x)) for m, kind, x in zip(SHAPES, kinds, X.values(), strict=False)
    )
    return pd.DataFrame(X), sum(effects)


def additive(design, n, family="gaussian", d=None, seed=2027):
    rng = np.random.default_rng(seed)
    X, index = _covariates(DESIGNS[design][:d], n, rng)
    index -= index.mean()
    if family == "binomial":
        return X.assign(y=1.0 * (rng.random(n) < expit(index)))
    if family == "poisson":
        return X.assign(y=rng.poisson(np.exp(0.5 + index / 2)))
    return X.assign(y=index + 0.7 * rng.standard_normal(n))


def panel(n, firm_size=200, moving=1.0, seed=2027):
    """Ten rows to a worker, who has this chance of being in a new firm each time."""
    rng = np.random.default_rng(seed)
    data = additive("uniform", n, d=3, seed=seed + 1)
    worker, firm = np.arange(n) // 10, rng.integers(max(n // firm_size, 5), size=n)
    if moving < 1:
        is_new_job = (rng.random(n) < moving) | (np.arange(n) % 10 == 0)
        firm = firm[is_new_job.cumsum() - 1]
    effects = rng.standard_normal(n // 10)[worker] + np.cos(firm)
    return data.assign(y=data.y + effects, worker=worker, firm=firm)


def instrumented(n, seed=2027):
    """A continuous regressor x and a choice d, both moved by z and by an error that is in y."""
    rng = np.random.default_rng(seed)
    z, v, w, e = rng.standard_normal((4, n))
    x, d = 1.5 * z + 0.4 * w + 0.8 * v, z + 0.3 * w > v
    rest = np.tanh(w) + 0.5 * v + 0.6 * e
    return pd.DataFrame(
        {"z": z, "w": w, "x": x, "d": d, "y": np.arctan(x) + rest, "gain": d * (1 - v / 2) + rest}
    )
