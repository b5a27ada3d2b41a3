"""Time zones, old dates, the order of returns, and single precision."""

import datetime

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from nplearn.course import designs

HOURS = pd.Series(
    pd.date_range("2021-03-12", periods=96, freq="h", tz="America/New_York"), name="t"
)
RISING = np.arange(96.0)  # an hour's error in reading a point shows as an error of one


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_zone_is_kept_in_points_and_tables(library):
    utc = pl.Series("t", HOURS.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    hours = HOURS if library == "pandas" else utc.dt.convert_time_zone("America/New_York")
    curve = npl.local_polynomial(hours, RISING, bandwidth=0.5).curve
    for points in hours, HOURS.dt.tz_convert("Asia/Tokyo"), HOURS.dt.tz_localize(None):
        assert_allclose(curve(points), RISING, atol=1e-6)
    assert_allclose(curve(pd.Timestamp("2021-03-12 05:00")), 5, atol=1e-6)
    table = curve.to_frame(hours, level=None)
    assert str(table.t.dt.tz) == "America/New_York"
    assert (table.t == HOURS).all()
    assert str(curve.plot(band=None).xaxis.get_major_formatter()._tz) == "America/New_York"
    plt.close("all")


def test_a_zoned_point_for_a_column_without_a_zone_is_refused():
    curve = npl.local_polynomial(HOURS.dt.tz_localize(None), RISING, bandwidth=0.5).curve
    with pytest.raises(ValueError, match="'t' has no time zone"):
        curve(HOURS[5])


OLD = [datetime.date(1200 + 5 * k, 1, 1) for k in range(96)]


@pytest.mark.parametrize(
    "dates", [OLD, np.array(OLD, "M8[s]"), pl.Series(OLD), pd.PeriodIndex(map(str, OLD), freq="Y")]
)
def test_very_old_dates_fit(dates):
    days = np.array([(date - datetime.date(1970, 1, 1)).days for date in OLD])
    curve = npl.local_polynomial(dates, days / 1000, bandwidth=20_000).curve
    assert_allclose(curve(OLD[10]), days[10] / 1000)
    assert curve.to_frame().iloc[0, 0].year == 1200
    with pytest.warns(npl.ExtrapolationWarning, match=r"\[1200-01-01, 1675-01-01\]"):
        curve(datetime.date(1900, 1, 1))


RETURNS = np.asarray(designs.stochastic_volatility(windows=100, window=10).data["y"]) / 100
DAYS = pd.date_range("2000-01-01", periods=len(RETURNS))


def variances(returns):
    return npl.stochastic_volatility(returns, window=10).variance


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period(),
        DAYS - DAYS[0],
        pd.Index(DAYS.date),
        DAYS.strftime("%Y-%m-%d"),
        pd.CategoricalIndex(DAYS),
        pd.MultiIndex.from_product([["asset"], DAYS]),
    ],
)
def test_returns_newest_first_are_sorted(index):
    assert_allclose(variances(pd.Series(RETURNS, index)[::-1]), variances(RETURNS))


@pytest.mark.parametrize("estimator", [variances, npl.garch_in_mean])
@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (DAYS.strftime("%d/%m/%Y")[::-1], "seems to hold dates"),
        (DAYS.strftime("%Y%m%d").astype(int)[::-1], "seems to hold dates"),
        (pd.Index(np.arange(len(DAYS))[::-1], name="day"), "seems to hold dates"),
        (DAYS[:500].append(DAYS[:500]), "stacked"),
        (pd.MultiIndex.from_product([["a", "b"], DAYS[:500]]), "stacked"),
        (pd.MultiIndex.from_product([[1, 2], range(500)]), "stacked"),
    ],
)
def test_returns_in_a_doubtful_order_are_refused(estimator, index, cause):
    with pytest.raises(ValueError, match=cause):
        estimator(pd.Series(RETURNS, index))


def test_row_numbers_left_by_sorting_do_not_reorder_returns():
    reversed_rows = pd.Series(RETURNS, np.arange(len(RETURNS))[::-1])
    assert_allclose(variances(reversed_rows), variances(RETURNS))


def test_price_ratios_are_refused_or_centred():
    with pytest.raises(ValueError, match=r"price ratios 1 \+ r"):
        variances(1 + RETURNS)
    r = designs.garch(1000).data["y"] / 100
    assert_allclose(npl.garch_in_mean(1 + r).generated, npl.garch_in_mean(r).generated, rtol=1e-3)


U, NOISE = np.random.default_rng(0).uniform(size=(2, 500))


@pytest.mark.parametrize("limit", [(0.1, 0.7), (0.3, None), (None, np.log(2))])
def test_a_typed_limit_meets_single_precision_data(limit):
    y = np.clip(U + NOISE / 2 - 0.25, *limit)
    single, double = (
        npl.censored_regression(U, values, limit=limit).profiles["x"]([0.4, 0.6])
        for values in (y.astype("float32"), y)
    )
    assert_allclose(single, double, atol=1e-4)


def test_a_typed_support_holds_single_precision_data():
    x = np.clip(U, 0.01, 0.99).astype("float32")  # which rounds both ends outwards
    assert npl.kde(x, bandwidth=0.1, support=(0.01, 0.99))([0.01, 0.99]).min() > 0.5
    fit = npl.smooth_backfitting(x, NOISE, support=(0.01, 0.99))
    assert np.isfinite(fit.components[0]([0.01, 0.99])).all()


@pytest.mark.parametrize(("fitted", "asked"), [("float32", "float64"), ("float64", "float32")])
def test_a_level_is_found_in_either_precision(fitted, asked):
    X = pd.DataFrame({"x": U, "dose": np.where(NOISE < 0.5, 0.1, 0.7)})
    fit = npl.smooth_backfitting(X.astype({"dose": fitted}), U + NOISE)
    assert list(fit.coefficients) == ["dose[0.7]"]
    assert_allclose(fit.predict(X.astype({"dose": asked})), fit.fitted, atol=1e-6)


def test_a_typed_threshold_counts_the_rows_that_equal_it():
    y = np.where(NOISE < 0.5, 0.1, 0.7)
    single, double = (npl.conditional_cdf(U, v, bandwidth=0.3) for v in (y.astype("float32"), y))
    assert_allclose(single(0.1, [0.5]), double(0.1, [0.5]))
    assert_allclose(single.at(0.1)(0.5), double.at(0.1)(0.5))
