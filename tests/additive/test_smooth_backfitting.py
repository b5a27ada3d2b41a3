"""Smooth backfitting against literal formulas, and its binned path against those."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn import course, textbook
from nplearn.course import designs

SAMPLE = designs.additive("bounded", 150, d=3)
X, Y = SAMPLE.X.to_numpy(), SAMPLE.y.to_numpy()


def literal(X, y, h, degree, boundary=True):
    """The grid iteration where the textbook cannot go: on the plain kernel, or a large sample.

    It bins nothing, survives empty windows, and returns m(x, a).
    """
    grids = [np.linspace(x.min(), x.max(), 101) for x in X.T]
    w = [np.gradient(g) * np.r_[0.5, np.ones(99), 0.5] for g in grids]
    area = [
        w_a @ stats.norm.pdf(g[:, None], x, h) if boundary else 1
        for w_a, g, x in zip(w, grids, X.T, strict=True)
    ]

    def local(points, a):
        Z = (X[:, a] - points[:, None])[:, None] ** np.arange(degree + 1)[:, None]
        KZ = (stats.norm.pdf(points[:, None], X[:, a], h) / area[a])[:, None] * Z
        return KZ, np.linalg.pinv(KZ @ Z.transpose(0, 2, 1)) @ KZ

    pieces, s = [local(g, a) for a, g in enumerate(grids)], np.zeros(X.shape)
    for _ in range(60):
        for a, (KZ, solver) in enumerate(pieces):
            theta = solver @ (y - y.mean() - s.sum(axis=1) + s[:, a])
            f = KZ[:, 0].mean(axis=1)
            theta[:, 0] -= np.einsum("g,gp,gp", w[a], theta, KZ.mean(axis=2)) / (w[a] @ f)
            s[:, a] = np.einsum("g,gp,gpi->i", w[a], theta, KZ)
    return lambda x, a: local(x, a)[1][:, 0] @ (y - y.mean() - s.sum(axis=1) + s[:, a])


@pytest.mark.parametrize("degree", range(3))
def test_it_is_the_textbook_estimator(degree):
    fit = npl.smooth_backfitting(X, Y, degree=degree, bandwidth=0.15)
    for a, m in enumerate(textbook.smooth_backfitting(X, Y, [0.15] * 3, degree)):
        assert_allclose(fit.components[a](X[:, a]), m(X[:, a]), atol=1e-9)


@pytest.mark.parametrize("boundary", [True, False])
@pytest.mark.parametrize("degree", range(3))
def test_it_solves_the_grid_equations(degree, boundary):
    fit, m = (
        npl.smooth_backfitting(X, Y, degree=degree, bandwidth=0.15, boundary=boundary),
        literal(X, Y, 0.15, degree, boundary),
    )
    for a, x in enumerate(X.T):
        assert_allclose(fit.components[a](x), m(x, a) - m(x, a).mean(), atol=1e-9)
    assert_allclose(fit.intercept, Y.mean())


SHAPES = {
    "even": lambda z: stats.norm.cdf(z) * 4,
    "skewed": lambda z: np.exp(z / 2),
    "tied": lambda z: np.round(3 * z) / 3,
    "gapped": lambda z: z + 4 * (z > 0),
}


@pytest.mark.parametrize(("n", "noise"), [(2_000, 0.5), (2_001, 0.5), (2_001, 0.02), (20_000, 0.5)])
@pytest.mark.parametrize("shape", SHAPES)
def test_binning_error_is_under_a_tenth_of_the_standard_error(shape, n, noise):
    rng = np.random.default_rng(1)
    X = SHAPES[shape](0.7 * rng.normal(size=(n, 2)) + 0.5 * rng.normal(size=(n, 1)))
    y, h = np.sin(2 * X[:, 0]) + X[:, 1] + noise * rng.normal(size=n), n**-0.2
    at = np.quantile(X[:, 0], [0.5, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95], method="lower")
    error = npl.smooth_backfitting(X, y, degree=1, bandwidth=h).components[0](at) - literal(
        X, y, h, 1
    )(at, 0)
    standard_error = noise * np.linalg.norm(
        npl.smoother_matrix(at, X[:, 0], degree=1, bandwidth=h), axis=1
    )
    assert (np.abs(error - error.mean()) < 0.1 * standard_error).all()


@pytest.mark.parametrize("start", ["zero", "marginal", "integration"])
def test_the_iteration_reaches_the_direct_solution_from_any_start(start):
    direct, fit = (
        npl.smooth_backfitting(X, Y, degree=0, bandwidth=0.15, **o) for o in ({}, {"start": start})
    )
    assert_allclose(fit.fitted, direct.fitted, atol=1e-10)
    assert fit.converged
    assert direct.history is None
    assert fit.history.max(axis=1).is_monotonic_decreasing


def test_one_sweep_from_zero_begins_with_the_marginal_regression():
    fit = npl.smooth_backfitting(
        X, Y, degree=0, bandwidth=0.15, support=(0, 1), start="zero", sweeps=1
    )
    grid = np.linspace(0, 1, 101)
    K = npl.boundary_kernel(grid, X[:, 0], bandwidth=0.15)
    assert_allclose(np.ptp(fit.components[0](grid) - K @ Y / K.sum(axis=1)), 0, atol=1e-12)
    assert not fit.converged


def test_a_pair_recovers_an_interaction():
    y = X[:, 0] * X[:, 1] + X[:, 2]
    fit = npl.smooth_backfitting(X, y, pairs=[(0, 1)], degree=2, bandwidth=0.3)
    assert_allclose(fit.fitted, y, atol=1e-9)
    assert_allclose(fit.components["x0", "x1"].derivative(0.3, 0.6), [0.6, 0.3], atol=1e-7)
    big = designs.additive("bounded", 3000, d=3)
    product = 4 * big.X.x1 * big.X.x2
    noise = big.y - big.intercept - sum(m(big.X[name]) for name, m in big.components.items())
    assert (
        np.std(
            npl.smooth_backfitting(big.X, big.y + product, pairs=[("x1", "x2")]).residuals - noise
        )
        < 0.08
    )


@pytest.mark.parametrize("groups", [None, np.arange(150) % 30])
def test_with_only_linear_terms_it_is_least_squares(groups):
    fit = npl.smooth_backfitting(X, Y, linear=[0, 1, 2], groups=groups)
    robust = (
        {"cov_type": "HC2"}
        if groups is None
        else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    )
    ols = sm.OLS(Y, sm.add_constant(X)).fit(**robust)
    assert_allclose([fit.intercept, *map(float, fit.coefficients.values())], ols.params)
    # Our leverage correction differs from theirs at order 1/n.
    assert_allclose([c.std_error for c in fit.coefficients.values()], ols.bse[1:], rtol=0.04)


def test_a_band_is_the_sandwich_of_the_twins_weights():
    """The twin is linear in y, so its weights can be found one observation at a time."""
    X = np.round(10 * SAMPLE.X[:60].to_numpy()[:, :2]) / 10  # ties make binning exact
    at = np.array([0.3, 0.6])
    curve = npl.smooth_backfitting(X, Y[:60], bandwidth=0.2)
    weights = np.transpose(
        [
            np.mean(npl.smooth_backfitting(X, e, bandwidth=0.2).components[0].band(at), axis=0)
            for e in np.eye(60)
        ]
    )
    assert_allclose(np.mean(curve.components[0].band(at), axis=0), weights @ Y[:60], atol=1e-9)
    assert_allclose(
        curve.components[0].std_error(at),
        np.linalg.norm(weights * curve.solution.noise.errors, axis=1),
    )


def test_house_prices_fall_with_age_and_then_level_off():
    houses = course.load("kielmc")
    fit = npl.smooth_backfitting(houses[["age", "larea", "lland", "lintst", "y81"]], houses.lrprice)
    new, middle, old = fit.components["age"]([0, 80, 180])
    assert new > old > middle
    assert_allclose(
        fit.summary().facts["adjusted R²"], 0.71, atol=0.01
    )  # as penalised splines find
    with pytest.raises(KeyError, match=r"fit\.coefficients"):
        fit.components["y81"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 3}, "degree must be one of"),
        ({"kernel": "box"}, "kernel must be one of"),
        ({"support": (0.2, 1)}, "support of 'x0'"),
        ({"linear": [0, 1, 2], "bandwidth": 0.3}, "does not apply"),
        ({"linear": "nope"}, "no column 'nope'"),
        ({"pairs": (0, 1)}, "pairs must be a list"),
        ({"method": "direct", "sweeps": 2}, "apply to an iteration"),
        ({"bandwidth": 1e-7}, "Use a larger bandwidth"),
        ({"bandwidth": 0.01, "grid": 5}, "grid is too coarse"),
        ({"weights": -(Y**2)}, "weights must not be negative"),
        ({"groups": Y > 0}, "2 clusters"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        npl.smooth_backfitting(X, Y, **options)


def test_a_fit_cannot_be_changed_through_its_results():
    fit = npl.smooth_backfitting(X, Y)
    before = fit.fitted
    fit.residuals[:] = 0
    assert_allclose(fit.fitted, before)
    with pytest.raises(ValueError, match="read-only"):
        fit.bandwidth.values[0] = 1
