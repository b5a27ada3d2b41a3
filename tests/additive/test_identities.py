"""The formulas of Linton's lecture, as exact identities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn import textbook
from nplearn.course import designs

N, H = 120, 0.2
SAMPLE = designs.additive("bounded", N, d=2)
X, Y = SAMPLE.X.to_numpy(), SAMPLE.y.to_numpy()
K1, K2 = (stats.norm.pdf(x[:, None], x, H) for x in X.T)
F1, F2, F = K1.mean(axis=1), K2.mean(axis=1), (K1 * K2).mean(axis=1)
AT = np.array([0.2, 0.5, 0.8])


@pytest.mark.parametrize("method", ["auto", "gauss-seidel", "jacobi", "direct", "closed-form"])
def test_backfitting_equals_the_bivariate_closed_form(method):
    W1, W2 = textbook.recentred_smoothers(X, [H, H])
    m1 = textbook.backfitting_closed_form(W1, W2) @ Y
    m2 = textbook.backfitting_closed_form(W2, W1) @ Y
    assert_allclose(
        npl.backfitting(X, Y, bandwidth=H, method=method).terms(), np.c_[m1, m2], atol=1e-10
    )


def test_backfitting_solves_the_block_system():
    sample = designs.additive("bounded", N, d=3)
    W = textbook.recentred_smoothers(sample.X.to_numpy(), [H] * 3)
    m = textbook.backfitting_direct(W, sample.y.to_numpy()).T
    assert_allclose(npl.backfitting(sample.X, sample.y, bandwidth=H).terms(), m, atol=1e-10)


def test_backfitting_predicts_by_smoothing_partial_residuals():
    fit = npl.backfitting(X, Y, bandwidth=H)
    partial = fit.residuals + fit.components[0](X[:, 0])
    smooth = npl.local_polynomial(X[:, 0], partial, bandwidth=H)
    assert_allclose(fit.components[0](AT), smooth.predict(AT) - smooth.fitted.mean(), atol=1e-10)


def test_the_convergence_rate_is_that_of_the_history():
    rates = npl.backfitting_convergence(X, bandwidth=H)
    W1, W2 = textbook.recentred_smoothers(X, [H, H])
    changes = npl.backfitting(X, Y, bandwidth=H).history.max(axis=1)
    assert_allclose(changes[12] / changes[11], rates.gauss_seidel, rtol=1e-3)
    assert_allclose([rates.norm, rates.jacobi**2], [np.linalg.norm(W1 @ W2, 2), rates.gauss_seidel])


def test_jacobi_diverges_loudly_where_gauss_seidel_converges():
    sample = designs.additive("bounded", N, d=3, rho=0.7)
    with pytest.warns(npl.ConvergenceWarning, match="diverges"):
        fit = npl.backfitting(sample.X, sample.y, bandwidth=H, method="jacobi")
    assert not fit.converged
    assert npl.backfitting(sample.X, sample.y, bandwidth=H, method="gauss-seidel").converged


def test_the_instrumental_estimator_and_its_three_readings():
    g = npl.instrumental(X, Y, bandwidth=H, center=False).partial_means[0](X[:, 0])
    W1, W2, ones = K1 / N, K2 / N, np.ones(N)
    assert_allclose(g, W1 @ (Y * (W2 @ ones) / (N * (W1 * W2) @ ones)))  # the matrix formula
    assert_allclose(g, K1 @ (Y / (F / F2)) / N)  # dividing by a conditional density
    adjusted = F1[:, None] * F2 * Y / F
    assert_allclose(
        g, (K1 * adjusted).sum(axis=1) / K1.sum(axis=1)
    )  # a local average of adjusted data
    internal = npl.marginal_integration(X, Y, bandwidth=H, normalisation="internal", center=False)
    assert_allclose(g, internal.partial_means[0](X[:, 0]))
    assert_allclose(
        g, np.einsum("ij,kj,j->i", K1, K2, Y / F) / N**2
    )  # integrating an internal pilot


def test_centring_makes_a_shift_move_only_the_intercept():
    fit, shifted = (npl.instrumental(X, Y + c, bandwidth=H) for c in (0, 100))
    assert_allclose(shifted.terms(), fit.terms(), atol=1e-10)
    assert_allclose(shifted.intercept, fit.intercept + 100)


def test_known_densities_and_a_pilot_bandwidth_enter_the_instrument():
    known = npl.instrumental(
        X, Y, bandwidth=H, center=False, density=lambda x, columns: (0.5 + x).prod(axis=1)
    )
    assert_allclose(known.partial_means[0](X[:, 0]), K1 @ (Y / (0.5 + X[:, 0])) / N)
    B1, B2 = (stats.norm.pdf(x[:, None], x, 0.3) for x in X.T)
    piloted = npl.instrumental(X, Y, bandwidth=H, pilot_bandwidth=0.3, center=False)
    assert_allclose(
        piloted.partial_means[0](X[:, 0]), K1 @ (Y * B2.sum(axis=1) / (B1 * B2).sum(axis=1)) / N
    )


def pilot_average(nodes, q, h=(H, H)):
    return textbook.marginal_integration(AT, X, Y, h, nodes, q)


def test_marginal_integration_under_each_measure():
    def g(**options):
        return npl.marginal_integration(X, Y, bandwidth=H, **options).partial_means[0](AT)

    assert_allclose(g(), pilot_average(X[:, 1], np.ones(N)))
    assert_allclose(g(other_bandwidth=0.4), pilot_average(X[:, 1], np.ones(N), (H, 0.4)))
    nodes = np.linspace(X[:, 1].min(), X[:, 1].max(), 2001)
    assert_allclose(
        g(measure="kde"), pilot_average(nodes, npl.kde(X[:, 1], bandwidth=H)(nodes)), atol=1e-3
    )
    nodes = np.linspace(0.3, 0.7, 2001)
    assert_allclose(g(measure=(0.3, 0.7)), pilot_average(nodes, np.ones(2001)), atol=1e-3)
    beta = stats.beta(2, 2, 0.3, 0.4)
    assert_allclose(
        g(measure={"x0": (0.3, 0.7), "x1": beta}), pilot_average(nodes, beta.pdf(nodes)), atol=1e-3
    )


def test_optimal_weighting_lowers_the_variance():
    X = designs.additive("bounded", 40, d=2, rho=0.6).X

    def variance(measure):
        weights = [
            npl.marginal_integration(X, e, bandwidth=0.25, measure=measure).partial_means[0](AT)
            for e in np.eye(40)
        ]
        return np.square(weights).sum()

    assert variance("optimal") < variance("empirical")


def test_averaging_where_there_are_no_data_is_flagged():
    sample = designs.additive("bounded", 300, d=2, rho=0.95)
    with pytest.warns(npl.SupportWarning, match="falls where there are no data"):
        fit = npl.marginal_integration(sample.X, sample.y, bandwidth=0.05)
    assert fit.summary().to_frame()["off the data"].min() > 0.25
    assert fit.components[0].doubtful(np.array([[0.05]]))


def test_the_oracle_and_one_step_smooth_partial_residuals():
    start = npl.marginal_integration(X, Y, bandwidth=0.15)
    truth = list(SAMPLE.components.values())
    for fit, other in (
        (npl.oracle(X, Y, truth, bandwidth=H), truth[1]),
        (npl.one_step(start, bandwidth=H), start.components[1]),
    ):
        smooth = npl.local_polynomial(X[:, 0], Y - other(X[:, 1]), bandwidth=H)
        assert_allclose(
            fit.components[0](AT), smooth.predict(AT) - smooth.fitted.mean(), atol=1e-10
        )


def test_normalising_moves_constants_and_not_the_fit():
    fit = npl.smooth_backfitting(X, Y)
    moved = fit.normalise(at={0: 0.5}, measure={"x1": lambda x: x})
    grid = moved.components[1].axes()[0]
    assert_allclose(
        [moved.components[0](0.5), np.trapezoid(grid * moved.components[1](grid), grid)],
        0,
        atol=1e-12,
    )
    assert_allclose(moved.components[0].band(0.5), 0, atol=1e-9)
    assert_allclose(moved.predict(X), fit.predict(X))
    assert_allclose(fit.normalise(measure={0: AT}).components[0](AT).mean(), 0, atol=1e-12)


def test_concurvity_of_normals_is_their_squared_correlation():
    X = designs.additive("normal", 5000, d=2, rho=0.8).X
    assert_allclose(npl.concurvity(X), 0.64, atol=0.02)


def test_near_concurvity_warns_and_a_linear_dependence_is_refused():
    with pytest.warns(npl.ConcurvityWarning, match="nearly functions"):
        npl.smooth_backfitting(np.c_[X[:, 0], X[:, 0] + X[:, 1] / 20], Y)
    with pytest.raises(ValueError, match=r"\['x0', 'x1', 'x2'\] are collinear"):
        npl.smooth_backfitting(np.c_[X, X.sum(axis=1)], Y)


GRID = [np.linspace(0, 1, 5)] * 3
DENSITY, U, V = np.random.default_rng(0).uniform(0.1, 1, (3, 5, 5, 5))
PRODUCT = np.einsum("i,j,k->ijk", *DENSITY[0, :3])


@pytest.mark.parametrize("project", [npl.additive_projection, npl.integration_projection])
def test_projections_are_linear_idempotent_and_keep_additive_functions(project):
    u, v = (project(m, DENSITY, GRID).values for m in (U, V))
    assert_allclose(project(u, DENSITY, GRID).values, u)
    assert_allclose(project(2 * U - V, DENSITY, GRID).values, 2 * u - v, atol=1e-12)
    additive = project(lambda a, b, c: a**2 + np.sin(b) - c, DENSITY, GRID)
    assert_allclose(np.ptp(additive.components[0] - GRID[0] ** 2), 0, atol=1e-12)


def asymmetry(project, density, **options):
    u, v = (project(m, density, GRID, **options) for m in (U, V))
    return abs((u.mass * (u.values * V - U * v.values)).sum())


def test_integration_is_self_adjoint_only_under_a_product_measure():
    assert asymmetry(npl.additive_projection, DENSITY) < 1e-14
    assert asymmetry(npl.integration_projection, PRODUCT) < 1e-14
    assert asymmetry(npl.integration_projection, DENSITY) > 1e-5
    assert asymmetry(npl.integration_projection, DENSITY, measure="product") > 1e-5
    assert_allclose(
        npl.integration_projection(U, PRODUCT, GRID).values,
        npl.additive_projection(U, PRODUCT, GRID).values,
    )


def test_the_additive_projection_is_weighted_least_squares():
    projection = npl.additive_projection(U, DENSITY, GRID)
    dummies = np.hstack([np.eye(5)[index.ravel()] for index in np.indices(U.shape)])
    root = np.sqrt(projection.mass.ravel())
    fitted = dummies @ np.linalg.lstsq(root[:, None] * dummies, root * U.ravel())[0]
    assert_allclose(projection.values.ravel(), fitted)
