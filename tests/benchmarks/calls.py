"""Seconds for each call that a user makes, on one thread, with default settings."""

import multiprocessing
import resource
import time
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nplearn as npl
from nplearn.course import designs
from tests.benchmarks import unseen

MEMORY = 8 * 2**30  # bytes
PATIENCE = 30  # seconds. A call that has not ended by then is stopped.


def regression(estimator, d=None, family="gaussian", **options):
    """A recipe: from n, the call that fits, and the points at which to predict."""
    options |= {} if family == "gaussian" else {"family": family}

    def recipe(n):
        data = unseen.additive("survey" if d is None else "uniform", n, family, d)
        X = data.drop(columns="y")
        return partial(estimator, X, data.y, **options), X

    return recipe


def formula(text, design):
    def recipe(n):
        data = design(n)
        return partial(npl.gam, text, data), data

    return recipe


def instrumented(call, points="x"):
    def recipe(n):
        data = unseen.instrumented(n)
        return partial(call, data), data[points]

    return recipe


def series(design, call):
    return lambda n: (partial(call, design(n).data), None)


def with_a_group(n):
    data = unseen.additive("uniform", n)
    return data.assign(group=np.arange(n) % 3 == 0)


def with_a_category(n):
    data = unseen.additive("uniform", n, d=1)
    X = data[["x1"]].assign(kind=pd.Categorical(np.arange(n) % 20))
    return partial(npl.local_polynomial, X, data.y + X.kind.cat.codes / 10), X


def density(X, y):
    return npl.kde(X)


def draw(fit):
    fit.plot()
    plt.gcf().canvas.draw()
    plt.close("all")


# What is then asked of a fit, given the points. Each is timed on a fresh fit.
REPORTS = {
    "summary": lambda fit, X: str(fit.summary()),
    "plot": lambda fit, X: draw(fit),
    "bands": lambda fit, X: fit.to_frame(),
}
ADDITIVE = REPORTS | {"predict": lambda fit, X: fit.predict(X)}
APPLIED = ADDITIVE | {
    "effects": lambda fit, X: fit.marginal_effects(),
    "intervals": lambda fit, X: fit.predict_interval(X[:1_000]),
}
STRUCTURAL = REPORTS | {
    "predict": lambda fit, x: fit.structural(x),
    "effects": lambda fit, x: fit.marginal_effects(),
}
DENSITY = {"plot": REPORTS["plot"], "predict": lambda f, X: f(X)}
CDF = {
    "predict": lambda F, X: F(np.zeros(len(X)), X),
    "quantile": lambda F, X: F.quantile(0.9).to_frame(),
    "quantile at the rows": lambda F, X: F.quantile(0.9)(*X.to_numpy().T),
}
AT_THE_ROWS = {call: ADDITIVE[call] for call in ("summary", "predict")}
WORK = {
    "smooth_backfitting": (regression(npl.smooth_backfitting), APPLIED),
    "logit": (regression(npl.smooth_backfitting, family="binomial"), APPLIED),
    "Poisson": (regression(npl.smooth_backfitting, family="poisson"), APPLIED),
    "gam, by group": (formula("y ~ s(x1, by=group) + s(x2) + x3", with_a_group), APPLIED),
    "gam, two-way effects": (
        formula("y ~ s(x1) + s(x2) + s(x3) | worker + firm", unseen.panel),
        ADDITIVE | {"effects": APPLIED["effects"]},
    ),
    "backfitting": (regression(npl.backfitting), ADDITIVE),
    "marginal_integration, d = 2": (regression(npl.marginal_integration, 2), ADDITIVE),
    "marginal_integration, d = 3": (regression(npl.marginal_integration, 3), ADDITIVE),
    "instrumental, d = 2": (regression(npl.instrumental, 2), ADDITIVE),
    "instrumental, d = 3": (regression(npl.instrumental, 3), ADDITIVE),
    "additivity_test": (regression(npl.additivity_test, 3), {}),
    "component_test": (regression(npl.component_test, 3, column="x3"), {}),
    "local_polynomial, d = 1": (
        regression(npl.local_polynomial, 1),
        ADDITIVE | {"derivative": lambda fit, X: fit.derivative(X)},
    ),
    "local_polynomial, narrow": (regression(npl.local_polynomial, 1, bandwidth=1e-3), AT_THE_ROWS),
    "local_polynomial, category": (with_a_category, AT_THE_ROWS),
    "local_polynomial, d = 2": (
        regression(npl.local_polynomial, 2),
        {call: ADDITIVE[call] for call in ("summary", "plot", "predict")},
    ),
    "local_polynomial, d = 3": (regression(npl.local_polynomial, 3), AT_THE_ROWS),
    "kde, d = 1": (regression(density, 1), DENSITY | {"bands": REPORTS["bands"]}),
    "kde, d = 2": (regression(density, 2), DENSITY),
    "conditional_cdf, d = 1": (regression(npl.conditional_cdf, 1), CDF),
    "conditional_cdf, d = 2": (regression(npl.conditional_cdf, 2), CDF),
    "control_function": (
        instrumented(lambda s: npl.control_function(s.x, s.y, instruments=s.z, covariates=s.w)),
        STRUCTURAL | {"test": lambda fit, x: fit.exogeneity_test()},
    ),
    "nonseparable": (
        instrumented(lambda s: npl.nonseparable(s.x, s.y, instruments=s.z, covariates=s.w)),
        STRUCTURAL | {"quantile": lambda fit, x: fit.quantile(0.9).to_frame()},
    ),
    "marginal_treatment_effect": (
        instrumented(
            lambda s: npl.marginal_treatment_effect(s.d, s.gain, instruments=s.z, covariates=s.w)
        ),
        REPORTS | {"test": lambda fit, x: fit.flatness_test()},
    ),
    "sample_selection": (
        instrumented(
            lambda s: npl.sample_selection(s.w, s.gain.where(s.d), selected=s.d, instruments=s.z),
            ["w"],
        ),
        ADDITIVE,
    ),
    "two_stage": (instrumented(lambda s: npl.two_stage(s.x, s.y, instruments=s.z)), REPORTS),
    "censored_regression": (
        instrumented(
            lambda s: npl.censored_regression(s[["z", "w"]], (s.y + 1).clip(0)), ["z", "w"]
        ),
        ADDITIVE,
    ),
    "garch_in_mean": (series(designs.garch, lambda s: npl.garch_in_mean(s.y)), REPORTS),
    "stochastic_volatility": (
        series(
            lambda n: designs.stochastic_volatility(n // 10, window=10),
            lambda s: npl.stochastic_volatility(s.y, window=10),
        ),
        REPORTS,
    ),
}


def _send_time(work, answer):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    began = time.process_time()
    try:
        work()
        answer.send((time.process_time() - began, ""))
    except ValueError:
        answer.send((time.process_time() - began, "refused"))
    except MemoryError:
        answer.send((np.nan, "no memory"))


def _in_a_fork(work):
    """A fork can be stopped, and what a fit caches there does not help the next call."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_send_time, args=(work, theirs))
    process.start()
    theirs.close()
    found = ours.recv() if ours.poll(PATIENCE) else (np.nan, "stopped")
    process.kill()
    return found


def measure(work):
    """The seconds, as the best of three runs if they are quick, and why the call gave no result."""
    first = _in_a_fork(work)
    return min([first, _in_a_fork(work), _in_a_fork(work)]) if first[0] < 0.3 else first


def rows(names=WORK, sizes=unseen.SIZES):
    plt.switch_backend("agg")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for call in ADDITIVE.values():  # these load the libraries and the fonts
            fit, points = WORK["smooth_backfitting"][0](1_000)
            call(fit(), points)
        for name in "control_function", "stochastic_volatility":
            WORK[name][0](1_000)[0]().summary()
        for name in names:
            (recipe, calls), found = WORK[name], {}
            for n in sizes:
                (fit, points), result = recipe(n), None
                for call in "fit", *calls:
                    if call != "fit" and found["fit"][1]:
                        found[call] = np.nan, "no fit"
                    # What was stopped on a smaller sample is not tried again.
                    elif found.get(call) is None or found[call][1] != "stopped":
                        result = result if call == "fit" or result is not None else fit()
                        work = fit if call == "fit" else partial(calls[call], result, points)
                        found[call] = measure(work)
                    seconds, outcome = found[call]
                    yield {"work": name, "call": call, "n": n, "seconds": seconds, "why": outcome}
