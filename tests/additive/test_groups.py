"""A curve for each level of a category."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import nplearn as npl
from tests.cases import FOLDER

DATA = pd.read_csv(FOLDER / "mgcv.csv")
X, POINTS = DATA[["x", "w", "sex"]], np.linspace(0.1, 0.9, 9)


def test_the_curves_are_near_mgcvs_and_their_difference_is_the_true_one():
    fit = npl.smooth_backfitting(X, DATA.y, pairs=[("sex", "x")])
    assert np.sqrt(np.mean(((fit.fitted - DATA.gaussian_fit) / DATA.gaussian_error) ** 2)) < 0.6
    curves = fit.components["x", "sex"]
    gap = curves.difference("M", "F")
    assert_allclose(gap(POINTS), curves.at(sex="F")(POINTS) - curves(POINTS, "M"))
    lower, upper = gap.band(POINTS, uniform=True)
    truth = np.exp(-30 * (POINTS - 0.5) ** 2) - 0.5
    assert ((lower < truth) & (truth < upper) & (upper - lower < 0.7)).all()
    assert curves.equality_test().pvalue < 1e-10
    assert_allclose(fit.predict(X), fit.fitted)
    assert list(fit.to_frame()["term"].unique()) == ["x, sex = F", "x, sex = M", "w"]


@pytest.mark.parametrize("estimator", [npl.smooth_backfitting, npl.backfitting])
def test_alone_they_are_separate_regressions(estimator):
    fit = estimator(X[["x", "sex"]][:400], DATA.y[:400], pairs=[(0, 1)], bandwidth=0.1)
    for level, rows in DATA[:400].groupby("sex"):
        own = npl.local_polynomial(rows.x, rows.y, bandwidth=0.1).curve(POINTS)
        # Smooth backfitting's boundary kernel weights the rows near an edge a little more.
        atol = 0.03 if estimator is npl.smooth_backfitting else 1e-9
        assert_allclose(fit.components[0](POINTS, level) - own, -fit.intercept, atol=atol + 0.01)
        assert np.ptp(fit.components[0](POINTS[2:-2], level) - own[2:-2]) < atol


def test_wide_windows_give_least_squares_with_interactions():
    fit = npl.smooth_backfitting(X, DATA.y, pairs=[("x", "sex"), ("w", "sex")], bandwidth=1e3)
    peer = smf.ols("y ~ (x + w) * sex", DATA).fit()
    assert_allclose(fit.fitted, peer.fittedvalues, atol=1e-5)
    # The first pair holds the gap between the levels, with w averaged over the whole sample.
    at = pd.DataFrame({"x": POINTS, "w": DATA.w.mean()})
    gap = peer.predict(at.assign(sex="M")) - peer.predict(at.assign(sex="F"))
    assert_allclose(fit.components["x", "sex"].difference("F", "M")(POINTS), gap, atol=1e-4)


def test_binning_changes_nothing_that_matters():
    rng = np.random.default_rng(0)
    x, w, level = rng.uniform(size=30_000), rng.uniform(size=30_000), rng.integers(3, size=30_000)
    y = np.sin(6 * x + level) + w**2
    data = {"x": x, "w": w, "level": pd.Categorical(level)}
    fit = npl.smooth_backfitting(data, y + 0.01 * rng.normal(size=30_000), pairs=[("x", "level")])
    assert np.sqrt(np.mean((fit.fitted - y) ** 2)) < 0.001


def test_each_level_has_its_own_support():
    rows = DATA[(DATA.sex == "M") | (DATA.x < 0.5)]
    fit = npl.smooth_backfitting(rows[X.columns], rows.y, pairs=[("x", "sex")])
    curves = fit.components["x", "sex"]
    assert curves.at(sex="F").support[1] < 0.5 < 0.99 < curves.at(sex="M").support[1]
    with pytest.warns(npl.ExtrapolationWarning, match="at their level of 'sex'"):
        far = fit.predict({"x": [0.6, 0.7, 0.8], "w": [0.5] * 3, "sex": ["F"] * 3})
    assert_allclose(np.diff(far, 2), 0, atol=1e-9)
    with pytest.warns(npl.IdentificationWarning, match="both have data only"):
        assert np.isnan(curves.difference("F", "M")(0.7))


def test_the_test_of_equality_has_its_size_and_ignores_the_order_of_levels():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(60):
        x, level = rng.uniform(size=300), rng.choice(list("abc"), 300, p=[0.5, 0.3, 0.2])
        y = np.sin(6 * x) + (0.2 + 0.4 * (level == "c")) * rng.normal(size=300)

        def pvalue(order, x=x, level=level, y=y):
            data = {"x": x, "g": pd.Categorical(level, list(order))}
            fit = npl.smooth_backfitting(data, y, pairs=[(0, 1)], bandwidth=0.1)
            return fit.components[0].equality_test().pvalue

        pvalues.append(pvalue("abc"))
    assert_allclose(pvalue("cab"), pvalues[-1])
    assert np.mean(np.array(pvalues) < 0.05) < 0.12
    assert 0.38 < np.mean(pvalues) < 0.62


def test_levels_that_cannot_have_curves_are_refused():
    rare = X.assign(sex=X.sex.where(DATA.index >= 5, "X"))
    with pytest.raises(ValueError, match="sex = X has 5 rows"):
        npl.smooth_backfitting(rare, DATA.y, pairs=[("x", "sex")])
    many = X.assign(sex=pd.Categorical(DATA.index % 21))
    with pytest.raises(ValueError, match="21 levels, and the limit"):
        npl.smooth_backfitting(many, DATA.y, pairs=[("x", "sex")])


def test_a_difference_between_two_points_is_still_a_number():
    curves = npl.smooth_backfitting(X, DATA.y, pairs=[("x", "sex")]).components["x", "sex"]
    change = curves.difference((0.2, "F"), (0.5, "F"))
    within = curves.at(sex="F").difference(0.2, 0.5)
    assert_allclose([change.value, *change.interval()], [within.value, *within.interval()])
