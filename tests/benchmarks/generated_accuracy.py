"""Root mean squared error of the generated-covariate models under default settings.

The yardsticks come from the same estimators with bandwidths set by hand, knowing the truth.
"""

import numpy as np

import nplearn as npl
from nplearn import course
from nplearn.course import designs

SIZES = 2_000, 20_000


def control_function(n, rng, method="backfitting"):
    design = designs.control_function(n, rng=rng)
    d = design.data
    fit = npl.control_function(d.x, d.y, instruments=d.z, covariates=d.w, method=method)
    x, w = np.meshgrid(np.linspace(-1, 1, 11), np.linspace(-0.8, 0.8, 9))
    surface = np.array([fit.structural_at(w=value)(x[0]) for value in w[:, 0]])
    return {f"control function, {method}": surface - design.truth["surface"](x, w)}


def control_function_by_integration(n, rng):
    return control_function(n, rng, "integration")


def nonseparable(n, rng):
    design = designs.nonseparable(n, rng=rng)
    d, truth, x = design.data, design.truth, np.linspace(-1, 1, 21)
    fit = npl.nonseparable(d.x, d.y, instruments=d.z)
    return {
        "average structural function": fit.structural(x) - truth["structural"](x),
        "average derivative": fit.average_derivative - truth["average_derivative"],
    }


def treatment(n, rng):
    design = designs.treatment(n, rng=rng)
    d, v = design.data, np.linspace(0.1, 0.9, 17)
    fit = npl.marginal_treatment_effect(d.d, d.y, instruments=d.z)
    return {
        "MTE": fit.mte(v) - design.truth["mte"](v),
        "ATE": fit.ate - 0.5,
        "ATT": fit.att - 1,
        "ATU": fit.atu - 0,
        "LATE(0.2, 0.6)": fit.late(0.2, 0.6) - 0.62,
        "policy effect": fit.policy_effect(np.sqrt) - 0.4,
    }


def two_stage(n, rng):
    design = designs.two_stage(n, rng=rng)
    d, r = design.data, np.linspace(0.25, 0.75, 11)
    fit = npl.two_stage(d.t, d.y, instruments=d.s)
    return {"two-stage regression": fit.curve(r) - design.truth["curve"](r)}


def selection(n, rng):
    design = designs.selection(n, rng=rng)
    d, x = design.data, np.linspace(-0.8, 0.8, 17)
    fit = npl.sample_selection(d.x, d.y, selected=d.d, instruments=d.z)
    error = fit.components["x"](x) - design.truth["regression"](x)
    return {"sample selection": error - error.mean()}


def censoring(n, rng):
    d, x = designs.censoring(n, rng=rng).data, np.linspace(-0.5, 0.8, 14)
    return {"censored regression": npl.censored_regression(d.x, d.y).latent(x) - x}


EXPERIMENTS = [
    control_function,
    control_function_by_integration,
    nonseparable,
    treatment,
    two_stage,
    selection,
    censoring,
]
YARDSTICKS = {
    "control function, backfitting": (0.089, 0.039),
    "control function, integration": (0.112, 0.052),
    "average structural function": (0.030, 0.012),
    "average derivative": (0.014, 0.005),
    "MTE": (0.30, 0.11),
    "ATE": (0.19, 0.07),
    "ATT": (0.15, 0.06),
    "ATU": (0.33, 0.12),
    "LATE(0.2, 0.6)": (0.12, 0.05),
    "policy effect": (0.11, 0.04),
    "two-stage regression": (0.041, 0.016),
    "sample selection": (0.049, 0.019),
    "censored regression": (0.041, 0.016),
}


def rmse(experiment, n, replications):
    """By target: the error, pooled over points, and the count of samples that identify it."""

    def squared_errors(rng):
        return {name: np.mean(e**2) for name, e in experiment(n, rng).items()}

    runs = course.monte_carlo(squared_errors, replications)
    return {name: (runs[name].mean() ** 0.5, runs[name].count()) for name in runs}


def rows():
    for experiment in EXPERIMENTS:
        slow = experiment is control_function_by_integration
        for k, (n, count) in enumerate(zip(SIZES, (30, 10) if slow else (100, 40), strict=True)):
            for name, (error, identified) in rmse(experiment, n, count).items():
                yardstick = YARDSTICKS[name][k]
                yield {
                    "target": name,
                    "n": n,
                    "replications": identified,
                    "RMSE": error,
                    "yardstick": yardstick,
                    "ratio": error / yardstick,
                }
