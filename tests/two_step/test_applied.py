"""Structural quantiles, curves by group, the covariates' effects, and the compliers' effect."""

import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS
from numpy.testing import assert_allclose
from scipy.special import ndtr, ndtri

import nplearn as npl

POINTS = np.array([-1.0, 0, 1])


def triangle(n, seed=0):
    z, v, w, noise = np.random.default_rng(seed).normal(size=(4, n))
    return 2 * z + 0.7 * v + 0.3 * w, z, v, w, noise


def test_a_numeric_bandwidth_inverts_the_integral_of_the_kernel_distribution():
    x, z, v, _, noise = triangle(400)
    y, rank, h = np.sin(x) + v + noise, ndtr(v), (0.6, 0.2)
    fit = npl.nonseparable(x, y, instruments=z, control=rank, bandwidth=h, degree=0, tolerance=1)
    for point in POINTS:
        u = ((x - point) / h[0]) ** 2 + ((rank - np.arange(0.005, 1, 0.01)[:, None]) / h[1]) ** 2
        weights = (np.exp(-u / 2) / np.exp(-u / 2).sum(axis=1, keepdims=True)).mean(axis=0)
        literal = np.quantile(y, 0.3, weights=weights, method="inverted_cdf")
        assert_allclose(fit.quantile(0.3)(point), literal)


@pytest.mark.parametrize("joint", [None, "w"])
def test_structural_quantiles_are_over_the_whole_population_and_never_cross(joint):
    x, z, v, w, noise = triangle(3000)
    y = np.sin(x) + np.exp(x / 6) * (0.8 * v + 0.6 * noise) + w
    fit = npl.nonseparable(x, y, instruments=z, covariates={"w": w}, joint=joint)
    shares = np.array([0.1, 0.5, 0.51, 0.9])
    values = np.array([fit.quantile(tau)(POINTS) for tau in shares])
    assert (np.diff(values, axis=0) >= 0).all()
    truth = np.sin(POINTS) + np.sqrt(np.exp(POINTS / 3) + 1) * ndtri(shares)[:, None]
    assert np.sqrt(np.mean((values - truth) ** 2)) < 0.1  # the plain quantiles are off by 0.2


def test_the_band_of_a_structural_quantile_is_as_wide_as_refits_make_it():
    x, z, v, _, noise = triangle(600)
    y = np.sin(x) + v + noise
    errors = [
        npl.nonseparable(x, y, instruments=z, draws=draws).quantile(0.25).std_error(POINTS).mean()
        for draws in (None, 40)
    ]
    assert_allclose(*errors, rtol=0.25)


@pytest.mark.parametrize("estimator", [npl.control_function, npl.nonseparable])
def test_a_joint_category_has_a_curve_for_each_level(estimator):
    x, z, v, w, noise = triangle(2000)
    sex = np.where(np.arange(2000) % 3, "F", "M")
    y = np.sin(x) + (sex == "M") * (1 + x / 2) + np.tanh(w) + v + noise / 2
    fit = estimator(x, y, instruments=z, covariates={"sex": sex, "w": w}, joint="sex")
    gap = fit.structural_at(sex="M")(POINTS) - fit.structural_at(sex="F")(POINTS)
    assert_allclose(gap, 1 + POINTS / 2, atol=0.2)
    table = fit.marginal_effects()
    truth = [np.cos(x).mean() + 1 / 6, 1 + x.mean() / 2, np.mean(np.cosh(w) ** -2)]
    assert list(table.index) == ["x", "sex[M]", "w"]
    assert (np.abs(table.estimate - truth) < 3 * table.std_error).all()
    assert (table.std_error < 0.1).all()
    if estimator is npl.control_function:
        assert_allclose(fit.surface.difference("F", "M")(POINTS), gap)
        assert fit.surface.equality_test().pvalue < 1e-10


@pytest.mark.parametrize("estimator", [npl.control_function, npl.nonseparable])
def test_the_average_derivative_in_a_joint_covariate_holds_the_control_fixed(estimator):
    x, z, v, w, noise = triangle(1500)
    y = x + w * (1 + x / 3) + v + noise / 2
    row = estimator(x, y, instruments=z, covariates={"w": w}, joint="w").marginal_effects().loc["w"]
    assert abs(row.estimate - 1) < 3 * row.std_error < 0.2


def test_a_binary_instrument_gives_the_wald_estimate_and_its_error():
    rng = np.random.default_rng(0)
    offer, v = rng.integers(2, size=1000), rng.uniform(size=1000)
    treated = (v < 0.2 + 0.5 * offer) * 1
    y = treated * (2 - 2 * v) + v + rng.normal(size=1000)
    fit = npl.marginal_treatment_effect(treated, y, instruments=offer)
    peer = IV2SLS(y, pd.Series(np.ones(1000)), pd.Series(treated, name="d"), offer).fit()
    assert_allclose(fit.late(), peer.params["d"])
    assert_allclose(fit.late().std_error, peer.std_errors["d"], rtol=0.01)
    with pytest.warns(npl.IdentificationWarning, match="leap"):
        assert np.isnan([fit.mte(0.5), fit.ate]).all()
