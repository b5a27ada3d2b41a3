"""The shortcuts that make the default fit quick change nothing that matters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.additive import equations
from nplearn.additive.unbinning import shared_with_neighbours
from nplearn.course import designs
from tests.benchmarks.binning import SHAPES, worst_error


@pytest.mark.parametrize(("n", "noise"), [(300, 0.5), (2_000, 0.05), (210_000, 0.05)])
@pytest.mark.parametrize("shape", SHAPES)
def test_binning_moves_the_default_fit_by_under_a_tenth_of_a_standard_error(shape, n, noise):
    assert worst_error(shape, n, noise) < 0.1


def test_sharing_with_neighbours_is_the_transpose_of_differencing():
    rng = np.random.default_rng(0)
    nodes, (moments, f) = np.sort(rng.normal(size=30)), rng.normal(size=(2, 30))
    assert_allclose(shared_with_neighbours(nodes, moments) @ f, moments @ np.gradient(f, nodes))


def test_a_large_quiet_sample_is_centred_and_covered():
    """With so little noise, an error of the order of a bin's squared width would show."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250_000, 2))
    y = X[:, 0] ** 2 + np.sin(X[:, 1]) + 0.01 * rng.normal(size=len(X))
    curve, at = npl.smooth_backfitting(X, y).components[0], np.linspace(-2, 2, 21)
    spread, truth = curve.spread(at[:, None]), at**2 - np.mean(X[:, 0] ** 2)
    assert abs(curve(X[:, 0]).mean()) < 0.1 * spread.std_error.min()
    assert (np.abs(spread.centre - truth) < 4 * spread.std_error).all()


def test_many_terms_get_the_direct_solution(monkeypatch):
    sample = designs.additive("bounded", 2_000, d=equations.MANY_TERMS)
    X = sample.X.assign(dummy=np.arange(2_000) % 2)
    iterated = npl.smooth_backfitting(X, sample.y)
    monkeypatch.setattr(equations, "MANY_TERMS", np.inf)
    assert_allclose(iterated.fitted, npl.smooth_backfitting(X, sample.y).fitted, atol=1e-6)


def test_bins_refined_for_a_narrow_window_come_back_with_the_bandwidth():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3_000, 2))
    y = np.sin(40 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=3_000)
    fit = npl.smooth_backfitting(X, y)
    narrow, wide = (len(smoother.cells) for smoother in fit.solution.smoothers)
    assert narrow > 2 * wide
    assert_allclose(npl.smooth_backfitting(X, y, bandwidth=fit.bandwidth).fitted, fit.fitted)
