"""Coverage of the bands and intervals that include a first stage."""

from functools import partial

import numpy as np
from scipy.special import ndtr

import nplearn as npl
from nplearn import course
from nplearn.course import designs
from tests.benchmarks.coverage import SETTINGS, N, judge, regressors_and_noise, row


def within(curve, low, high, truth):
    """The verdict on 25 points from low to high, as far as the curve is identified."""
    at = np.linspace(max(low, curve.support[0]), min(high, curve.support[1]), 25)
    return judge(curve, at, truth(at))


def holds(estimate, truth):
    """The same for one number. A sample that does not identify it is left out."""
    lower, upper = estimate.interval()
    return [np.nan if estimate.reason else lower <= truth <= upper, np.nan, upper - lower]


def control_function(setting, rng):
    (Z, noise, groups), v = regressors_and_noise(rng, setting), rng.uniform(-1, 1, N)
    x = Z[:, 0] + v
    y = np.sin(1.5 * x) + 2 * v + v**2 - 1 / 3 + noise
    fit = npl.control_function(x, y, instruments=Z, groups=groups, rng=rng)
    return {"control function": within(fit.structural, -1.5, 1.5, lambda x: np.sin(1.5 * x))}


def nonseparable(setting, rng):
    Z, noise, groups = regressors_and_noise(rng, setting)
    eta, xi = rng.standard_normal((2, N))
    x = Z[:, 0] + 0.6 * eta
    y = np.sin(x + 0.6 * eta + 0.4 * xi) + noise / 2
    fit = npl.nonseparable(x, y, instruments=Z, groups=groups, rng=rng)
    truth = designs.nonseparable().truth
    return {
        "average structural function": within(fit.structural, -1, 1, truth["structural"]),
        "average derivative": holds(fit.average_derivative, truth["average_derivative"]),
    }


def treatment_fit(rng, setting, slope=1.0):
    (Z, noise, groups), v = regressors_and_noise(rng, setting), rng.uniform(size=N)
    treated = v <= ndtr(Z[:, 0])
    y = 1.5 - v + treated * (0.5 + slope * (3 * (1 - v) ** 2 - 1)) + noise
    return npl.marginal_treatment_effect(treated, y, instruments=Z, groups=groups, rng=rng)


def treatment(setting, rng):
    fit, truth = treatment_fit(rng, setting), designs.treatment().truth
    averages = {name: holds(fit.estimates[name], truth[name.lower()]) for name in ("ATE", "ATT")}
    return {"MTE": within(fit.mte, 0.1, 0.9, truth["mte"])} | averages


def two_stage(setting, rng):
    Z, noise, groups = regressors_and_noise(rng, setting)
    s, curve = ndtr(Z[:, 0]), designs.two_stage().truth["curve"]
    r = (s + s**2) / 2
    t = r + rng.standard_normal(N) / 4
    fit = npl.two_stage(t, curve(r) + noise, instruments=s, groups=groups, rng=rng)
    return {"two-stage regression": within(fit.curve, 0.1, 0.9, curve)}


def selection(setting, rng):
    (Z, noise, groups), (u, v) = regressors_and_noise(rng, setting), rng.uniform(size=(2, N))
    x = 2 * u - 1
    y, seen = np.sin(2 * x) + 2 * (v - 0.5) + noise, v <= ndtr(x + Z[:, 0])
    fit = npl.sample_selection(x, y, selected=seen, instruments=Z, groups=groups, rng=rng)
    grid = np.linspace(-0.9995, 0.9995, 2000)
    level = np.average(np.sin(2 * grid), weights=ndtr(grid / 2**0.5))  # among the selected
    return {
        "selection": within(fit.components["x"], -0.9, 0.9, lambda x: np.sin(2 * x) - level),
        "selection, intercept": holds(fit.estimates["intercept"], level),
    }


def censoring(setting, rng):
    """The model needs errors independent of x, so there is no case of unequal variances."""
    Z, noise, groups = regressors_and_noise(rng, setting)
    x, u = 3 * ndtr(Z[:, 0]) - 1, 2 * ndtr(2 * noise) - 1
    fit = npl.censored_regression(x, np.maximum(x - u, 0), groups=groups, rng=rng)
    return {"censored regression": within(fit.latent, -0.4, 1.8, lambda x: x)}


def garch(setting, rng):
    design = designs.garch(2 * N, rng=rng)
    fit = npl.garch_in_mean(design.data["y"], rng=rng)
    return {
        "GARCH-in-mean": within(fit.mean, 0.6, 1.8, design.truth["mean"]),
        "GARCH-in-mean, alpha": holds(fit.parameters["alpha"], design.truth["alpha"]),
    }


def volatility(setting, rng):
    design = designs.stochastic_volatility(2 * N, rng=rng)
    fit = npl.stochastic_volatility(design.data["y"], window=100, interval=0.01, rng=rng)
    return {
        "volatility, drift": within(fit.drift, 0.4, 1.8, design.truth["drift"]),
        "volatility, diffusion": within(
            fit.squared_diffusion, 0.4, 1.8, design.truth["squared_diffusion"]
        ),
    }


# Each experiment, its settings, and its replications.
MAIN = [
    (experiment, SETTINGS, 500)
    for experiment in (control_function, nonseparable, treatment, selection, two_stage)
]
OTHERS = [
    (censoring, ("equal variances", "clusters"), 500),
    (volatility, ("time series",), 500),
    (garch, ("time series",), 500),
]


def rows(plan):
    for experiment, settings, count in plan:
        for setting in settings:
            results = course.monte_carlo(partial(experiment, setting), count)
            for name in results:
                yield row(name, setting, np.array(results[name].tolist(), dtype=float))
