"""Bands, coefficients and tests when the errors come in clusters or follow one another in time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special

import nplearn as npl
from nplearn import course

DAYS = pd.date_range("2020-01-01", periods=600)
WAVE = np.sin(2 * np.pi * np.linspace(0, 1, 600))


def one_large_cluster(rng, n=600):
    return np.where(np.arange(n) < n // 2, 0, rng.integers(1, 40, n))


def autoregressive(rng, correlation=0.7, n=600):
    return signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=n))


def test_a_linear_fit_has_the_literal_cluster_jackknife():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [90, 40, 30, 20, 10, 10])
    X, y = rng.normal(size=(200, 2)) + groups[:, None], rng.normal(size=200)
    fit = npl.smooth_backfitting(X, y, linear=[0, 1], groups=groups)

    def slope(rows):
        return np.linalg.lstsq(np.c_[X, np.ones(200)][rows], y[rows])[0][0]

    changes = np.array([slope(groups != g) - slope(groups >= 0) for g in range(6)])
    assert_allclose(fit.coefficients["x0"].std_error, np.sqrt(5 / 6 * changes @ changes))


def test_a_dummy_and_a_test_survive_one_large_cluster():
    def holds(rng):
        groups = one_large_cluster(rng)
        X = special.ndtr(0.7 * rng.normal(size=(40, 2))[groups] + 0.7 * rng.normal(size=(600, 2)))
        y = np.sin(6 * X[:, 1]) + 0.35 * (rng.normal(size=40)[groups] + rng.normal(size=600))
        fit = npl.smooth_backfitting({"x": X[:, 1], "t": groups % 2 == 0}, y, groups=groups)
        lower, upper = fit.coefficients["t"].interval()
        return lower < 0 < upper, npl.component_test(X, y, 0, groups=groups, draws=99).pvalue > 0.05

    assert (course.monte_carlo(holds, 60).mean(axis=0) > 0.87).all()  # the plain sandwich: 0.63


@pytest.mark.parametrize("estimator", [npl.smooth_backfitting, npl.marginal_integration])
def test_the_band_of_a_covariate_that_is_constant_within_clusters(estimator):
    groups, at = np.arange(600) % 15, np.array([0.02, 0.3, 0.7, 0.98])
    x = np.linspace(0, 1, 15)[groups]

    def covered(rng):
        y = np.sin(2 * np.pi * x) + 0.35 * (rng.normal(size=15)[groups] + rng.normal(size=600))
        lower, upper = estimator(x, y, groups=groups).components[0].band(at)
        return (lower < np.sin(2 * np.pi * at)) & (np.sin(2 * np.pi * at) < upper)

    assert course.monte_carlo(covered, 40).mean() > 0.9  # the plain sandwich: 0.72


def std_error_at_the_large_cluster(common, rng):
    """The 61 clusters have these common errors, and the middle one has 500 rows."""
    groups = np.repeat(np.arange(61), [10] * 30 + [500] + [10] * 30)
    x = np.linspace(0, 1, 61)[groups]
    y = np.sin(2 * np.pi * x) + common[groups] + 0.3 * rng.normal(size=len(x))
    return npl.local_polynomial(x, y, groups=groups).curve.std_error(0.5)


@pytest.mark.parametrize("common_error", [-0.3, -0.1, 0, 0.1, 0.3])
def test_a_cluster_that_fills_a_window_cannot_look_quiet_by_luck(common_error):
    # At x = 0.5 the fit is nearly the large cluster's mean, so its standard deviation over
    # samples is nearly that of a common error, 0.3, whatever this cluster happened to draw.
    def std_error(rng):
        common = np.where(np.arange(61) == 30, common_error, 0.3 * rng.normal(size=61))
        return std_error_at_the_large_cluster(common, rng)

    assert course.monte_carlo(std_error, 10).min() > 0.15


def test_a_large_cluster_gets_no_common_error_that_the_others_lack():
    def std_error(rng):
        return std_error_at_the_large_cluster(np.zeros(61), rng)

    # The mean of a small cluster has a standard deviation of 0.095, from its rows alone.
    assert np.median(course.monte_carlo(std_error, 20)) < 0.095 / 2


@pytest.mark.parametrize("time", [DAYS, np.arange(600)], ids=["dates", "numbers"])
@pytest.mark.parametrize("estimator", [npl.smooth_backfitting, npl.local_polynomial])
def test_serial_correlation_is_not_taken_for_signal(estimator, time):
    def outcome(rng):
        fit = estimator({"time": time}, WAVE + autoregressive(rng) / 2)
        curve = fit.curve if estimator is npl.local_polynomial else fit.components[0]
        lower, upper = curve.band(time[10::20])
        return np.sum(fit.edf), np.mean((lower < WAVE[10::20]) & (WAVE[10::20] < upper))

    edf, coverage = course.monte_carlo(outcome, 20).mean(axis=0)
    assert edf < 9  # as if independent: 61
    assert coverage > 0.88  # and 0.6


def test_the_variance_of_a_slope_in_time_is_the_autoregressions():
    n, rho = 20_000, 0.7
    t, y = np.arange(n), autoregressive(np.random.default_rng(0), rho, n)
    fit = npl.smooth_backfitting({"t": t}, y, linear="t")
    expected = np.sqrt((1 + rho) / (1 - rho) / (n * t.var()))
    assert_allclose(fit.coefficients["t"].std_error, expected, rtol=0.1)
    assert fit.summary().facts["serial correlation"].startswith("along t, 0.")


def test_a_date_index_counts_as_time_in_any_row_order():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"z": autoregressive(rng, 0.9), "v": autoregressive(rng, 0.9)}, DAYS)
    data = data.eval("x = z + v").assign(y=lambda d: d.x + d.v + autoregressive(rng, 0.9))

    def errors(d):
        line = npl.smooth_backfitting(d[["z"]], d.y, linear="z").coefficients["z"]
        fit = npl.two_stage(d.x, d.y, instruments=d.z, first_stage="linear", draws=30)
        # The sampling error alone, without the estimated bias, is what time should change.
        return np.ravel([e.uncertainty().std_error for e in (line, fit.average_derivative)])

    dated = errors(data)
    assert_allclose(errors(data.sample(frac=1, random_state=0)), dated, rtol=1e-6)
    assert (dated > 2 * errors(data.reset_index(drop=True))).all()  # in theory, 3.1 times


def test_a_wiggly_trend_with_independent_errors_is_still_followed():
    t = np.linspace(0, 1, 600)
    y = 2 * np.sin(30 * t) + np.random.default_rng(0).normal(size=600) / 2
    fit = npl.smooth_backfitting(t, y)
    assert "serial correlation" not in fit.summary().facts
    assert np.sqrt(np.mean((fit.fitted - 2 * np.sin(30 * t)) ** 2)) < 0.15


def test_serial_errors_do_not_pass_for_a_trend():
    def pvalue(rng):
        X = {"day": DAYS, "x": rng.normal(size=600)}
        return npl.component_test(X, autoregressive(rng), "day", draws=99).pvalue

    assert np.mean(course.monte_carlo(pvalue, 30) <= 0.05) < 0.2  # as if independent: 0.9
