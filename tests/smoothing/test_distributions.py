"""The automatic density at a sharp edge, and the automatic conditional distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import nplearn as npl
from nplearn import course


@pytest.mark.parametrize(
    ("law", "support", "at"),
    [
        (stats.expon(), None, [0, 0.05, 0.3]),
        (stats.expon(), (0, 50), [0, 0.05, 0.3]),
        (stats.uniform(), None, [0, 0.02, 1]),
        (stats.uniform(), (0, 1), [0, 0.02, 1]),
        (stats.uniform(), (-1, 2), [0.01, 0.5, 0.99]),
    ],
)
def test_the_density_and_its_band_are_right_up_to_the_edge(law, support, at):
    truth = law.pdf(at)

    def outcome(rng):
        density = npl.kde(law.rvs(2000, random_state=rng), support=support)
        lower, upper = density.band(at)
        return density(at) / truth, (lower < truth) & (truth < upper)

    ratios, coverage = course.monte_carlo(outcome, 60).mean(axis=0)
    assert_allclose(ratios, 1, atol=0.08)  # the plain kernel: 0.5 at the edge
    assert (coverage > 0.85).all()


def test_the_corrected_density_has_mass_one_and_none_beyond_the_edge():
    x = np.random.default_rng(0).exponential(size=2000)
    density, grid = npl.kde(x), np.linspace(-1, 15, 8001)
    assert_allclose(np.trapezoid(density(grid), grid), 1, atol=0.01)
    assert density(-0.01) == 0
    assert_allclose(npl.kde(x, bandwidth=density.bandwidth)(grid), density(grid))


def test_a_density_without_an_edge_is_the_plain_one():
    x, at = np.random.default_rng(0).normal(size=1000), np.linspace(-4, 4, 9)
    density = npl.kde(x)
    assert_allclose(density(at), stats.norm.pdf(at[:, None], x, float(density.bandwidth)).mean(1))


def test_edges_in_two_dimensions():
    X = np.random.default_rng(0).uniform(size=(50_000, 2))
    assert_allclose(npl.kde(X)([0.001, 0.001], [0.5, 0.001]), 1, atol=0.3)  # plain: 0.5 and 0.25


@pytest.mark.parametrize("transform", [np.asarray, np.exp])
@pytest.mark.parametrize("degree", [0, 1])
def test_three_covariates_do_not_spread_the_distribution(transform, degree):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    F = npl.conditional_cdf(X, transform(X.sum(axis=1) + rng.normal(size=2000) / 2), degree=degree)
    point, y = np.full((1, 3), 0.5), transform(1.5 + special.ndtri([0.1, 0.5, 0.9]) / 2)
    assert_allclose(F(y, point), [0.1, 0.5, 0.9], atol=0.06)  # a window alone: 0.3 for 0.1
    lower, upper = F.at(float(y[0])).band(point)
    assert lower < 0.1 < upper


def test_a_count_keeps_its_steps_and_is_not_spread():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    F = npl.conditional_cdf(X, np.floor(X.sum(axis=1) + rng.normal(size=3000) / 2))
    values = F([0, 0.9, 1], np.full((1, 3), 0.5))
    assert values[0] == values[1]
    assert_allclose(values, special.ndtr([-1, -1, 1]), atol=0.07)
