"""Coverage of links, groups, fixed effects, quantiles, marginal effects and the terms' tests.

Each design returns, by name, what ``judge`` does for a curve. A test counts as covering when it
does not reject a true null at 5%.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtr, ndtri

import nplearn as npl
from nplearn.additive.families import family_named
from tests.benchmarks.coverage import INTERIOR, N, judge, regressors_and_noise, row

REPLICATIONS, FOR_SLOW_DESIGNS = 300, 120


def interval(lower, upper, truth):
    return [np.mean((lower <= truth) & (truth <= upper)), np.nan, np.median(upper - lower)]


def in_table(table, label, truth):
    return interval(*table.loc[label, ["lower", "upper"]], truth)


def kept(test):
    return [test.pvalue > 0.05, np.nan, np.nan]


def wave(x):
    return np.sin(2 * np.pi * x)


def covariates(rng, setting):
    """Correlated uniform x, w and idle, a dummy d, a category, errors, and any clusters."""
    Z, noise, groups = regressors_and_noise(rng, setting, 4)
    x, w, idle, d = ndtr(0.7**0.5 * Z + 0.3**0.5 * rng.standard_normal((N, 1))).T
    data = pd.DataFrame({"x": x, "w": w, "idle": idle, "d": (d > 0.6) * 1})
    return data.assign(region=rng.choice(list("abcd"), N, p=[0.5, 0.3, 0.15, 0.05])), noise, groups


def link(family, setting, rng):
    """Clusters share part of what decides each response, so the mean given X stays exact."""
    X, noise, groups = covariates(rng, "clusters" if setting == "clusters" else "equal variances")
    scale, mean = {"binomial": 1, "probit": 0.6, "poisson": 0.5}[family], family_named(family).mean

    def index(X):
        return scale * (wave(X.x) + X.w + 0.6 * X.d - 1)

    offset = np.log(rng.uniform(1, 4, N)) if family == "poisson" else None
    exposure = 1 if offset is None else np.exp(offset)
    if family == "poisson":  # overdispersed, by a lognormal factor of mean one
        y = rng.poisson(exposure * mean(index(X)) * np.exp(noise - 1 / 8))
    else:
        y = ndtr(2 * noise) < mean(index(X))
    weights = rng.lognormal(0, 0.6, N) if setting == "weights" else np.ones(N)
    fit = npl.smooth_backfitting(X, y, family=family, offset=offset, groups=groups, weights=weights)
    average, effects = partial(np.average, weights=weights), fit.marginal_effects()

    def change(before, after):
        return average(exposure * (mean(index(after)) - mean(index(before))))

    new = X[:25].assign(x=INTERIOR, w=INTERIOR[::-1] * 0.6 + 0.2, idle=0.5)
    rates = {"offset": 0} if family == "poisson" else {}
    slope = change(X.assign(x=X.x - 1e-5), X.assign(x=X.x + 1e-5)) / 2e-5
    return {
        "component": judge(
            fit.components["x"], INTERIOR, scale * (wave(INTERIOR) - average(wave(X.x)))
        ),
        "coefficient": interval(*fit.coefficients["d"].interval(), 0.6 * scale),
        "average slope": in_table(effects, "x", slope),
        "average contrast": in_table(effects, "d", change(X.assign(d=0), X.assign(d=1))),
        "predicted mean": interval(*fit.predict_interval(new, **rates), mean(index(new))),
        "test of a curve": kept(fit.tests["idle"]),
        "test of a category": kept(fit.tests["region"]),
    }


def continuous(setting, rng):
    X, noise, groups = covariates(rng, setting)
    fit = npl.smooth_backfitting(X, wave(X.x) + X.w + 0.6 * X.d + noise, groups=groups)
    new, noise, _ = covariates(rng, setting)
    inside = ((new.iloc[:, :3] - 0.5).abs() < 0.47).all(axis=1) & (np.arange(N) < 250)
    new, mean = new[inside], (wave(new.x) + new.w + 0.6 * new.d)[inside]
    effects, lines = fit.marginal_effects(), fit.summary().to_frame("linear terms")
    slope = in_table(lines, "slope of w", 1) if "slope of w" in lines.index else [np.nan] * 3
    return {
        "coefficient": interval(*fit.coefficients["d"].interval(), 0.6),
        "slope of a straight line": slope,
        "average slope": in_table(effects, "x", np.mean(2 * np.pi * np.cos(2 * np.pi * X.x))),
        "predicted mean": interval(*fit.predict_interval(new), mean),
        "new observation": interval(
            *fit.predict_interval(new, kind="observation"), mean + noise[inside]
        ),
        "test of a curve": kept(fit.tests["idle"]),
        "test of a category": kept(fit.tests["region"]),
    }


def by_group(setting, rng):
    X, noise, groups = covariates(rng, setting)
    X, x = X[["x", "w", "d"]], INTERIOR[5:-1]  # the lowest x are rare in group 1
    fit = partial(npl.smooth_backfitting, X, pairs=[("x", "d")], groups=groups)
    same, gap = wave(X.x) + X.w + noise, lambda x: 0.3 + np.exp(-(((x - 0.6) / 0.2) ** 2))
    curves = fit(same + X.d * gap(X.x)).components["x", "d"]
    return {
        "difference": judge(curves.difference(0, 1), x, gap(x)),
        "test of equality": kept(fit(same).components["x", "d"].equality_test()),
    }


def panel(rng, setting):
    """200 units in 5 periods; with clusters, each unit's errors are autocorrelated."""
    unit, period = np.divmod(np.arange(N), 5)
    noise = rng.standard_normal((N // 5, 5))
    if setting == "clusters":
        noise = noise.cumsum(axis=1) / 2
    labels = pd.DataFrame({"unit": unit, "period": period})
    effect = rng.standard_normal(N // 5)[unit]
    return labels, effect, noise.ravel() / 2, unit if setting == "clusters" else None


def fixed_effects(setting, rng):
    """Four fifths of the variance of x is between units."""
    labels, effect, noise, groups = panel(rng, setting)
    x = ndtr(0.8**0.5 * effect + 0.2**0.5 * rng.standard_normal(N))
    d = (rng.random(N) < x) * 1
    y = wave(x) + 0.6 * d + 2 * effect + np.sin(labels.period) + noise * (0.5 + x)
    X = {"x": x, "d": d, "idle": effect + rng.standard_normal(N)}
    fit = npl.smooth_backfitting(X, y, absorb=labels, groups=groups)
    return {
        "component": judge(fit.components["x"], INTERIOR, wave(INTERIOR) - wave(x).mean()),
        "coefficient": interval(*fit.coefficients["d"].interval(), 0.6),
        "test of a curve": kept(fit.tests["idle"]),
    }


def control_with_effects(setting, rng):
    labels, effect, noise, groups = panel(rng, setting)
    z, v = rng.standard_normal((2, N))
    x = z + 0.7 * effect + 0.7 * v
    y = 2 * np.sin(x / 1.5) + 0.7 * v + 2 * effect + np.sin(labels.period) + noise
    fit = npl.control_function(x, y, instruments=z + effect / 2, absorb=labels, groups=groups)
    slope = 2 / 1.5 * np.exp(-1.98 / 4.5)  # the mean of a cosine, for a normal x of variance 1.98
    return {
        "average derivative": interval(*fit.average_derivative.interval(), slope),
        "change in the curve": interval(
            *fit.structural.difference(-1, 1).interval(), 4 * np.sin(1 / 1.5)
        ),
    }


def control_by_group(setting, rng):
    Z, noise, groups = regressors_and_noise(rng, setting, 3)
    (z, v, w), d, x = Z.T, rng.integers(2, size=N), 3 * INTERIOR - 1.5
    endogenous = z + 0.6 * v + 0.3 * d + 0.3 * w
    y = np.sin(endogenous) + d * (0.5 + endogenous / 3) + np.tanh(w) + 0.6 * v + noise
    fit = npl.control_function(
        endogenous, y, instruments=z, covariates={"d": d, "w": w}, joint="d", groups=groups
    )
    slope = np.mean(np.cosh(ndtri((np.arange(10_000) + 0.5) / 10_000)) ** -2)
    return {
        "difference": judge(fit.surface.difference(0, 1), x, 0.5 + x / 3),
        "average slope in a covariate": in_table(fit.marginal_effects(), "w", slope),
    }


def conditional_quantiles(setting, rng):
    """The errors are skewed, and their spread grows with x."""
    Z, noise, groups = regressors_and_noise(rng, setting)
    x = ndtr(Z[:, 0])

    def quantile(x, z):
        return wave(x) + (0.3 + 0.5 * x) * np.exp(0.5 * z)

    F = npl.conditional_cdf(x, quantile(x, 2 * noise), groups=groups)
    return {
        f"{tau} quantile": judge(F.quantile(tau), INTERIOR, quantile(INTERIOR, ndtri(tau)))
        for tau in (0.1, 0.5, 0.9)
    }


def structural_quantiles(setting, rng):
    """Y is normal once x is set, with a spread that grows with x. A covariate w shifts it."""
    Z, noise, groups = regressors_and_noise(rng, setting, 3)
    (z, v, w), grid = Z.T, 2 * INTERIOR - 1
    x = 2 * z + 0.7 * v + 0.3 * w
    y = np.sin(x) + np.exp(x / 6) * (0.6 * v + 1.6 * noise) + 0.5 * w
    fit = npl.nonseparable(x, y, instruments=z, covariates={"w": w}, joint=None, groups=groups)
    grid = grid[fit.structural.domain.holds(grid[:, None])]
    spread = np.sqrt(np.exp(grid / 3) + 0.25)
    found = {
        f"{tau} quantile": judge(fit.quantile(tau), grid, np.sin(grid) + spread * ndtri(tau))
        for tau in (0.1, 0.5, 0.9)
    }
    return found | {"average slope in a covariate": in_table(fit.marginal_effects(), "w", 0.5)}


def compliers(setting, rng):
    Z, noise, groups = regressors_and_noise(rng, setting, 2)
    offer, v = Z[:, 0] > 0, ndtr(Z[:, 1])
    treated = v < 0.2 + 0.5 * offer
    y = treated * (2 - 2 * v) + v + noise
    fit = npl.marginal_treatment_effect(treated, y, instruments=offer, groups=groups)
    return {"LATE": interval(*fit.late().interval(), 1.1)}


USUAL, PLAIN = ("unequal variances", "clusters"), ("equal variances", "clusters")
DESIGNS = {
    "logit": (partial(link, "binomial"), ("independent", "weights", "clusters")),
    "probit": (partial(link, "probit"), ("independent", "clusters")),
    "Poisson": (partial(link, "poisson"), ("independent", "clusters")),
    "continuous": (continuous, USUAL),
    "curves by group": (by_group, USUAL),
    "fixed effects": (fixed_effects, USUAL),
    "control function, fixed effects": (control_with_effects, PLAIN),
    "control function by group": (control_by_group, USUAL),
    "conditional quantiles": (conditional_quantiles, PLAIN),
    "structural quantiles": (structural_quantiles, PLAIN),
    "binary instrument": (compliers, USUAL),
}


def one_sample(design, setting, rng):
    with warnings.catch_warnings():
        # A level may lack a point's x, or an event. That sample counts like any other.
        warnings.simplefilter("ignore", npl.NplearnWarning)
        return design(setting, rng)


def rows(names=DESIGNS, seed=100):
    for name in names:
        design, settings = DESIGNS[name]
        count = FOR_SLOW_DESIGNS if design is structural_quantiles else REPLICATIONS
        for setting in settings:
            streams = np.random.default_rng(seed).spawn(count)
            found = Parallel()(delayed(one_sample)(design, setting, rng) for rng in streams)
            for target in found[0]:
                results = np.array([own[target] for own in found], dtype=float)
                yield {"model": name} | row(target, setting, results)
