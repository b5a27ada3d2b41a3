"""Seeded simulations: errors fall with n, bands hold the truth, tests find what is there."""

import numpy as np
import pytest

import nplearn as npl
from nplearn import course
from nplearn.course import designs

ESTIMATORS = {
    "smooth_backfitting": lambda s: npl.smooth_backfitting(s.X, s.y),
    "backfitting": lambda s: npl.backfitting(s.X, s.y),
    "marginal_integration": lambda s: npl.marginal_integration(s.X, s.y),
    "instrumental": lambda s: npl.instrumental(s.X, s.y),
    "instrumental, unadjusted": lambda s: npl.instrumental(s.X, s.y, adjust=False),
    "oracle": lambda s: npl.oracle(s.X, s.y, s.components),
    "one_step": lambda s: npl.one_step(npl.marginal_integration(s.X, s.y)),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_error_falls_with_n(name):
    def error(n):
        samples = [designs.additive("bounded", n, d=2, rho=0.3, rng=seed) for seed in range(4)]
        return np.mean([s.error(ESTIMATORS[name](s)) for s in samples])

    # Sixteen times the data divides it by 9 at the rate n^(-4/5).
    assert error(4_000) < error(250) / 4


@pytest.mark.parametrize(
    "name", ["smooth_backfitting", "backfitting", "marginal_integration", "instrumental"]
)
def test_the_stated_standard_error_is_the_real_one(name):
    at = np.linspace(0.1, 0.9, 9)

    def standardised_errors(rng):
        sample = designs.additive("unequal", 400, d=2, rng=rng)
        spread = ESTIMATORS[name](sample).components[0].spread(at[:, None])
        return (spread.centre - sample.components["x1"](at)) / spread.std_error

    assert 0.8 < np.sqrt(np.mean(course.monte_carlo(standardised_errors, 20) ** 2)) < 1.25


def test_clusters_widen_the_band():
    rng, groups = np.random.default_rng(0), np.arange(1000) % 40
    x = rng.uniform(size=40)[groups] + rng.uniform(size=1000) / 5
    y = x + rng.normal(size=40)[groups] + rng.normal(size=1000) / 2
    naive, robust = (
        npl.smooth_backfitting(x, y, bandwidth=0.2, groups=g).components[0].std_error(0.6)
        for g in (None, groups)
    )
    assert robust > 2.5 * naive


def test_tests_reject_what_is_false_and_spread_out_under_the_null():
    def pvalues(rng):
        s = designs.additive("sparse", 300, d=3, rng=rng)
        options = {"draws": 99, "rng": rng}
        return {
            "additive": npl.additivity_test(s.X, s.y, **options).pvalue,
            "linear": npl.component_test(s.X, s.y, "x2", null="linear", **options).pvalue,
            "zero": npl.component_test(s.X, s.y, "x3", **options).pvalue,
            "not additive": npl.additivity_test(s.X, s.y + 4 * s.X.x1 * s.X.x2, **options).pvalue,
            "not linear": npl.component_test(s.X, s.y, "x1", null="linear", **options).pvalue,
            "not zero": npl.component_test(s.X, s.y, "x2", **options).pvalue,
        }

    means = course.monte_carlo(pvalues, 20).mean()
    assert (means.filter(like="not") < 0.03).all()
    assert means[["additive", "linear", "zero"]].between(0.3, 0.7).all()


def test_additivity_is_tested_against_a_category_too():
    s = designs.additive("bounded", 400, d=1)
    X = s.X.assign(region=np.array(list("nsew"))[np.arange(400) % 4])
    assert npl.additivity_test(X, s.y + 2 * X.x1 * (X.region == "s")).pvalue < 0.01
    with pytest.raises(ValueError, match="two columns"):
        npl.additivity_test(s.X, s.y)


@pytest.mark.parametrize("estimator", [npl.marginal_integration, npl.instrumental])
def test_quadratic_work_past_the_limit_is_refused(estimator):
    sample = designs.additive("bounded", 60_000)
    with pytest.raises(ValueError, match="Use smooth_backfitting"):
        estimator(sample.X, sample.y)


@pytest.mark.parametrize("estimator", [npl.marginal_integration, npl.instrumental])
def test_two_covariates_have_no_limit_on_rows(estimator):
    sample = designs.additive("bounded", 100_000, d=2)
    assert sample.error(estimator(sample.X, sample.y)) < 2e-4


@pytest.mark.parametrize("measure", ["empirical", (0.6, 0.9), "instrumental"])
def test_the_band_of_a_partial_mean_is_about_the_truth_under_its_measure(measure):
    at = np.linspace(0.1, 0.9, 5)

    def standardised_errors(rng):
        X = rng.uniform(size=(400, 2))
        y = 5 + np.sin(4 * X[:, 0]) + 3 * X[:, 1] ** 2 + 0.3 * rng.normal(size=400)
        if measure == "instrumental":
            fit = npl.instrumental(X, y)
        else:
            fit = npl.marginal_integration(X, y, measure=measure)
        other = np.mean(3 * X[:, 1] ** 2) if isinstance(measure, str) else (0.9**3 - 0.6**3) / 0.3
        spread = fit.partial_means[0].spread(at[:, None])
        return (spread.centre - 5 - np.sin(4 * at) - other) / spread.std_error

    assert 0.8 < np.sqrt(np.mean(course.monte_carlo(standardised_errors, 20) ** 2)) < 1.25
