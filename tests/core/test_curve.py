"""Curves, bands, estimates and summaries."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn.core.spread import Spread

RNG = np.random.default_rng(0)
X, W, NOISE = RNG.uniform(size=(3, 300))
Y = np.sin(4 * X) + X * W + NOISE


def test_values_take_the_shape_of_the_points():
    curve = npl.local_polynomial(X, Y).curve
    assert isinstance(curve(0.5), float)
    assert curve(np.full((2, 3), 0.5)).shape == (2, 3)
    assert curve([]).shape == (0,)
    assert_allclose(curve(pd.DataFrame({"other": [9], "x": [0.5]})), curve([0.5]))


def test_a_slice_is_the_surface_at_a_value():
    surface, x = (
        npl.local_polynomial({"x": X, "w": W}, Y, bandwidth=0.2).curve,
        np.array([0.3, 0.6]),
    )
    assert_allclose(surface.at(w=0.4)(x), surface(x, 0.4))
    assert_allclose(surface.at(w=0.4).band(x), surface.band(x, 0.4))
    assert_allclose(surface.derivative(x, 0.4, along="w"), surface.derivative(x, 0.4)[:, 1])
    with pytest.raises(ValueError, match="no column 'q'"):
        surface.at(q=1)


def test_a_derivative_is_on_the_original_scale():
    income = np.exp(4 * X + RNG.normal(size=300) / 4)
    curve = npl.smooth_backfitting(income, np.log(income) + NOISE / 100).components[0]
    assert_allclose(curve.derivative([3, 10, 30]), [1 / 3, 1 / 10, 1 / 30], rtol=0.05)


@pytest.mark.parametrize("bandwidth", ["auto", 0.1])
def test_a_wide_gap_is_bridged_with_a_warning(bandwidth):
    x = X + 5 * (X > 0.5)
    curve = npl.local_polynomial(pd.Series(x, name="age"), Y, bandwidth=bandwidth).curve
    with pytest.warns(npl.ExtrapolationWarning, match="'age' lie in a wide gap"):
        values, (lower, _) = curve([2, 3, 4]), curve.band([3])
    assert_allclose(np.diff(values, 2), 0, atol=1e-12)
    assert Y.min() < values.min() < values.max() < Y.max()
    assert np.isnan(lower)


def test_an_empty_window_is_nan_with_a_warning():
    fit = npl.local_polynomial(X + (X > 0.5), Y, bandwidth=0.1, kernel="epanechnikov")
    with pytest.warns(npl.SupportWarning, match="holds no data"):
        assert np.isnan(fit.predict([1.0, 0.25])).tolist() == [True, False]


def test_a_uniform_band_for_independent_points_is_sidaks():
    upper = Spread(np.zeros(10), np.eye(10)).interval(0.95, uniform=True)[1]
    assert_allclose(upper, stats.norm.ppf((1 + 0.95**0.1) / 2), atol=0.04)


def test_a_uniform_band_for_one_direction_is_pointwise():
    spread = Spread(np.zeros(10), np.ones((10, 1)))
    assert_allclose(spread.interval(0.95, uniform=True), spread.interval(0.95), atol=0.04)


def test_a_band_at_many_points_matches_that_at_few():
    curve, x = npl.local_polynomial(X, Y).curve, np.linspace(0.05, 0.95, 5000)
    assert_allclose(np.array(curve.band(x))[:, ::500], curve.band(x[::500]), atol=1e-3)


def test_a_level_in_percent_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        npl.local_polynomial(X, Y).curve.band(0.5, level=95)


def test_an_estimate_behaves_as_its_value():
    estimate = npl.smooth_backfitting({"x": X, "w": W}, Y, linear="w").coefficients["w"]
    assert 2 * estimate - estimate == float(estimate) == estimate.value
    assert f"{estimate:.2f}" == f"{estimate.value:.2f}"
    assert estimate.interval(0.5)[1] < estimate.interval()[1]


def test_awkward_names_stay_text():
    names = ["<b>", "price_$ in $", "50%"]
    fit = npl.smooth_backfitting(
        dict(zip(names, [X, W, NOISE > 0.5], strict=True)), pd.Series(Y, name=r"$\bad{$")
    )
    page, latex = fit.summary()._repr_html_(), fit.summary().to_latex()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert all(
        part in latex for part in (r"\textless{}b\textgreater{}", r"price\_\$ in \$", r"50\%")
    )
    axes = fit.plot()
    axes[0].figure.canvas.draw()  # bad mathematics would raise here
    assert axes[1].get_xlabel() == r"price_\$ in \$"
    assert set(fit.to_frame()["term"]) == set(names[:2])
    plt.close("all")


def test_a_difference_has_the_error_and_the_bias_of_the_normalised_curve():
    fit = npl.smooth_backfitting({"x": X, "w": W}, Y)
    change, anchored = (
        fit.components["x"].difference(0.2, 0.7),
        fit.normalise(at={"x": 0.2}).components["x"],
    )
    row = anchored.to_frame([0.7]).iloc[0]
    assert_allclose(change.value, row.estimate)
    assert_allclose(change.std_error, np.hypot(row.std_error, row.centre - row.estimate))
