"""The influence of each row, against the formula, two-stage least squares, and the estimator."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn import textbook
from nplearn.core.sample import read_sample
from nplearn.course import designs
from nplearn.two_step import inference, units
from nplearn.two_step.draws import Reweighting
from nplearn.two_step.units import Units, sampling_error


@cache
def data(n=3_000, seed=0):
    """The first stage's error v matters far more than the second's, so it cannot be left out."""
    rng = np.random.default_rng(seed)
    (z, v, e), w, g = rng.normal(size=(3, n)), rng.uniform(-1, 1, n), rng.integers(2, size=n)
    x, d, base = z + np.sin(4 * w) + v, v < z + w / 2, w**2 + g + 2 * v + e / 2
    columns = {"z": z, "w": w, "g": g, "x": x, "d": d, "v": v, "cluster": rng.integers(50, size=n)}
    outcomes = {"y": np.sin(x) + base, "gain": base + d * (1 + w + 3 * v), "seen": base}
    return pd.DataFrame(columns | outcomes | {"index": np.sin(z) + 2 * z + e / 2})


def control(estimator=npl.control_function, x=np.asarray, covariates=("w", "g"), **options):
    d = data()
    W = d[list(covariates)] if covariates else None
    return estimator(x(d.x), d.y, instruments=d.z, covariates=W, **{"joint": None} | options)


def treatment(covariates=("w", "g"), **options):
    d = data()
    W = d[list(covariates)] if covariates else None
    return npl.marginal_treatment_effect(d.d, d.gain, instruments=d.z, covariates=W, **options)


def selection(**options):
    d = data()
    return npl.sample_selection(d[["w", "g"]], d.seen, selected=d.d, instruments=d.z, **options)


def two_stage(**options):
    d = data()
    return npl.two_stage(d.x, d["index"], instruments=d.z, **options)


def censored(columns=("z", "w", "g"), limit=(0, None), **options):
    d = data()
    y = (d.z + d.w**2 + d.g + d.v).clip(*limit)
    return npl.censored_regression(d[list(columns)], y, limit=limit, tolerance=0.2, **options)


def volatility(**options):
    returns = designs.stochastic_volatility(3_000, window=20).data["y"]
    return npl.stochastic_volatility(returns, window=20, **options)


# A rank or a bin jumps as the weights change, so those fits need a change that passes many jumps.
TINY, WIDE = 1e-7, 0.5
FITS = {
    "control function": (control, TINY),
    "at a numeric bandwidth": (lambda: control(bandwidth=0.5, first_bandwidth=0.5), TINY),
    "with a joint covariate": (lambda: control(joint="w"), TINY),
    "by integration": (lambda: control(method="integration"), TINY),
    "with clusters and weights": (
        lambda: control(groups=data().cluster, weights=2 + data().w),
        TINY,
    ),
    "with a kernel first stage": (lambda: control(covariates=["w"], first_stage="kernel"), TINY),
    "with a kernel rank": (lambda: control(covariates=(), control="rank"), WIDE),
    "with a skewed x": (lambda: control(x=lambda x: np.exp(x / 2)), WIDE),
    "with a point mass": (lambda: control(x=lambda x: x.clip(-1)), WIDE),
    "nonseparable": (lambda: control(npl.nonseparable, tolerance=0.5), WIDE),
    "local IV": (lambda: treatment(covariates=()), TINY),
    "local IV with covariates": (treatment, TINY),
    "local IV at a numeric bandwidth": (lambda: treatment(bandwidth=0.2), TINY),
    "Roy": (lambda: treatment(method="roy"), TINY),
    "selection": (selection, TINY),
    "selection at a numeric bandwidth": (lambda: selection(bandwidth=0.25), TINY),
    "two stages": (two_stage, WIDE),
    "two stages with a covariate": (lambda: two_stage(covariates=data().w), WIDE),
    "a regression on the residual": (lambda: two_stage(generate="residual"), WIDE),
    "censored": (censored, WIDE),
    "censored at both ends": (lambda: censored(limit=(-1, 3)), WIDE),
    "censored, with a linear index": (lambda: censored(first_stage="linear"), WIDE),
    "censored, by the integral": (lambda: censored(["z"], first_stage="kernel"), WIDE),
    "censored, with bandwidths by hand": (lambda: censored(["z"], first_bandwidth=0.3), WIDE),
    "volatility": (volatility, WIDE),
    "volatility, uncorrected": (lambda: volatility(correct=False), TINY),
}
# These take no series regression and no rank, so that fewer terms are of second order.
PLAIN = [name for name in FITS if "numeric" in name] + ["local IV"]


def errors_of_the_expansion(fit, step, changes=10):
    """How far it is from what changes in the weights really do, for each thing estimated."""
    wanted = [(e.uncertainty.target, []) for e in fit.estimates.values() if not e.reason]
    for curve in fit.curves.values():
        points = np.quantile(curve.observed, [0.25, 0.5, 0.75], axis=0)
        wanted.append((curve.uncertainty.target, [points]))
    source = fit.inference
    psi = [target.of(source.expansion, *points).weights() for target, points in wanted]
    psi = [own[:, : len(source.units)] for own in psi]  # the rest is what no refit can see
    signs = np.random.default_rng(1).choice([-1, 1], (changes, len(source.units)))
    sample = source.units.sample
    rows = np.arange(len(sample)) if sample.groups is None else sample.groups
    refits = [source.solve(sample.reweighted(1 + step * s[rows]), source.stages) for s in signs]
    errors = []
    for (target, points), own in zip(wanted, psi, strict=True):
        values = np.vstack([target.of(model, *points) for model in refits])
        real = (values - target.of(source.corrected, *points)) / step
        errors.append(np.linalg.norm(real - signs @ own.T) / np.linalg.norm(real))
    return np.array(errors)


@pytest.mark.parametrize("name", FITS)
def test_it_predicts_what_reweighting_the_rows_does(name):
    """The expansion leaves out terms of second order, and enlarges residuals by their leverage.

    An error of 0.4 that is independent of the rest changes a standard error by 8%.
    """
    make, step = FITS[name]
    assert errors_of_the_expansion(make(), step).max() < (0.15 if name in PLAIN else 0.4)


def test_it_is_the_formula_of_lecture_16():
    """ψ = w∘ε - (L'(w∘m' - w'∘ε))∘u, with the local quadratics on which the band is centred."""
    d, at, h, b = (
        designs.two_stage(2_000, correlation=-0.5).data,
        np.array([0.3, 0.5, 0.7]),
        0.12,
        0.1,
    )
    fit = npl.two_stage(
        d.t, d.y, instruments=d.s, bandwidth=h, first_bandwidth=b, first_stage="kernel"
    )
    s, t, y = d.s.to_numpy(), d.t.to_numpy(), d.y.to_numpy()
    L = textbook.smoother_matrix(s, s, b, 2)
    R = L @ t
    m, up, down = (textbook.smoother_matrix(R + step, R, h, 2) @ y for step in (0, 1e-4, -1e-4))
    w = textbook.smoother_matrix(at, R, h, 2)
    order = np.argsort(R)
    w_prime = np.gradient(w[:, order], R[order], axis=1)[:, np.argsort(order)]
    psi = w * (y - m) - (w * (up - down) / 2e-4 - w_prime * (y - m)) @ L * (t - R)
    # The band's fit has bins and a ridge. They may move it by a tenth of its standard error.
    assert_allclose(fit.curve.to_frame(at)["centre"], w @ y, atol=0.003)
    assert_allclose(fit.curve.std_error(at), np.linalg.norm(psi, axis=1), rtol=0.02)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("estimator", [npl.two_stage, npl.control_function])
def test_with_a_binary_instrument_the_slope_has_the_error_of_2sls(estimator, clustered):
    rng, n = np.random.default_rng(0), 4_000
    offer, groups, (v, e) = rng.integers(2, size=n), np.arange(n) % 200, rng.normal(size=(2, n))
    x = 0.5 * offer + v
    y = x + 2 * v + e + clustered * offer * rng.normal(size=200)[groups]
    with pytest.warns(npl.WeakInstrumentWarning, match="binary"):
        fit = estimator(x, y, instruments=offer, groups=groups if clustered else None)
    errors = {"cov_type": "clustered", "clusters": groups} if clustered else {}
    peer = IV2SLS(y, np.ones(n), x, offer).fit(**errors)
    assert_allclose(fit.average_derivative.std_error, peer.std_errors.iloc[-1], rtol=0.03)


def test_an_offers_effect_on_the_compliers_has_the_error_of_2sls():
    rng, n = np.random.default_rng(0), 4_000
    offer, (w, v, e) = rng.integers(2, size=n), rng.normal(size=(3, n))
    treated = v < 1.2 * offer + 0.3 * w - 0.6
    y = treated + w + v + e
    fit = npl.marginal_treatment_effect(treated, y, instruments=offer, covariates=w)
    peer = IV2SLS(y, np.column_stack([np.ones(n), w]), treated * 1.0, offer).fit()
    assert_allclose(fit.ate_on_support.std_error, peer.std_errors.iloc[-1], rtol=0.03)


def test_the_shortcuts_for_large_samples_hardly_move_a_band(monkeypatch):
    at = np.linspace(-2, 2, 101)
    exact = control().structural.std_error(at)
    monkeypatch.setattr(inference, "MOST_DIRECT_ENTRIES", 0)
    assert_allclose(control().structural.std_error(at), exact, rtol=0.01)
    monkeypatch.setattr(units, "MOST_POOLS", 1_500)  # a random error of 1.3%
    assert_allclose(control().structural.std_error(at), exact, rtol=0.05)


def test_the_expansion_and_refits_give_a_mean_the_cluster_jackknifes_error():
    y, groups = np.random.default_rng(0).normal(size=50), np.repeat(range(5), [6, 6, 8, 10, 20])
    sample = read_sample({"X": np.arange(50.0)}, y, groups=groups)
    changes = [y[groups != g].mean() - y.mean() for g in range(5)]
    expected, own = np.linalg.norm(changes) * 0.8**0.5, Units.of(sample)
    root = Reweighting(own, 20).root(lambda rows: np.array([rows.mean(rows.y)]), 0, None)
    assert_allclose(np.linalg.norm(root), expected, rtol=1e-5)
    assert_allclose(np.linalg.norm(sampling_error(sample, y, own.per_row()).weights()), expected)


def test_random_weights_give_the_standard_error_of_a_mean():
    y = np.random.default_rng(0).normal(size=400)
    scheme = Reweighting(Units.of(read_sample({"X": np.arange(400.0) ** 2}, y)), 2_000)
    root = scheme.root(lambda rows: np.array([rows.mean(rows.y)]), 0, None)
    assert_allclose(np.linalg.norm(root), y.std() / 20, rtol=0.04)


def test_weak_instruments_get_refits_in_place_of_the_expansion():
    z, v, e = np.random.default_rng(0).normal(size=(3, 300))
    v -= z * (z @ v) / (z @ z)  # so that F is near its design value of 5
    x = 0.13 * z + v
    with pytest.warns(npl.WeakInstrumentWarning):
        default, refitted = (npl.two_stage(x, x + e, instruments=z, draws=d) for d in (None, 200))
    assert default.average_derivative.interval() == refitted.average_derivative.interval()
    assert "refitting every stage 200 times" in default.summary().notes[-1]
