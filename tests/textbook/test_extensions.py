"""Lecture 18's forms: the library computes them, and with straight lines so does statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn import textbook

pytestmark = pytest.mark.parametrize("seed", [101, 102])

N, H = 120, [0.2, 0.3]
STRAIGHT = [1e5, 1e5]
AT = np.array([0.3, 0.45, 0.7])


def probit_family(eta):
    mu = stats.norm.cdf(eta)
    return mu, stats.norm.pdf(eta), mu * (1 - mu)


FAMILIES = {
    "binomial": (textbook.logit_family, sm.families.Binomial()),
    "probit": (probit_family, sm.families.Binomial(sm.families.links.Probit())),
    "poisson": (textbook.poisson_family, sm.families.Poisson()),
}


def correlated(seed):
    rng = np.random.default_rng(seed)
    X = 0.7 * rng.uniform(size=(N, 2)) + 0.3 * rng.uniform(size=(N, 1))
    return rng, X, 0.7 * np.sin(5 * X[:, 0]) + X[:, 1] - 0.5


def linked(seed, family):
    rng, X, index = correlated(seed)
    offset = rng.uniform(-0.5, 0.5, N)
    mean = FAMILIES[family][0](index + offset)[0]
    return X, rng.poisson(mean) if family == "poisson" else rng.binomial(1, mean), offset


def labelled(seed, levels):
    """Unequal groups, in no order, that are tied to the first covariate and shift the response."""
    rng, X, index = correlated(seed)
    labels = (levels * (0.3 * X[:, 0] + 0.7 * rng.uniform(size=N))).astype(int)
    return X, 40 + 3 * index + labels * X[:, 0] + rng.normal(size=N), labels


def test_weighted_backfitting(seed):
    X, Y, _ = labelled(seed, 3)
    w = np.random.default_rng(seed).uniform(0.2, 3, N)
    fit = npl.smooth_backfitting(X, Y, bandwidth=H, weights=w)
    assert_allclose(fit.fitted, textbook.weighted_backfitting(X, Y, H, w)(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
def test_local_scoring(seed, family):
    X, Y, offset = linked(seed, family)
    index = textbook.local_scoring(X, Y, H, FAMILIES[family][0], offset)
    fit = npl.smooth_backfitting(X, Y, family=family, offset=offset, bandwidth=H)
    # Each stops once a step is under 1e-6.
    assert_allclose(fit.intercept + fit.terms().sum(axis=1), index(X), rtol=0, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_local_scoring_with_straight_lines_is_a_glm(seed, family):
    X, Y, offset = linked(seed, family)
    ours, theirs = FAMILIES[family]
    Z = sm.add_constant(X)
    expected = Z @ sm.GLM(Y, Z, theirs, offset=offset).fit(tol=1e-12).params
    index = textbook.local_scoring(X, Y, STRAIGHT, ours, offset)
    assert_allclose(index(X), expected, rtol=0, atol=1e-6)


def test_curves_by_group(seed):
    X, Y, labels = labelled(seed, 3)
    D = np.array(["a", "b", "c"])[labels]
    fit = npl.gam(
        "y ~ s(x, by=D) + s(z)", {"y": Y, "x": X[:, 0], "z": X[:, 1], "D": D}, bandwidth=H
    )
    curves = textbook.curves_by_group(X, Y, D, H)
    assert list(curves) == ["a", "b", "c"]
    for k, m in curves.items():
        x = X[k == D, 0]
        assert_allclose(fit.components["x", "D"].at(D=k)(x), m(x), rtol=0, atol=1e-8)


def test_straight_curves_by_group_are_least_squares_with_interactions(seed):
    X, Y, D = labelled(seed, 3)
    dummies = pd.get_dummies(D).to_numpy(float)
    b = sm.OLS(Y, np.column_stack([dummies, dummies * X[:, :1], X[:, 1]])).fit().params
    level = np.mean(b[D] + b[3 + D] * X[:, 0])
    for k, m in textbook.curves_by_group(X, Y, D, STRAIGHT).items():
        assert_allclose(m(AT), b[k] + b[3 + k] * AT - level, rtol=0, atol=1e-7)


def test_fixed_effects(seed):
    X, Y, unit = labelled(seed, 25)
    fit = npl.smooth_backfitting(X, Y, absorb=unit, bandwidth=H)
    for a, m in enumerate(textbook.fixed_effects(X, Y, unit, H)):
        assert_allclose(fit.components[a](AT), m(AT), rtol=0, atol=1e-8)


def test_fixed_effects_with_straight_lines_are_least_squares_with_dummies(seed):
    X, Y, unit = labelled(seed, 25)
    slopes = sm.OLS(Y, np.hstack([X, pd.get_dummies(unit).to_numpy(float)])).fit().params
    for a, m in enumerate(textbook.fixed_effects(X, Y, unit, STRAIGHT)):
        assert_allclose(m(AT), slopes[a] * (AT - X[:, a].mean()), rtol=0, atol=1e-7)
