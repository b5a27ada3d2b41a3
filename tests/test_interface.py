"""Every fit gives its results in the same forms, and a keyword means the same in each call."""

import inspect
import json
import pickle
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from IPython.core.completer import IPCompleter, provisionalcompleter
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.core.options import KernelName
from nplearn.course import designs
from tests.estimators import ADDITIVE, ESTIMATORS, make_data

DATA = make_data()
BAND = ["centre", "std_error", "lower", "upper"]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_to_frame_holds_the_curve(name):
    fit = ESTIMATORS[name](DATA)
    curve, table = ESTIMATORS[name].curve(fit), fit.to_frame(level=None)
    assert getattr(npl, type(fit).__name__) is type(fit)
    parts = [part for _, part in table.groupby("term")] if "term" in table else [table]
    expected = curve.to_frame(level=None).to_numpy()
    assert any(np.array_equal(p.iloc[:, -2:].to_numpy(), expected, equal_nan=True) for p in parts)


def test_to_frame_of_a_two_step_fit_has_its_bands():
    fit = ESTIMATORS["control_function"](DATA, draws=20)
    table = fit.to_frame(level=0.9)
    assert list(table) == ["term", "x", "estimate", *BAND]
    rows = table[table["term"] == "structural"]
    assert_allclose(rows[["lower", "upper"]].T, fit.structural.band(rows["x"], level=0.9))


def test_to_frame_of_the_volatility_models():
    garch = npl.garch_in_mean(designs.garch(1000).data.y)
    returns = designs.stochastic_volatility(300, window=20).data.y
    for fit in garch, npl.stochastic_volatility(returns, window=20):
        for name, rows in fit.to_frame(level=None).groupby("term"):
            assert_allclose(rows["estimate"], fit.curves[name](rows["x"]))


def test_to_frame_of_a_distribution():
    F = npl.conditional_cdf(DATA["x"], DATA["y"])
    table = F.to_frame([0, 1])
    assert list(table) == ["threshold", "x", "estimate", *BAND]
    assert_allclose(table["estimate"], F(table["threshold"], table["x"]))


@pytest.mark.parametrize("name", [*ADDITIVE, "local_polynomial"])
def test_observations_keep_their_labels_when_rows_are_dropped(name):
    data = DATA.set_axis([f"row {k}" for k in range(len(DATA))]).sample(frac=1, random_state=0)
    data.loc["row 7", "x"] = np.nan
    fit = ESTIMATORS[name](data, missing="drop")
    table, complete = fit.observations(), data.drop("row 7")
    pd.testing.assert_series_equal(table["observed"], complete["y"], check_names=False)
    assert_allclose(table["fitted"], fit.predict(complete), atol=0.01)  # fitted values are binned
    assert_allclose(table["residual"], fit.residuals)


@pytest.mark.parametrize("null", ["zero", "linear"])
def test_a_component_test_takes_the_full_models_bandwidths(null):
    def statistic(bandwidth):
        X = DATA[["w", "x"]]
        return npl.component_test(X, DATA["y"], "w", null=null, bandwidth=bandwidth).statistic

    assert statistic([0.1, 0.3]) == statistic({"x": 0.3, "w": 9})  # the null does not smooth w
    assert statistic([0.1, 0.3]) != statistic([0.1, 3])


def test_every_additive_estimator_takes_an_automatic_degree():
    for estimator in ADDITIVE.values():
        assert_allclose(estimator.values(DATA, degree="auto"), estimator.values(DATA))


def test_no_option_is_annotated_as_any_text():
    functions = [f for f in map(vars(npl).get, npl.__all__) if inspect.isfunction(f)]
    loose = {
        (f.__name__, name)
        for f in functions
        for name, parameter in inspect.signature(f).parameters.items()
        if parameter.annotation is str
    }
    assert loose == {("explore", "alt"), ("explore", "caption"), ("gam", "formula")}
    untyped = {
        (f.__name__, name)
        for f in functions
        for name, parameter in inspect.signature(f).parameters.items()
        if isinstance(parameter.default, str) and "Literal" not in str(parameter.annotation)
    }
    assert untyped <= {("control_function", "joint"), ("nonseparable", "joint")} | loose
    assert set(get_args(KernelName)) == set(npl.KERNELS)


INTERNAL = {"solution", "inference", "smoother", "sample", "slopes", "doubtful", "uncertainty"}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_tab_completion_offers_no_internals(name):
    fit = ESTIMATORS[name](DATA)
    results = {"fit": fit, "curve": ESTIMATORS[name].curve(fit)}
    completer = IPCompleter(namespace=results)
    for text in "fit.", "curve.":
        with provisionalcompleter():
            offered = {
                found.text.removeprefix(text) for found in completer.completions(text, len(text))
            }
        assert "to_frame" in offered
        assert not offered & INTERNAL


def test_an_intercept_is_an_estimate_and_a_float():
    """With linear terms alone it is that of least squares, and so is its standard error."""
    fit = npl.smooth_backfitting(DATA[["x", "g"]], DATA["y"], linear="x")
    peer = sm.OLS(DATA["y"], sm.add_constant(DATA[["x", "g"]])).fit(cov_type="HC2")
    assert isinstance(fit.intercept, npl.Estimate)
    assert_allclose(json.loads(json.dumps(fit.intercept)), peer.params["const"])
    assert_allclose(fit.intercept.std_error, peer.bse["const"], rtol=0.005)
    assert_allclose(fit.intercept.interval(), peer.conf_int().loc["const"], atol=0.002)


def test_an_estimate_works_wherever_a_float_does():
    c = ESTIMATORS["smooth_backfitting"](DATA).intercept
    total, totals = c, np.ones(2)
    total += 1
    np.add(totals, c, out=totals)
    assert total == totals[0] == c.value + 1
    assert {c: "found"}[c.value] == "found"
    assert pickle.loads(pickle.dumps(c)).std_error == c.std_error


@pytest.mark.parametrize("name", ADDITIVE)
def test_the_intercept_moves_with_the_normalisation(name):
    """At the point where every component is zero, the intercept is the prediction."""
    fit = ESTIMATORS[name](DATA).normalise(at={"x": 1.0, "w": 0.5})
    low, high = fit.intercept.interval()
    assert_allclose(fit.intercept, fit.predict({"x": [1.0], "w": [0.5], "g": [0]}))
    assert low < fit.intercept < high < low + 1
