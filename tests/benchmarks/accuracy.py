"""The error of smooth backfitting's components, beside that of mgcv's REML fit."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nplearn as npl
from nplearn.course import designs
from nplearn.course.designs.additive_models import RECIPES
from tests.benchmarks import peers

REPLICATIONS = {500: 400, 5_000: 12}
DESIGNS = [
    ("bounded", 0.0),
    ("bounded", 0.9),
    *((name, recipe.rho) for name, recipe in RECIPES.items()),
]


def stacked(samples):
    return pd.concat([s.X.assign(y=s.y, replication=k) for k, s in enumerate(samples)])


def true_components(sample):
    return np.column_stack([m(sample.X[name]) for name, m in sample.components.items()])


def compared(samples, ours, found):
    """Our errors in some samples, beside those of the components that mgcv found in them."""
    count = len(samples)
    theirs = np.full(count, np.nan)
    if found is not None:
        truth = np.vstack([true_components(s) for s in samples])
        squares = (found.to_numpy()[:, : truth.shape[1]] - truth) ** 2
        theirs = squares.reshape(count, -1).mean(axis=1)
    ratio = ours.mean() / theirs.mean()
    return {
        "replications": count,
        "nplearn": 1000 * ours.mean(),
        "mgcv": 1000 * theirs.mean(),
        "ratio": ratio,
        "ratio error": (ours - ratio * theirs).std(ddof=1) / theirs.mean() / count**0.5,
    }


def row(n, name, rho):
    samples = [designs.additive(name, n, rho=rho, rng=seed) for seed in range(REPLICATIONS[n])]
    ours = np.array([s.error(npl.smooth_backfitting(s.X, s.y)) for s in samples])
    found = peers.run("mgcv", "components", stacked(samples))
    return {"design": name, "rho": rho, "n": n} | compared(samples, ours, found)


def rows():
    return Parallel()(delayed(row)(n, *design) for n in REPLICATIONS for design in DESIGNS)
