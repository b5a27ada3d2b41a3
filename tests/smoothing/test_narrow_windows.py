"""With one or two covariates each point looks only at the bins near it, and loses nothing by it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.smoothing import smoother
from nplearn.smoothing.fast.lattice import Lattice

RNG = np.random.default_rng(5)
N = 2_500
DATA = pd.DataFrame(
    {
        "even": RNG.uniform(size=N),
        "other": 1e6 + RNG.uniform(size=N),
        "skewed": RNG.lognormal(size=N),
        "kind": RNG.choice(list("abc"), N, p=[0.9, 0.08, 0.02]),
    }
)
Y = np.sin(40 * DATA.even) + RNG.normal(size=N)
BANDWIDTHS = {
    "even": [0.004],
    "skewed": [0.02],
    "even other": [0.02, 0.03],
    "even kind": [0.004, 0.0],
}


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("degree", range(3))
@pytest.mark.parametrize("columns", BANDWIDTHS)
def test_the_near_bins_give_what_all_the_bins_give(monkeypatch, columns, degree, kernel):
    monkeypatch.setattr(Lattice, "pays", lambda *_: False)
    options = {"bandwidth": BANDWIDTHS[columns], "degree": degree, "kernel": kernel}
    fit = npl.local_polynomial(DATA[columns.split()], Y, **options)
    own, rows = fit.smoother, fit.sample.X[::5]

    def results(many_pairs):
        monkeypatch.setattr(smoother, "MANY_PAIRS", many_pairs)
        slopes = own.gradient(fit.sums, rows)[:, 0] * own.window.h[0]
        return np.concatenate([own.values(fit.sums, rows), slopes, own.own_weight()])

    # A fit through two or three isolated rows is so ill-conditioned that rounding errors show.
    assert_allclose(results(0), results(np.inf), rtol=1e-3, atol=1e-6)


def test_points_far_from_all_the_data_follow_the_nearest_rows(monkeypatch):
    monkeypatch.setattr(smoother, "MANY_PAIRS", 0)
    fit = npl.local_polynomial(DATA.skewed, Y, bandwidth=0.02, degree=0)
    x = np.linspace(DATA.skewed.nlargest(5).min(), 100, 1_000)
    exponent = -(((x[:, None] - DATA.skewed.to_numpy()) / 0.02) ** 2) / 2
    K = np.exp(exponent - exponent.max(axis=1, keepdims=True))
    found = fit.mean + fit.smoother.values(fit.sums, x[:, None])
    assert_allclose(found, K @ Y.to_numpy() / K.sum(axis=1), atol=1e-8)


@pytest.mark.parametrize(("columns", "h"), [(1, 1e-4), (2, 0.005)])
def test_a_narrow_window_on_many_rows_is_weighted_least_squares(columns, h):
    """Every point against every bin would be past the limit on kernel weights."""
    rng = np.random.default_rng(6)
    # Tied more coarsely than any bin, so that binning changes nothing.
    X = (rng.uniform(size=(60_000, columns)) * 4 / h).round() * h / 4
    y = rng.normal(size=len(X))
    fit = npl.local_polynomial(X, y, bandwidth=h)
    predicted, leverage = fit.predict(X), fit.smoother.own_weight()[fit.smoother.bins.index]
    for i in range(20):
        u = (X - X[i]) / h
        K, Z = np.exp(-(u**2).sum(axis=1) / 2), np.column_stack([np.ones(len(X)), u])
        weights = np.linalg.solve(Z.T * K @ Z, Z.T * K)[0]
        assert abs(predicted[i] - weights @ y) < 0.01 * np.linalg.norm(weights)
        assert leverage[i] == pytest.approx(weights[i], rel=0.01)


def test_two_categories_at_many_rows_give_each_cell_its_mean_and_its_share():
    rng = np.random.default_rng(7)
    X = pd.DataFrame(rng.integers(60, size=(200_000, 2)), columns=["a", "b"]).astype("category")
    y = pd.Series(rng.normal(size=len(X)))
    cells = y.groupby([X.a, X.b], observed=True)
    assert_allclose(npl.local_polynomial(X, y, bandwidth=0).predict(X), cells.transform("mean"))
    assert_allclose(npl.kde(X, bandwidth=0)(X), cells.transform("size") / len(X))


@pytest.mark.parametrize("degree", [0, 1])
def test_quantiles_at_many_rows_are_those_at_a_few_and_do_not_cross(degree):
    rng = np.random.default_rng(8)
    x = rng.normal(size=150_000)
    F = npl.conditional_cdf(x, x + np.exp(x / 3) * rng.normal(size=len(x)), degree=degree)
    curves = [F.quantile(tau) for tau in (0.1, 0.101)]
    lower, higher = (curve(x) for curve in curves)
    assert (lower <= higher).all()
    assert (np.abs(lower[:20] - curves[0](x[:20])) < 0.25 * curves[0].std_error(x[:20])).all()
