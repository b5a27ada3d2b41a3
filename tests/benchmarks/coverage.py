"""How often the default 95% bands hold the truth, with unequal variances and with clusters."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

import nplearn as npl
from nplearn import course
from nplearn.course.designs.additive_models import RECIPES
from tests.benchmarks import peers

N, CLUSTERS = 1_000, 50
SETTINGS = "unequal variances", "clusters"
COMPONENTS = RECIPES["unequal"].components
INTERIOR = np.linspace(0.05, 0.95, 25)


def regressors_and_noise(rng, setting, d=1):
    """Standard normal regressors, errors of variance near ¼, and any cluster labels."""
    Z, noise = rng.standard_normal((N, d)), rng.standard_normal(N)
    if setting == "unequal variances":
        return Z, (0.2 + 0.6 * ndtr(Z[:, 0])) * noise, None
    if setting == "equal variances":
        return Z, noise / 2, None
    groups = np.arange(N) % CLUSTERS
    Z = (Z + rng.standard_normal((CLUSTERS, d))[groups]) / 2**0.5
    return Z, (noise + rng.standard_normal(CLUSTERS)[groups]) / 8**0.5, groups


def additive_sample(rng, setting):
    Z, noise, groups = regressors_and_noise(rng, setting, 3)
    X = ndtr(0.6**0.5 * Z + 0.4**0.5 * rng.standard_normal((N, 1)))
    return X, sum(m(x) for m, x in zip(COMPONENTS, X.T, strict=True)) + noise, groups


def judge(curve, x, truth):
    """The share of points covered, whether the uniform band holds, and the median width."""
    spread = curve.spread(x[:, None])
    (lower, upper), (low, high) = (spread.interval(0.95), spread.interval(0.95, uniform=True))
    return [
        np.mean((lower <= truth) & (truth <= upper)),
        np.all((low <= truth) & (truth <= high)),
        np.median(upper - lower),
    ]


def additive(estimator, setting, rng):
    X, y, groups = additive_sample(rng, setting)
    curves = estimator(X, y, groups=groups).components.values()
    parts = zip(curves, COMPONENTS, X.T, strict=True)
    return np.mean(
        [judge(curve, INTERIOR, m(INTERIOR) - m(x).mean()) for curve, m, x in parts], axis=0
    )


def mgcv(setting, count):
    """Its pointwise bands at the sample's interior points; clusters get a random effect."""
    samples = [additive_sample(rng, setting) for rng in np.random.default_rng(0).spawn(count)]
    frames = [
        pd.DataFrame(X, columns=["x1", "x2", "x3"]).assign(y=y, replication=k)
        for k, (X, y, _) in enumerate(samples)
    ]
    data = pd.concat(frames)
    if setting == "clusters":
        data["group"] = np.concatenate([groups for _, _, groups in samples])
    if (found := peers.run("mgcv", "components", data)) is None:
        return np.full((count, 3), np.nan)
    results = []
    for (X, _, _), table in zip(samples, found.to_numpy().reshape(count, N, 6), strict=True):
        truth = np.column_stack([m(x) - m(x).mean() for m, x in zip(COMPONENTS, X.T, strict=True)])
        half, inside = 1.96 * table[:, 3:], (INTERIOR[0] < X) & (INTERIOR[-1] > X)
        results.append(
            [
                (np.abs(table[:, :3] - truth) <= half)[inside].mean(),
                np.nan,
                np.median(2 * half[inside]),
            ]
        )
    return np.array(results)


def row(name, setting, results):
    results = results[~np.isnan(results[:, 0])] if np.isfinite(results).any() else results
    (pointwise, uniform, _), errors = (
        results.mean(axis=0),
        results.std(axis=0, ddof=1) / len(results) ** 0.5,
    )
    return {
        "estimator": name,
        "setting": setting,
        "replications": len(results),
        "pointwise": pointwise,
        "pointwise error": errors[0],
        "uniform": uniform,
        "uniform error": errors[1],
        "median width": np.median(results[:, 2]),
    }


def additive_rows():
    for setting in SETTINGS:
        for estimator in (
            npl.smooth_backfitting,
            npl.backfitting,
            npl.marginal_integration,
            npl.instrumental,
        ):
            yield row(
                estimator.__name__,
                setting,
                course.monte_carlo(partial(additive, estimator, setting), 500),
            )
        yield row("mgcv", setting, mgcv(setting, 100))
