"""How often each test rejects at 5%: its size at departure 0, and its power beyond."""

from functools import partial

import numpy as np

import nplearn as npl
from nplearn import course
from tests.benchmarks.coverage import COMPONENTS, SETTINGS, N, additive_sample, regressors_and_noise
from tests.benchmarks.generated_coverage import treatment_fit


def additivity(setting, departure, rng):
    X, y, groups = additive_sample(rng, setting)
    y = y + 1.6 * departure * (X[:, 0] - 0.5) * (X[:, 1] - 0.5)
    return npl.additivity_test(X, y, groups=groups, rng=rng).pvalue


def _component(null, setting, departure, rng):
    X, y, groups = additive_sample(rng, setting)
    x = X[:, 2]
    y = y - COMPONENTS[2](x) + (null == "linear") * x + 0.2 * departure * np.sin(2 * np.pi * x)
    return npl.component_test(X, y, 2, null=null, groups=groups, rng=rng).pvalue


def exogeneity(setting, departure, rng):
    (Z, noise, groups), v = regressors_and_noise(rng, setting), rng.uniform(-1, 1, N)
    x = Z[:, 0] + v
    y = np.sin(1.5 * x) + 0.2 * departure * v + noise
    return npl.control_function(x, y, instruments=Z, groups=groups).exogeneity_test(rng=rng).pvalue


def flat_mte(setting, departure, rng):
    return treatment_fit(rng, setting, slope=departure).flatness_test().pvalue


# Replications under the null, and at each departure from it.
TESTS = {
    "additivity": (additivity, 500, 100),
    "zero component": (partial(_component, "zero"), 500, 100),
    "linear component": (partial(_component, "linear"), 500, 100),
    "exogeneity": (exogeneity, 1500, 100),
    "flat MTE": (flat_mte, 250, 40),
}


def rows():
    for name, (test, under_null, elsewhere) in TESTS.items():
        cases = [(setting, 0.0, under_null) for setting in SETTINGS]
        cases += [(SETTINGS[0], departure, elsewhere) for departure in (1 / 3, 2 / 3, 1.0)]
        for setting, departure, count in cases:
            rate = np.mean(course.monte_carlo(partial(test, setting, departure), count) <= 0.05)
            error = (rate * (1 - rate) / count) ** 0.5
            yield {
                "test": name,
                "setting": setting,
                "departure": departure,
                "replications": count,
                "rejected": rate,
                "error": error,
            }
