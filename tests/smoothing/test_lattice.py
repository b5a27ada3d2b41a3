"""At many points the library sums through a lattice. It must agree with the plain formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn.core.influence import Errors, Influence
from nplearn.course import designs
from nplearn.smoothing.fast.lattice import Lattice

N = 6_000
RNG = np.random.default_rng(17)
DATA = pd.DataFrame(
    {
        "normal": 1e6 + RNG.normal(size=N),
        "uniform": RNG.uniform(size=N),
        "skewed": RNG.lognormal(size=N),
        "wild": RNG.standard_cauchy(size=N),
        "kind": RNG.choice(list("abc"), N),
    }
)
Y = np.sin(DATA.normal) + 2 * DATA.uniform**2 + (DATA.kind == "a") + RNG.normal(size=N) / 2
# Rounded more coarsely than any bin, so that the only error left is that of the lattice.
ROUNDED = (DATA[["normal", "uniform"]] * [8, 25]).round() / [8, 25]
SOME = slice(0, None, 300)  # so few points are always summed directly


@pytest.fixture(autouse=True)
def _the_lattice_is_used(monkeypatch):
    """Otherwise a test here would compare the direct sums with themselves."""
    read, calls = Lattice.read, []
    monkeypatch.setattr(Lattice, "read", lambda *given: calls.append(1) or read(*given))
    yield
    assert calls


@pytest.mark.parametrize("degree", range(3))
def test_it_is_weighted_least_squares(degree):
    X, h = ROUNDED, np.array([0.3, 0.1])
    found = npl.local_polynomial(X, Y, degree=degree, bandwidth=h).predict(X)[SOME]
    for value, x in zip(found, X[SOME].to_numpy(), strict=True):
        u, v = ((X.to_numpy() - x) / h).T
        Z = np.column_stack([u**p * v**q for p in range(3) for q in range(3) if p + q <= degree])
        K = np.exp(-(u**2 + v**2) / 2)
        weights = np.linalg.solve(Z.T * K @ Z, Z.T * K)[0]
        assert abs(value - weights @ Y) < 0.01 * np.linalg.norm(weights) / 2  # standard errors


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(
    "columns", [["normal", "skewed", "uniform"], ["wild", "uniform"], ["kind", "normal", "uniform"]]
)
def test_many_points_get_what_a_few_would(columns, degree):
    X, weights = DATA[columns], 1 + DATA.uniform
    fit = npl.local_polynomial(X, Y, degree=degree, weights=weights)
    gaps = fit.predict(X)[SOME] - fit.predict(X[SOME])
    assert (np.abs(gaps) < 0.01 * fit.curve.std_error(X[SOME])).all()


@pytest.mark.parametrize("degree", range(3))
@pytest.mark.parametrize("discrete", ["li-racine", "aitchison-aitken"])
@pytest.mark.parametrize("column", ["normal", "skewed", "wild"])
def test_so_they_do_with_one_continuous_column_and_a_category(column, discrete, degree):
    X = DATA[[column, "kind"]]
    fit = npl.local_polynomial(X, Y, degree=degree, discrete=discrete)
    gaps = fit.predict(pd.concat([X] * 10))[:N][SOME] - fit.predict(X[SOME])
    assert (np.abs(gaps) < 0.01 * fit.curve.std_error(X[SOME])).all()


def test_a_local_cubic_keeps_its_digits_hundreds_of_bandwidths_from_the_centre():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 900, 60_000), "kind": rng.random(60_000) < 0.5})
    fit = npl.local_polynomial(X, rng.normal(size=len(X)), degree=3, bandwidth=[1, 0.5])
    one_by_one = np.concatenate([fit.predict(X.iloc[[i]]) for i in range(50)])
    # The response is noise, so the spread of the fit is its standard error.
    assert_allclose(fit.predict(X)[:50], one_by_one, atol=0.01 * one_by_one.std())


def test_it_reproduces_a_plane_exactly():
    x = np.random.default_rng(0).uniform(size=(N, 2)).round(2)  # tied, so binning changes nothing
    fit = npl.local_polynomial(x, x @ [2, -3], bandwidth=0.04)
    assert_allclose(fit.predict(x), x @ [2, -3], atol=1e-10)


def test_an_influence_is_the_transpose_of_the_fit():
    fit = npl.local_polynomial(DATA[["normal", "uniform"]], Y, degree=2)
    smoother, points = fit.smoother, fit.sample.X
    sums = Influence(len(fit.sums), Errors(np.asarray, float, 0))
    weights = np.random.default_rng(0).normal(size=(3, N))
    pulled = (weights @ smoother.influence(sums, points)).weights()
    assert_allclose(pulled @ fit.sums, weights @ smoother.values(fit.sums, points), rtol=1e-8)


def test_a_density_is_the_mean_of_its_kernels():
    x = DATA.wild.to_numpy()
    found = npl.kde(x, bandwidth=0.2)(x)
    rows = np.r_[np.arange(N)[SOME], x.argmin(), x.argmax()]
    assert_allclose(found[rows], stats.norm.pdf(x[rows, None], x, 0.2).mean(axis=1), rtol=3e-3)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_density_is_right_far_out_in_heavy_tails(columns):
    """These ranges are thousands of bandwidths long, so that no one lattice can hold them."""
    X = np.exp(2 * np.random.default_rng(1).normal(size=(60_000, columns))).round(1)
    found = npl.kde(X, bandwidth=0.3)(X)
    rows = np.r_[:100, np.argsort(X.max(axis=1))[-3_000::30]]
    expected = [stats.norm.pdf(X[row], X, 0.3).prod(axis=1).mean() for row in rows]
    assert_allclose(found[rows], expected, rtol=3e-3)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["uniform"], {}),
        (["skewed", "uniform"], {}),
        (["kind", "uniform"], {}),
        (["uniform"], {"bandwidth": 0.02, "support": (0, 1)}),
    ],
)
def test_a_density_keeps_its_edges(columns, options):
    density, X = npl.kde(DATA[columns], **options), DATA[columns]
    rows = np.r_[np.arange(N)[SOME], DATA.uniform.argmin(), DATA.uniform.argmax()]
    assert_allclose(density(X)[rows], density(X.iloc[rows]), rtol=3e-3)


@pytest.mark.parametrize("y", [Y, Y.round()], ids=["continuous", "discrete"])
def test_a_distribution_at_all_rows(y):
    X = ROUNDED
    F = npl.conditional_cdf(X, y, bandwidth=[0.3, 0.1])
    K = np.exp(-((((X[SOME].to_numpy()[:, None] - X.to_numpy()) / [0.3, 0.1]) ** 2).sum(2)) / 2)
    expected = (K * (y.to_numpy() <= y[SOME].to_numpy()[:, None])).sum(axis=1) / K.sum(axis=1)
    largest_error = np.linalg.norm(K, axis=1) / K.sum(axis=1) / 2
    assert (np.abs(F(y, X)[SOME] - expected) < 0.25 * largest_error).all()


@pytest.mark.parametrize("tau", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("y", [Y, Y.round()], ids=["continuous", "discrete"])
def test_a_quantile_at_all_rows_is_where_the_distribution_reaches_tau(y, tau):
    X, h = ROUNDED, [0.3, 0.1]
    found = npl.conditional_cdf(X, y, bandwidth=h).quantile(tau)(X.normal, X.uniform)[SOME]
    K = np.exp(-((((X[SOME].to_numpy()[:, None] - X.to_numpy()) / h) ** 2).sum(2)) / 2)
    K /= K.sum(axis=1, keepdims=True)
    under, up_to = (
        (K * is_(y.to_numpy(), found[:, None])).sum(axis=1) for is_ in (np.less, np.less_equal)
    )
    slack = 0.25 * np.linalg.norm(K, axis=1) / 2  # as for the distribution itself
    assert ((under - slack < tau) & (tau < up_to + slack)).all()


def test_a_structural_curve_at_all_rows():
    data = designs.nonseparable(3_000).data
    curve = npl.nonseparable(data.x, data.y, instruments=data.z).extrapolated
    assert_allclose(curve(data.x)[SOME], curve(data.x[SOME]), atol=1e-5)
