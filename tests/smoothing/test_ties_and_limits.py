"""Cross-validation on tied data, point masses, and searches that end at a limit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl

RNG = np.random.default_rng(0)
NORMAL, UNIFORM, NOISE = RNG.normal(size=3000), RNG.uniform(size=3000), RNG.normal(size=3000)
TIED = {
    "whole numbers": np.round(10 * NORMAL[:1000]) / 10,
    "coarse": np.round(2 * NORMAL[:1000]) / 2,
    "many rows": np.round(5 * NORMAL) / 5,
    "each row three times": NORMAL[:500].repeat(3),
}


@pytest.mark.parametrize("kind", TIED)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_cross_validated_density_does_not_collapse_on_ties(kind, kernel):
    at = np.linspace(-2, 2, 161)
    density = npl.kde(TIED[kind], bandwidth="cv", kernel=kernel)
    assert np.abs(density(at) - stats.norm.pdf(at)).max() < 0.08  # a fifth of its peak


@pytest.mark.parametrize("bandwidth", ["auto", "cv", "rule"])
@pytest.mark.parametrize("rest", [np.exp(NORMAL[:400] / 2), NORMAL[:400]])
def test_a_point_mass_is_named_and_does_not_set_the_bandwidth(bandwidth, rest):
    with pytest.warns(npl.SupportWarning, match="1000 of its 1400 rows are at exactly 0"):
        density = npl.kde(np.r_[np.zeros(1000), rest], bandwidth=bandwidth)
    assert_allclose(density.bandwidth, npl.kde(rest, bandwidth=bandwidth).bandwidth)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_cross_validated_regression_is_defined_between_tied_values(kernel):
    x, between = np.round(6 * UNIFORM[:1000]), np.arange(0.5, 6)
    fit = npl.local_polynomial(x, np.sin(x) + NOISE[:1000] / 10, bandwidth="cv", kernel=kernel)
    assert_allclose(fit.predict(between), np.sin(between), atol=0.25)


def test_a_search_that_ends_at_a_limit_says_so():
    x = np.linspace(0, 1, 200)
    # Errors that alternate in sign make each row's neighbours the worst guide to it.
    straight = npl.local_polynomial(x, x + (-1.0) ** np.arange(200), bandwidth="cv")
    assert "upper limit" in " ".join(straight.summary().notes)
    assert "upper limit" in repr(straight.bandwidth)
    assert "limit" not in repr(0.5 * straight.bandwidth)
    fast = np.sin(300 * UNIFORM) + NOISE / 50
    for fit in (
        npl.local_polynomial(UNIFORM[:1500], fast[:1500], bandwidth="cv"),
        npl.local_polynomial(UNIFORM, fast),
        npl.smooth_backfitting(UNIFORM, np.sin(900 * UNIFORM) + np.sin(150 * UNIFORM)),
    ):
        assert "lower limit" in " ".join(fit.summary().notes)


@pytest.mark.parametrize("bandwidth", ["auto", "cv"])
def test_an_ordinary_search_has_no_note(bandwidth):
    y = np.sin(6 * UNIFORM) + NOISE / 3
    assert not npl.local_polynomial(UNIFORM[:500], y[:500], bandwidth=bandwidth).summary().notes
