"""What every estimator owes to a researcher's own data: the right answer or a clear message."""

import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from tests.estimators import ADDITIVE, ESTIMATORS, baseline, make_data

DATA = make_data()
every = pytest.mark.parametrize("name", ESTIMATORS)
with_category = pytest.mark.parametrize(
    "name", sorted(set(ESTIMATORS) - {"local_polynomial", "two_stage"})
)
additive = pytest.mark.parametrize("name", ADDITIVE)


def changed(column, value, rows=slice(None)):
    data = DATA.astype({column: object if isinstance(value, str) else float})
    data.loc[rows, column] = value
    return data


@every
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_of_the_regressors_do_not_matter(name, scale, offset):
    data = DATA.assign(**{c: DATA[c] * scale + offset for c in "xzw"})
    # An offset of 1e9 leaves the data only seven digits.
    assert_allclose(ESTIMATORS[name].values(data), baseline(name), atol=1e-4 if offset else 1e-6)


@every
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (3, 1e9)])
def test_the_fit_follows_the_response(name, scale, offset):
    estimator = ESTIMATORS[name]
    values = estimator.values(DATA.assign(y=offset + scale * DATA.y))
    assert_allclose(
        (values - estimator.level * offset) / scale**estimator.power,
        baseline(name),
        atol=1e-4 if offset else 1e-6,
    )


@every
def test_the_order_of_rows_does_not_matter(name):
    assert_allclose(
        ESTIMATORS[name].values(DATA.sample(frac=1, random_state=1)), baseline(name), atol=1e-7
    )


CONVERSIONS = {
    "arrays": lambda part: part.to_numpy(),
    "lists": lambda part: part.to_numpy().tolist(),
    "nullable": lambda part: part.convert_dtypes(),
    "polars": lambda part: (
        pl.DataFrame(part.to_dict("list"))
        if part.ndim == 2
        else pl.Series(part.name, part.tolist())
    ),
    "one-column frames": lambda part: (
        part if part.ndim == 2 or part.name == "y" else part.to_frame()
    ),
    "shuffled by label": lambda part: part.sample(
        frac=1, random_state=len(str(part.keys())) + ord(getattr(part, "name", "a")[0])
    ),
}


@every
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_containers_give_the_same_fit(name, conversion):
    assert_allclose(
        ESTIMATORS[name].values(DATA, CONVERSIONS[conversion]), baseline(name), atol=1e-7
    )


@every
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_number_types_give_the_same_fit(name, dtype):
    narrow = DATA.assign(**{c: (1000 * DATA[c]).round() for c in "xzwy"}).astype(dtype)
    estimator = ESTIMATORS[name]
    wide = narrow.astype(float)
    assert_allclose(
        estimator.curve(estimator(narrow))(estimator.points(wide)),
        estimator.values(wide),
        atol=1e-7,
    )


@additive
def test_dates_count_in_days_and_y_may_be_a_frame(name):
    days = (1000 * DATA.x).round()
    dated = pd.DataFrame(
        {"x": pd.Timestamp("1970-01-01") + pd.to_timedelta(days, "D"), "w": DATA.w}
    )
    fit, plain = (getattr(npl, name)(X, DATA[["y"]]) for X in (dated, dated.assign(x=days)))
    assert_allclose(fit.predict(dated[:5]), plain.predict(dated.assign(x=days)[:5]))
    assert_allclose(fit.components["x"](dated.x[:5]), plain.components["x"](days[:5]))


@every
def test_the_data_are_neither_changed_nor_kept(name):
    estimator, data = ESTIMATORS[name], DATA.copy()
    arrays = []
    fit = estimator(data, lambda part: arrays.append(part.to_numpy(float, copy=True)) or arrays[-1])
    estimator(data)
    pd.testing.assert_frame_equal(data, DATA)
    for array in arrays:
        array[:] = 0
    assert_allclose(estimator.curve(fit)(estimator.points(DATA)), baseline(name), atol=1e-9)


@every
def test_labels_that_do_not_match_are_refused(name):
    with pytest.raises(ValueError, match="index labels"):
        ESTIMATORS[name](
            DATA,
            lambda part: (
                part.set_axis(part.index + 1) if getattr(part, "name", "") == "y" else part
            ),
        )


@every
def test_unequal_lengths_are_refused(name):
    with pytest.raises(ValueError, match=r"same number of rows.*399"):
        ESTIMATORS[name](DATA, lambda part: part[1:] if getattr(part, "name", "") == "y" else part)


@every
@pytest.mark.parametrize(
    ("value", "rows", "cause"),
    [
        (np.nan, [3, 4], "2 missing"),
        (np.inf, [3], "1 infinite"),
        (1.0, slice(None), "constant"),
        ("1,5", slice(None), "numbers as text"),
        ("12%", [3], "numbers as text"),
    ],
)
def test_bad_values_name_the_column_and_the_cause(name, value, rows, cause):
    estimator = ESTIMATORS[name]
    with pytest.raises(ValueError, match=f"'{estimator.uses}'.*{cause}"):
        estimator(changed(estimator.uses, value, rows))


@every
def test_an_identifier_is_refused(name):
    estimator = ESTIMATORS[name]
    with pytest.raises(ValueError, match=f"'{estimator.uses}'.*identifier"):
        estimator(DATA.assign(**{estimator.uses: [f"id{k}" for k in DATA.index]}))


@every
def test_too_few_rows_are_refused(name):
    with pytest.raises(ValueError, match="too few rows"):
        ESTIMATORS[name](DATA[:4])


@every
def test_missing_rows_can_be_dropped(name):
    estimator = ESTIMATORS[name]
    data = changed(estimator.uses, np.nan, [3, 4])
    fit = estimator(data, missing="drop")
    assert_allclose(
        fit.bandwidth,
        estimator(data.dropna()).bandwidth,
        rtol=0.02 if name == "censored_regression" else 1e-9,
    )


@with_category
@pytest.mark.parametrize("codes", [(5, 9), ("a", "b"), (False, True)])
def test_the_coding_of_a_category_does_not_matter(name, codes):
    assert_allclose(
        ESTIMATORS[name].values(DATA.assign(g=np.array(codes)[DATA.g])), baseline(name), atol=1e-7
    )


@every
@pytest.mark.parametrize("bandwidth", [-1, np.nan, 0, [0.3] * 7, "silverman", None])
def test_bad_bandwidths_say_what_is_expected(name, bandwidth):
    with pytest.raises(ValueError, match=r"bandwidth.* must"):
        ESTIMATORS[name](DATA, bandwidth=bandwidth)


@every
def test_unknown_options_are_refused(name):
    with pytest.raises(TypeError, match="bandwith"):
        ESTIMATORS[name](DATA, bandwith=1)
    with pytest.raises(ValueError, match="missing must be one of"):
        ESTIMATORS[name](DATA, missing="ignore")


@every
def test_a_nudge_does_not_move_the_bandwidth(name):
    estimator = ESTIMATORS[name]
    tied = DATA.assign(**{estimator.uses: DATA[estimator.uses].round(1)})
    nudged = tied.assign(**{estimator.uses: tied[estimator.uses] + 1e-6 * (tied.index == 7)})
    assert_allclose(estimator(nudged).bandwidth, estimator(tied).bandwidth, rtol=0.01)


@every
def test_the_bandwidth_passed_back_reproduces_the_fit(name):
    estimator = ESTIMATORS[name]
    assert_allclose(
        estimator.values(DATA, bandwidth=estimator(DATA).bandwidth), baseline(name), atol=1e-9
    )


@every
def test_fits_pickle_summarise_and_plot(name):
    estimator, settings = ESTIMATORS[name], dict(mpl.rcParams)
    fit = pickle.loads(pickle.dumps(estimator(DATA)))
    curve = estimator.curve(fit)
    assert_allclose(curve(estimator.points(DATA)), baseline(name))
    assert "400" in str(fit.summary())
    assert len(fit.summary().to_frame()) > 0
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())
    table = curve.to_frame(estimator.points(DATA))
    assert (table.lower < table.upper).all()
    assert all(ax.has_data() for ax in np.ravel(fit.plot()))
    ax = plt.figure().gca()
    assert curve.plot(ax, band="uniform") is ax
    plt.close("all")
    assert dict(mpl.rcParams) | {"backend": 0} == settings | {"backend": 0}


@every
def test_equal_weights_change_nothing(name):
    assert_allclose(
        ESTIMATORS[name].values(DATA, weights=np.full(len(DATA), 7.0)), baseline(name), atol=1e-9
    )


@additive
def test_prediction_matches_columns_by_name(name):
    fit = ESTIMATORS[name](DATA)
    expected = fit.fitted[:3]
    assert_allclose(fit.predict(DATA[:3][["y", "g", "w", "x"]]), expected, atol=1e-9)
    for row in DATA[:1], DATA.iloc[0], DATA.loc[0, ["x", "w", "g"]].tolist():
        assert_allclose(fit.predict(row), expected[:1], atol=1e-9)
    with pytest.raises(ValueError, match=r"lack the columns \['w'\]"):
        fit.predict(DATA[["x", "g"]])
    with pytest.raises(ValueError, match="'g' has the level 7"):
        fit.predict(DATA[:1].assign(g=7))


@additive
def test_prediction_beyond_the_data_is_linear_and_warns(name):
    fit = ESTIMATORS[name](DATA)
    with pytest.warns(npl.ExtrapolationWarning, match="'x'"):
        far = fit.predict({"x": [10, 20, 30], "w": [0.5] * 3, "g": [0] * 3})
    assert_allclose(np.diff(far, 2), 0, atol=1e-8)


@additive
@pytest.mark.parametrize(
    "function", [np.square, np.exp, np.abs, lambda x: np.sin(3 * x), lambda x: 2 - x]
)
def test_a_function_of_another_column_is_refused(name, function):
    with pytest.raises(ValueError, match=r"'w' is a function of 'x'"):
        ESTIMATORS[name](DATA.assign(w=function(DATA.x)))


def awkward_covariates(rng, n=800):
    u = rng.uniform(size=n)
    return {
        "mostly zeros": np.where(rng.random(n) < 0.8, 0, 3 * u),
        "four values": rng.integers(4, size=n).astype(float),
        "heavy ties": rng.poisson(1.2, n).astype(float),
        "a wide gap": 2 * u + 6 * (u > 0.5),
        "lognormal": np.exp(10 + rng.normal(size=n)),
        "a stray value": np.r_[3 * u[1:], 99999],
    }


@pytest.mark.parametrize("name", [*ADDITIVE, "local_polynomial"])
@pytest.mark.parametrize("kind", awkward_covariates(np.random.default_rng(0)))
def test_awkward_covariates_get_a_sound_fit(name, kind):
    rng = np.random.default_rng(1)
    x, w = awkward_covariates(rng)[kind], rng.uniform(size=800)
    mean = (np.log(x) if kind == "lognormal" else np.sin(2 * np.minimum(x, 9))) + w**2
    fit = getattr(npl, name)({"x": x, "w": w}, mean + 0.3 * rng.normal(size=800))
    assert (np.asarray(fit.bandwidth) > 0).all()
    # The noise has s.d. 0.3, and a fit that misses the shape is off by about 0.6.
    assert np.sqrt(np.mean((fit.fitted - mean) ** 2)) < 0.12


@pytest.mark.parametrize(
    "name",
    [
        "control_function",
        "nonseparable",
        "marginal_treatment_effect",
        "sample_selection",
        "two_stage",
    ],
)
def test_irrelevant_instruments_are_refused_by_name(name):
    # Each row appears with z and with -z, so z says exactly nothing.
    mirrored = pd.concat(
        [DATA.assign(z=sign * DATA.w[::-1].to_numpy()) for sign in (1, -1)], ignore_index=True
    )
    with pytest.raises(ValueError, match=r"\['z'\] are irrelevant"):
        ESTIMATORS[name](mirrored)


# Public functions with no regression curve to compare, each as a few numbers free of x's units.
OTHERS = {
    "kde": lambda d, **o: npl.kde(d.x, **o)(d.x[:3]) * d.x.std(),
    "conditional_cdf": lambda d, **o: npl.conditional_cdf(d.x, d.y, **o).ranks[:3],
    "quantile": lambda d, **o: npl.conditional_cdf(d.x, d.y, **o).quantile(0.3)(d.x[:3]),
    "structural quantile": lambda d, **o: npl.nonseparable(
        d.x, d.y, instruments=d.z, tolerance=0.3, **o
    ).quantile(0.3, extrapolate=True)(d.x[:3]),
    "gam": lambda d, **o: npl.gam("y ~ s(x) + w * g | firm", d, **o).predict(d[:3]),
    "probit": lambda d, **o: npl.gam("d ~ s(x) + s(w)", d, family="probit", **o).fitted[:3],
    "oracle": lambda d, **o: npl.oracle(d[["x", "w"]], d.y, [np.zeros_like] * 2, **o).fitted[:3],
    "one_step": lambda d, **o: npl.one_step(npl.backfitting(d[["x", "w"]], d.y), **o).fitted[:3],
    "additivity_test": lambda d, **o: npl.additivity_test(d[["x", "w"]], d.y, **o).statistic,
}
the_others = pytest.mark.parametrize("function", OTHERS.values(), ids=list(OTHERS))


@the_others
@pytest.mark.parametrize(
    "change",
    [lambda x: 1e-9 * x, lambda x: 1e9 * x, lambda x: 1e9 + x, lambda x: x.convert_dtypes()],
)
def test_the_other_functions_ignore_units_and_types(function, change):
    assert_allclose(function(DATA.assign(x=change(DATA.x))), function(DATA), atol=1e-4)


@the_others
def test_the_other_functions_refuse_bad_input(function):
    for value, rows, cause in (
        (np.nan, [3], "missing"),
        (1.0, slice(None), "constant"),
        ("1,5", [3], "as text"),
    ):
        with pytest.raises(ValueError, match=f"'x'.*{cause}"):
            function(changed("x", value, rows))
    with pytest.raises(ValueError, match=r"bandwidth.* must"):
        function(DATA, bandwidth=-1)
