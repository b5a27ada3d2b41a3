"""Conditional quantiles invert the distribution function, and so never cross."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import nplearn as npl

RNG = np.random.default_rng(0)
X, W, NOISE = RNG.uniform(size=(3, 1500))
Y, POINTS = 2 * X + (1 + X) * NOISE, np.linspace(0.1, 0.9, 9)


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.9])
def test_a_numeric_bandwidth_gives_the_kernel_weighted_quantile(tau):
    K = np.exp(-(((POINTS[:, None] - X) / 0.05) ** 2) / 2)
    literal = [np.quantile(Y, tau, weights=row, method="inverted_cdf") for row in K]
    assert_allclose(npl.conditional_cdf(X, Y, bandwidth=0.05).quantile(tau)(POINTS), literal)


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.9])
def test_linear_quantiles_agree_with_quantile_regression(tau):
    gaps, covered, slopes = [], [], []
    for x, noise in np.random.default_rng(1).uniform(size=(12, 2, 1000)):
        y = 2 * x + (1 + x) * noise
        curve = npl.conditional_cdf(x, y).quantile(tau)
        peer = sm.QuantReg(y, sm.add_constant(x)).fit(tau).predict(sm.add_constant(POINTS))
        (lower, upper), truth = curve.band(POINTS), 2 * POINTS + (1 + POINTS) * tau
        gaps.append(np.abs(curve(POINTS) - peer))
        covered.append((lower < truth) & (truth < upper) & (upper - lower < 0.4))
        # Local constants flatten a trend in the spread, and local lines do not.
        slopes.append(npl.conditional_cdf(x, y, degree=1).quantile(tau).derivative(POINTS))
    assert np.mean(gaps) < 0.05
    assert np.mean(covered) > 0.85
    assert_allclose(np.mean(slopes), 2 + tau, atol=0.1)


@pytest.mark.parametrize(
    ("covariates", "y", "options"),
    [
        (X, Y, {}),
        (X, Y, {"degree": 1, "bandwidth": 0.01}),
        (X, Y, {"smoothing": 0.1}),
        (X, np.floor(Y), {}),
        (np.c_[X, W], np.exp(2 * Y), {}),
        (np.c_[X, W], np.floor(2 * Y), {}),
    ],
    ids=["automatic", "local lines", "smoothed", "ties", "skewed", "two columns with ties"],
)
def test_quantiles_invert_the_distribution_and_never_cross(covariates, y, options):
    F, points, shares = npl.conditional_cdf(covariates, y, **options), covariates[:60], POINTS
    values = np.array([F.quantile(tau)(points) for tau in shares])
    assert (np.diff(values, axis=0) >= 0).all()
    if "degree" not in options:  # the F of local lines need not increase
        assert (F(values[4] + 1e-9, points) >= 0.5 - 1e-9).all()
        assert (F(values[4] - 0.02, points) < 0.5).all()
    lower, upper = F.quantile(0.5).band(points)
    assert (lower <= upper).all()


def test_a_quantile_is_not_extrapolated_and_needs_a_share():
    F = npl.conditional_cdf(X, Y)
    with pytest.warns(npl.IdentificationWarning, match="not extrapolated"):
        table = F.quantile(0.5).to_frame([0.5, 2])
    assert table.iloc[0].notna().all()
    assert table.iloc[1, 1:].isna().all()
    with pytest.raises(ValueError, match="tau must be a number from"):
        F.quantile(50)
