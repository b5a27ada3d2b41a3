"""At numeric bandwidths the library computes the textbook's estimators.

The samples and bandwidths are not the lectures', and the response has its own origin and unit.
The tests of each folder hold the library's options, and its binned path, to the textbook too.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn import textbook
from nplearn.course import designs

pytestmark = pytest.mark.parametrize("seed", [101, 102, 103])

AT = np.array([0.3, 0.45, 0.7])
H = [0.2, 0.3, 0.25]


def same(library, by_hand, atol=1e-8):
    assert_allclose(library, by_hand, rtol=0, atol=atol)


def additive(seed, d=3):
    sample = designs.additive("bounded", 90, d=d, rho=0.3, rng=seed)
    return sample.X.to_numpy(), 40 + 3 * sample.y.to_numpy()


def columns(design, *names):
    """The response, moved and stretched, and then the named columns."""
    return 40 + 3 * design.data.y.to_numpy(), *design.data[list(names)].to_numpy().T


def test_smoothing(seed):
    X, Y = additive(seed)
    X1, points = X[:, 0], X[:5] / 2 + 0.25
    same(npl.kde(X1, bandwidth=0.2)(AT), textbook.kde(AT, X1, 0.2))
    same(npl.cross_validation(X1, Y, [0.2]), textbook.cross_validation(X1, Y, 0.2))
    for degree, by_hand in (0, textbook.local_constant), (1, textbook.local_linear):
        fit = npl.local_polynomial(X, Y, degree=degree, bandwidth=H)
        same(fit.predict(points), by_hand(points, X, Y, H))
    cubic = npl.local_polynomial(X1, Y, degree=3, bandwidth=0.2)
    for k in 1, 2, 3:
        same(cubic.derivative(AT, order=k), textbook.local_derivative(AT, X1, Y, 0.2, 3, k))


def test_marginal_integration_and_the_instrumental_estimator(seed):
    X, Y = additive(seed)
    for degree, pilot in (0, textbook.local_constant), (1, textbook.local_linear):
        fit = npl.marginal_integration(X, Y, degree=degree, bandwidth=H)
        same(fit.partial_means[0](AT), textbook.marginal_integration(AT, X, Y, H, pilot=pilot))
    fit = npl.instrumental(X, Y, bandwidth=H, center=False)
    same(fit.partial_means[0](AT), textbook.instrumental(AT, X, Y, H))


def test_optimal_weighting(seed):
    X, Y = additive(seed, d=2)
    q = textbook.optimal_masses(np.quantile(X[:, 0], np.linspace(0.05, 0.95, 19)), X, H)
    fit = npl.marginal_integration(X, Y, bandwidth=H[:2], measure="optimal")
    same(fit.partial_means[0](AT), textbook.marginal_integration(AT, X, Y, H[:2], q=q))


@pytest.mark.parametrize("method", ["gauss-seidel", "jacobi"])
def test_backfitting_sweep_by_sweep(seed, method):
    X, Y = additive(seed)
    path = textbook.backfitting(textbook.recentred_smoothers(X, H), Y, 2, method == "jacobi")
    same(npl.backfitting(X, Y, bandwidth=H, method=method, sweeps=2).terms(), path[2].T)


def test_both_forms_of_smooth_backfitting(seed):
    X, Y = additive(seed)
    g, w, K = zip(*(textbook.on_grid(X[:, a], H[a], 101) for a in range(3)), strict=True)
    fit = npl.smooth_backfitting(X, Y, degree=0, bandwidth=H)
    on_grids = textbook.smooth_backfitting_sweeps(K, w, Y)[-1]
    for a, m in enumerate(textbook.smooth_backfitting(X, Y, H, degree=0)):
        same(fit.components[a](g[a]), m(g[a]))
        same(np.ptp(on_grids[a] - m(g[a])), 0)  # they are centred differently


def test_the_oracle_and_one_step(seed):
    X, Y = additive(seed)
    truth, start = [np.sin, np.cos, np.exp], npl.marginal_integration(X, Y, bandwidth=H)
    estimates = list(start.components.values())
    for fit, by_hand in (
        (npl.oracle(X, Y, truth, bandwidth=H), textbook.oracle(X[:, 0], X, Y, H[0], truth[1:])),
        (npl.one_step(start, bandwidth=H), textbook.one_step(X[:, 0], X, Y, H[0], estimates[1:])),
    ):
        same(fit.components[0](X[:, 0]), by_hand - by_hand.mean())


@pytest.mark.parametrize("name", ["additive_projection", "integration_projection"])
def test_projections(seed, name):
    M, density = np.random.default_rng(seed).uniform(0.1, 1, (2, 5, 7))
    library = getattr(npl, name)(M, density, [np.linspace(0, 1, 5), np.linspace(0, 3, 7)])
    same(library.values, getattr(textbook, name)(M, library.mass))


def test_control_function(seed):
    Y, X, W, Z = columns(designs.control_function(300, rng=seed), "x", "w", "z")
    first_h, h = [0.8, 0.4], [0.6, 0.5, 0.45]
    R = np.c_[X, W, textbook.first_stage_residuals(X, np.c_[Z, W], first_h)]
    options = {"instruments": Z, "covariates": {"w": W}, "joint": "w", "bandwidth": h}
    options |= {"first_stage": "kernel", "first_bandwidth": first_h}

    fit = npl.control_function(X, Y, method="integration", **options)
    same(fit.generated, R[:, 2])
    same(fit.surface(AT, 0.2), textbook.control_function_integration(AT, 0.2, R, Y, h))

    (x, w, v), mu, lam = textbook.control_function_backfitting(R, Y, h, grid_points=21)
    fit = npl.smooth_backfitting(R, Y, pairs=[(0, 1)], degree=0, bandwidth=h, grid=21)
    same(np.ptp(fit.components[0](x[:, None], w) - mu), 0)  # they are centred differently
    same(np.ptp(fit.components[2](v) - lam), 0)


def test_nonseparable(seed):
    Y, X, Z = columns(designs.nonseparable(500, rng=seed), "x", "z")
    V, h, x = textbook.conditional_ranks(X, Z, 0.4), [0.4, 0.2], AT - 0.5
    same(npl.conditional_cdf(Z, X, degree=1, bandwidth=0.4).ranks, V)
    fit = npl.nonseparable(X, Y, instruments=Z, control=V, bandwidth=h)
    same(fit.structural(x), textbook.average_structural_function(x, X, V, Y, h))
    same(fit.average_derivative.value, textbook.average_derivative(X, V, Y, h))
    ranks = np.ravel(fit.supported_ranks([1.4]))
    by_hand = textbook.structural_bounds(1.4, X, V, Y, h, ranks, (37, 43))
    same(np.ravel(fit.bounds([1.4], (37, 43))), by_hand)


def test_marginal_treatment_effects(seed):
    Y, D, Z = columns(designs.treatment(600, rng=seed), "d", "z")
    P = textbook.propensity_score(D, Z, 0.4)
    options = {"instruments": Z, "propensity": "kernel", "first_bandwidth": 0.4}
    fit = npl.marginal_treatment_effect(D, Y, bandwidth=0.25, **options)
    same(fit.propensity, P)
    same(fit.mte(AT), textbook.local_iv(AT, P, Y, 0.25))
    same(fit.weights("att", AT), textbook.mte_weights(AT, np.zeros(len(P)), P))


def test_the_roy_model_with_a_covariate(seed):
    design = designs.treatment(600, rng=seed)
    Y, D, Z = columns(design, "d", "z")
    P, W = design.hidden.p.to_numpy(), np.random.default_rng(seed + 10).integers(8, size=600) / 8
    Y = Y + (1 + D) * W**2
    options = {"instruments": Z, "covariates": {"w": W}, "propensity": P, "method": "roy"}
    fit = npl.marginal_treatment_effect(D, Y, bandwidth={"propensity": 0.25, "w": 0.3}, **options)
    # Each takes its slopes from differences, with steps of its own.
    same(fit.mte(AT), textbook.roy_mte(AT, np.c_[P, W], D, Y, [0.25, 0.3]), atol=1e-5)


def test_sample_selection(seed):
    Y, X, Z, D = columns(designs.selection(600, rng=seed), "x", "z", "d")
    P, seen = textbook.propensity_score(D, np.c_[Z, X], 0.5), D == 1
    fit = npl.sample_selection(
        X, Y, selected=D, instruments=Z, propensity="kernel", first_bandwidth=0.5, bandwidth=0.25
    )
    same(fit.predict(AT), textbook.sample_selection(AT, X[seen], P[seen], Y[seen], [0.25] * 2))


def test_censored_regression(seed):
    X, Y = designs.censoring(600, rng=seed).data[["x", "y"]].to_numpy().T
    x = np.array([0.0, 0.8, 1.9])  # the last is beyond the anchor
    fit = npl.censored_regression(X, Y, first_stage="kernel", first_bandwidth=0.2, bandwidth=0.15)
    # Each integrates by trapezoids, on a grid of its own.
    same(fit.latent(x), textbook.censored_regression(x, X, Y, 0.2, 0.15), atol=1e-4)


def test_stochastic_volatility(seed):
    returns = designs.stochastic_volatility(400, window=50, rng=seed).data.y.to_numpy()
    fit = npl.stochastic_volatility(
        returns, window=50, interval=1 / 50, bandwidth=0.5, diffusion_bandwidth=0.5
    )
    v = AT + 0.4
    by_hand = textbook.stochastic_volatility(v, returns.reshape(400, 50), 0.5)
    same([fit.drift(v), fit.squared_diffusion(v)], by_hand)


def test_garch_in_mean(seed):
    Y = designs.garch(1000, rng=seed).data.y.to_numpy()
    v, mean, moves = textbook.garch_in_mean(Y, 1.5)
    fit = npl.garch_in_mean(Y, bandwidth=1.5)
    assert moves[-1] < 1e-3 * Y.std()
    # The library's optimiser stops on the likelihood, which fixes only half as many digits.
    assert_allclose(fit.variance, v, rtol=1e-3)
    same(fit.mean(fit.variance), mean, atol=1e-3)


def test_two_stages_and_their_expansion(seed):
    design = designs.two_stage(400, rng=seed)
    Y, T, S = columns(design, "t", "s")
    R, slope = design.hidden.r.to_numpy(), design.truth["slope"]
    fit = npl.two_stage(
        T, Y, instruments=S, first_stage="kernel", first_bandwidth=0.1, bandwidth=0.12
    )
    same(fit.curve(AT), textbook.two_stage(AT, S, T, Y, 0.1, 0.12))
    by_hand = textbook.real_less_oracle(AT, R, fit.generated, slope(AT), 0.12)
    same(fit.expansion(R, AT, slope=slope), by_hand)
