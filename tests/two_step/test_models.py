"""The generated-covariate models on known truths."""

import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS
from numpy.testing import assert_allclose
from scipy.special import ndtr

import nplearn as npl
from nplearn import course
from nplearn.course import designs
from tests.benchmarks import generated_accuracy as accuracy

V = np.linspace(0.2, 0.8, 7)


@pytest.mark.parametrize("experiment", accuracy.EXPERIMENTS, ids=lambda e: e.__name__)
def test_default_errors_are_near_the_yardsticks(experiment):
    for name, (error, identified) in accuracy.rmse(experiment, 2_000, 8).items():
        assert identified == 8, name
        assert error < 1.3 * accuracy.YARDSTICKS[name][0], name


def test_real_less_oracle_follows_the_expansion():
    at = np.linspace(0.25, 0.75, 11)

    def gap_and_expansion(rng):
        design = designs.two_stage(rng=rng)
        fit, R = (
            npl.two_stage(design.data.t, design.data.y, instruments=design.data.s),
            design.hidden.r,
        )
        return fit.curve(at) - fit.oracle(R)(at), fit.expansion(R, at, slope=design.truth["slope"])

    results = course.monte_carlo(gap_and_expansion, 30)
    assert np.corrcoef(results[:, 0].ravel(), results[:, 1].ravel())[0, 1] > 0.9


def test_the_extra_term_matters_when_the_error_depends_on_the_instruments():
    at = np.linspace(-0.6, 0.6, 9)

    def terms(rng):
        design = designs.control_function(rng=rng)
        d, v = design.data, design.hidden.v
        fit = npl.two_stage(
            d.x,
            d.y,
            instruments=d[["z", "w"]],
            generate="residual",
            bandwidth=0.15,
            first_stage="kernel",
            first_bandwidth=[0.8, 0.2],
        )
        oracle = fit.oracle(v)
        rho = design.truth["surface"](d.x, d.w) + design.truth["control_function"](v) - oracle(v)
        return (fit.curve(at) - oracle(at), fit.expansion(v, at), fit.expansion(v, at, rho=rho))

    gap, short, full = course.monte_carlo(terms, 12).transpose(1, 0, 2).reshape(3, -1)
    assert np.corrcoef(gap, full)[0, 1] > max(0.9, np.corrcoef(gap, short)[0, 1])


def test_two_generated_covariates_and_their_functionals():
    rng = np.random.default_rng(0)
    S = rng.uniform(size=(4000, 2))
    fit = npl.two_stage(
        S + rng.normal(size=S.shape) / 4, S @ [1, 2] + rng.normal(size=4000) / 10, instruments=S
    )
    assert_allclose(fit.curve([0.3, 0.7], [0.6, 0.4]), [1.5, 1.5], atol=0.08)
    assert_allclose([fit.average_derivative.value, fit.slope(1)(0.5, 0.5)], [1, 2], atol=0.25)
    box = fit.average(
        lambda a, b: np.exp(-((a - 0.5) ** 2 + (b - 0.5) ** 2) / 0.02) / (0.02 * np.pi)
    )
    assert_allclose(box.value, 1.5, atol=0.05)


def test_the_band_includes_the_first_stage():
    def ratio(correlation):
        d = designs.two_stage(1000, correlation=correlation).data
        fit = npl.two_stage(d.t, d.y, instruments=d.s, draws=100)
        return np.mean(fit.curve.std_error(V) / fit.naive.std_error(V))

    assert ratio(0.8) < 0.9
    assert ratio(-0.8) > 1.3


def test_the_band_covers_where_the_naive_one_does_not():
    """Over 40 samples and 7 points, a share has a standard error of about 0.025."""

    def covered(rng):
        design = designs.two_stage(500, correlation=-0.8, rng=rng)
        d, truth = design.data, design.truth["curve"](V)
        fit = npl.two_stage(d.t, d.y, instruments=d.s)
        bands = fit.curve.band(V), fit.naive.band(V)
        return [np.mean((low < truth) & (truth < high)) for low, high in bands]

    ours, naive = course.monte_carlo(covered, 40).mean(axis=0)
    assert naive < 0.88 < ours


def test_with_straight_lines_the_control_function_is_2sls():
    d = designs.control_function(500).data
    fit = npl.control_function(d.x, d.y, instruments=d.z, first_stage="linear", bandwidth=1e6)
    peer = IV2SLS(d.y, np.ones(500), d.x, d.z).fit()
    assert_allclose(fit.average_derivative.value, peer.params["x"], rtol=1e-5)


def test_the_first_stage_f_is_the_robust_one():
    d = designs.control_function(2000).data
    peer = IV2SLS(d.y, np.ones(2000), d.x, d.z).fit().first_stage.diagnostics
    strength = npl.control_function(d.x, d.y, instruments=d.z).strength
    assert_allclose(
        [strength.F, strength.partial_r2],
        peer.loc["x", ["f.stat", "partial.rsquared"]].tolist(),
        rtol=0.005,
    )


def test_a_rank_control_handles_a_spread_that_depends_on_the_instrument():
    rng = np.random.default_rng(0)
    z, v = rng.uniform(-1, 1, (2, 6000))
    x = 2 * z + (1 + 0.6 * z) * v
    fit = npl.control_function(
        x, np.sin(x) + 2 * v + rng.normal(size=6000) / 4, instruments=z, control="rank"
    )
    assert_allclose(fit.structural([-1, 0, 1]), np.sin([-1, 0, 1]), atol=0.1)


def test_binary_instruments_linear_controls_and_chosen_values():
    design, rng = designs.control_function(3000), np.random.default_rng(1)
    d, offer, region = (design.data, rng.random(3000) < 0.5, rng.choice(["north", "south"], 3000))
    x = d.x + offer
    y = np.sin(x) + d.w + (region == "south") + design.hidden.v + rng.normal(size=3000) / 4
    fit = npl.control_function(
        x,
        y,
        instruments={"z": d.z, "offer": offer},
        covariates={"w": d.w, "region": region},
        linear="w",
    )
    assert_allclose([c.value for c in fit.coefficients.values()], [1, 1], atol=0.06)
    assert_allclose(
        fit.structural_at(region="south", w=0.5)([0, 1]), np.sin([0, 1]) + 1.5, atol=0.08
    )
    with pytest.warns(npl.IdentificationWarning, match="beyond the data"):
        assert np.isnan(fit.structural(99))


def test_an_interaction_is_found_and_exogeneity_is_tested():
    d, calm = (designs.control_function().data, designs.control_function(endogeneity=0).data)
    fit = npl.control_function(d.x, d.y, instruments=d.z, covariates=d.w)
    assert fit.joint == "w"
    assert_allclose(fit.surface.at(w=0.5)([0, 1]), fit.structural_at(w=0.5)([0, 1]))
    assert fit.exogeneity_test().pvalue < 0.005
    assert (
        npl.control_function(calm.x, calm.y, instruments=calm.z, covariates=calm.w)
        .exogeneity_test()
        .pvalue
        > 0.01
    )


def test_weak_and_binary_only_instruments_warn():
    rng = np.random.default_rng(0)
    z, v, noise = rng.normal(size=(3, 1000))
    v -= z * (z @ v) / (z @ z)  # so that F is 0.08² n, about 6
    with pytest.warns(npl.WeakInstrumentWarning, match=r"\['z'\] are weak"):
        npl.control_function(0.08 * z + v, noise, instruments=z)
    with pytest.warns(npl.WeakInstrumentWarning, match="'z', is binary"):
        npl.control_function((z > 0) + v, noise, instruments=z > 0)


def test_perfect_prediction_is_refused():
    d = designs.treatment(500).data
    with pytest.raises(ValueError, match=r"predict 'd' perfectly"):
        npl.marginal_treatment_effect((d.z > 0).rename("d"), d.y, instruments=d.z)


def test_without_common_support_there_are_bounds_and_no_curve():
    design = designs.nonseparable(4000, reach=0.5)
    d, at = design.data, np.array([-1.0, 0.0, 1.0])
    with pytest.warns(npl.IdentificationWarning, match="common support holds nowhere"):
        fit = npl.nonseparable(d.x, d.y, instruments=d.z)
    with pytest.warns(npl.IdentificationWarning):
        assert np.isnan(fit.structural(at)).all()
    lower, upper = fit.bounds(at, (-1, 1))
    assert (
        (lower < design.truth["structural"](at)) & (design.truth["structural"](at) < upper)
    ).all()
    # Given x, V lies between Φ((x ∓ ½) / 0.6).
    assert_allclose(
        fit.supported_ranks(at), ndtr((at + np.array([[-0.5], [0.5]])) / 0.6), atol=0.06
    )
    assert_allclose(fit.average_derivative.value, design.truth["average_derivative"], atol=0.06)


def test_a_short_propensity_gives_no_ate():
    design = designs.treatment(8000, strength=0.25)
    fit = npl.marginal_treatment_effect(design.data.d, design.data.y, instruments=design.data.z)
    for name in "ate", "att", "atu":
        with pytest.warns(npl.IdentificationWarning, match="propensity covers only"):
            assert np.isnan(getattr(fit, name).value)


def test_a_short_propensity_gives_the_mean_effect_on_its_support():
    """The truth is about 0.33 and the ATE 0.5. It takes a million rows to tell them apart."""
    design = designs.treatment(1_000_000, strength=0.25)
    fit = npl.marginal_treatment_effect(design.data.d, design.data.y, instruments=design.data.z)
    truth = design.truth["mte"](np.linspace(*fit.mte.support)).mean()
    assert_allclose(fit.ate_on_support.value, truth, atol=0.09)  # three standard deviations


def test_averages_are_weighted_means_of_the_mte():
    d, v = designs.treatment().data, (np.arange(2000) + 0.5) / 2000
    fit = npl.marginal_treatment_effect(d.d, d.y, instruments=d.z)
    effects = [
        ("ate", fit.ate),
        ("att", fit.att),
        ("atu", fit.atu),
        ((0.2, 0.6), fit.late(0.2, 0.6)),
        (np.sqrt, fit.policy_effect(np.sqrt)),
    ]
    for effect, estimate in effects:
        weights = fit.weights(effect, v)
        assert_allclose(
            [weights.mean(), np.mean(weights * fit.mte(v))], [1, estimate.value], atol=2e-3
        )
    assert_allclose(fit.weights("att", V), 2 * (1 - V), atol=0.12)


def test_the_flatness_test_finds_selection_on_gains():
    design = designs.treatment(4000)
    d, flat = design.data, design.hidden.y0 + design.data.d
    assert npl.marginal_treatment_effect(d.d, d.y, instruments=d.z).flatness_test().pvalue < 0.01
    assert npl.marginal_treatment_effect(d.d, flat, instruments=d.z).flatness_test().pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "gain"),
    [
        ({}, lambda w, v: w),
        ({"method": "roy"}, lambda w, v: 2 * w**2),
        ({"joint": "w"}, lambda w, v: 3 * w * v),
    ],
    ids=["partially linear", "roy", "joint"],
)
def test_the_mte_with_a_covariate(options, gain):
    rng, n = np.random.default_rng(0), 20_000
    w, z, v = rng.uniform(-1, 1, n), rng.normal(size=n), rng.uniform(size=n)
    treated = v <= ndtr(1.3 * z + w / 3)
    y = np.sin(2 * w) - v + treated * (1 - 2 * v + gain(w, v)) + rng.normal(size=n) / 4
    fit = npl.marginal_treatment_effect(treated, y, instruments=z, covariates=w, **options)
    assert_allclose(fit.mte_at(w=0.6)(V), 1 - 2 * V + gain(0.6, V), atol=0.25)
    assert_allclose(fit.att.value, (1 - 2 * v + gain(w, v))[treated].mean(), atol=0.08)


def test_selection_finds_the_level_only_if_everyone_can_be_selected():
    d = designs.selection(10_000).data
    fit = npl.sample_selection(d.x, d.y, selected=d.d, instruments=d.z)
    assert_allclose(fit.predict([-0.5, 0.5]), np.sin([-1, 1]), atol=0.08)
    assert_allclose(fit.correction(V), V - 1, atol=0.1)
    seen = d.d * (np.arange(10_000) % 2)
    with pytest.warns(npl.IdentificationWarning, match="reaches only"):
        assert np.isnan(
            npl.sample_selection(d.x, d.y, selected=seen, instruments=d.z).intercept.value
        )
    with pytest.raises(ValueError, match="'y' has 1 missing"):
        npl.sample_selection(d.x, d.y.mask(d.index == d.d.idxmax()), selected=d.d, instruments=d.z)


def test_censoring_with_several_covariates():
    rng, n = np.random.default_rng(0), 20_000
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 4)), columns=list("abcd"))
    latent = 5.8 + 1.5 * X.a + 0.5 * X.b**2 + 0.3 * X.c
    fit = npl.censored_regression(X, np.maximum(latent - rng.uniform(-1, 1, n), 5), limit=5)
    assert_allclose(fit.profiles["a"]([-0.7, 0.7]), [-1.05, 1.05], atol=0.1)
    assert_allclose(fit.level.value, 5.8, atol=0.08)
    with pytest.raises(ValueError, match="censored at limit=0"):
        npl.censored_regression(X, latent)


def test_garch_in_mean_finds_the_premium_and_the_variance():
    design = designs.garch(10_000)
    fit = npl.garch_in_mean(design.data.y)
    at = np.quantile(design.hidden.h, [0.1, 0.5, 0.9])
    assert_allclose(fit.mean(at), design.truth["mean"](at), atol=0.08)
    assert_allclose([p.value for p in fit.parameters.values()], [0.1, 0.15, 0.75], atol=0.05)
    assert np.corrcoef(fit.variance, design.hidden.h)[0, 1] > 0.98
    assert_allclose(
        npl.garch_in_mean(design.data.y / 100).mean(at / 1e4), fit.mean(at) / 100, atol=1e-5
    )
    assert_allclose(
        npl.garch_in_mean(design.data.y, bandwidth=fit.bandwidth).mean(at), fit.mean(at), atol=1e-9
    )


def test_correcting_for_noise_recovers_the_volatility_dynamics():
    design, at = designs.stochastic_volatility(4000), np.array([0.6, 1.0, 1.4])
    fit, naive = (
        npl.stochastic_volatility(design.data.y, window=100, interval=0.01, correct=c)
        for c in (True, False)
    )
    assert_allclose(fit.drift(at), design.truth["drift"](at), atol=0.01)
    assert_allclose(fit.squared_diffusion(at), design.truth["squared_diffusion"](at), rtol=0.35)
    assert naive.estimates["mean reversion"] > 2 * 0.04
    assert naive.squared_diffusion(1.0) > 2 * 0.15**2


@pytest.mark.parametrize(
    "estimator", [npl.garch_in_mean, lambda y: npl.stochastic_volatility(y, window=10)]
)
def test_time_series_are_checked(estimator):
    y = designs.garch(1500).data.y
    for bad, message in (
        (y.cumsum() + 500, "looks like prices"),
        (y.mask(y.index == 5), "1 missing"),
        (y[:50], "too few rows"),
        (0 * y, "constant"),
    ):
        with pytest.raises(ValueError, match=message):
            estimator(bad)
    dated = y.set_axis(pd.date_range("2000-01-01", periods=1500))
    assert_allclose(estimator(dated[::-1]).variance, estimator(y.tolist()).variance)


def test_in_a_gap_between_propensities_the_mte_is_nan_but_its_mean_is_known():
    rng = np.random.default_rng(0)
    z, v = rng.uniform(size=(2, 20_000))
    p = z / 2 + (z > 0.5) / 2
    y = (v <= p) * (2 - 2 * v) + rng.normal(size=20_000) / 4
    fit = npl.marginal_treatment_effect(v <= p, y, instruments=z, propensity=p)
    with pytest.warns(npl.IdentificationWarning, match=r"less \(0.25, 0.75\)"):
        assert np.isnan(fit.mte([0.1, 0.5, 0.9])).tolist() == [False, True, False]
    assert_allclose(fit.ate.value, 1, atol=0.06)


def test_a_rank_control_does_not_lean_towards_least_squares():
    """Least squares finds a slope near 0, and a λ that is straight in the rank near 0.8."""

    def gap(rng):
        z, v, e = rng.normal(size=(3, 500))
        x = 0.3 * z + 0.66 * v
        rank, residual = (
            npl.control_function(x, x - v + e, instruments=z, control=control).average_derivative
            for control in ("rank", "residual")
        )
        return rank - residual

    assert abs(course.monte_carlo(gap, 10).mean()) < 0.06
