"""Data as files and other programs deliver it. Every estimator fits it rightly, or says why not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nplearn as npl
from tests.estimators import ADDITIVE, ESTIMATORS, baseline, make_data

DATA = make_data()
every = pytest.mark.parametrize("name", ESTIMATORS)
WITH_CATEGORY = sorted(set(ESTIMATORS) - {"local_polynomial", "two_stage"})
with_category = pytest.mark.parametrize("name", WITH_CATEGORY)
INSTRUMENTED = {
    "control_function": "x",
    "nonseparable": "x",
    "two_stage": "x",
    "marginal_treatment_effect": "d",
}


def is_y(part):
    return getattr(part, "name", "") == "y"


def as_dictionary(part):
    """Each Series in an order of its own."""
    if is_y(part):
        return part.sort_values()
    return {name: column.sort_values() for name, column in pd.DataFrame(part).items()}


@every
def test_series_in_a_dictionary_are_matched_by_label(name):
    assert_allclose(ESTIMATORS[name].values(DATA, as_dictionary), baseline(name), atol=1e-7)


@every
def test_series_in_a_dictionary_must_share_their_labels(name):
    with pytest.raises(ValueError, match="index labels"):
        ESTIMATORS[name](DATA, lambda part: part[1:] if is_y(part) else as_dictionary(part[:-1]))


def test_an_array_in_a_dictionary_is_not_matched_to_series_in_two_orders():
    with pytest.raises(ValueError, match=r"X\['w'\], which has no index labels"):
        npl.smooth_backfitting({"x": DATA.x, "w": DATA.w.to_numpy()}, DATA.y.sort_values())


def test_series_given_as_points_are_matched_by_label():
    curve = npl.local_polynomial(DATA[["x", "w"]], DATA.y, bandwidth=0.5).curve
    assert_allclose(curve(DATA.x, DATA.w.sort_values()), curve(DATA.x, DATA.w))
    F = npl.conditional_cdf(DATA.x, DATA.y, bandwidth=0.5)
    assert_allclose(F(DATA.y, DATA.x.sort_values()), F(DATA.y, DATA.x))
    fit = ESTIMATORS["two_stage"](DATA)
    assert_allclose(fit.oracle({"r": DATA.z.sort_values()})(0), fit.oracle(DATA.z)(0))


@every
def test_whole_numbers_as_labels_give_the_same_fit(name):
    labels = {"x": 2, "w": 1, "g": 3, "z": 5, "d": 4, "y": 6, "firm": 7, "year": 8}
    estimator = ESTIMATORS[name]

    def numbered(part):
        return part.rename(labels[part.name]) if part.ndim == 1 else part.rename(columns=labels)

    fit = estimator(DATA, numbered)
    curve = fit.components[2] if name in ADDITIVE else estimator.curve(fit)
    assert_allclose(curve(estimator.points(DATA)), baseline(name), atol=1e-9)


def test_a_whole_number_means_the_label():
    X = DATA[["x", "w", "g"]].set_axis([1, 2, 3], axis=1)
    fit = npl.smooth_backfitting(X, DATA.y, linear=[1])
    assert list(fit.coefficients) == ["1", "3"]
    assert fit.coefficients[3].label == "3"
    assert fit.bandwidth[2] == fit.bandwidth["2"]
    assert "effect of 2 " in npl.component_test(X, DATA.y, 2, draws=99).null
    with pytest.raises(ValueError, match="no column is labelled 0"):
        npl.smooth_backfitting(X, DATA.y, linear=[0])
    triangular = npl.control_function(
        DATA.x, DATA.y, instruments=DATA.z, covariates=X[[2]], joint=2
    )
    assert triangular.joint == "2"


def test_labels_that_no_position_could_be_leave_positions_working():
    fit = npl.smooth_backfitting(DATA[["x", "w"]].set_axis([1990, 2000], axis=1), DATA.y)
    assert fit.components[1] is fit.components[2000]


def from_stata(whole, folder):
    table, path = whole.clip(upper=60).astype("int8").to_frame("age"), folder / "ages.dta"
    table.to_stata(path, value_labels={"age": {60: "60 or over"}}, write_index=False)
    return pd.read_stata(path)["age"]


def as_dates(whole, pattern):
    return (pd.Timestamp("2020-01-01") + pd.to_timedelta(40 * whole, "D")).dt.strftime(pattern)


# How whole numbers from 20 to 65 arrive, and what the message must say.
DISGUISES = {
    "stata": (from_stata, r"'60 or over'.*convert_categoricals=False"),
    "stata, label unused": (
        lambda k, folder: from_stata(k.clip(upper=59), folder),
        r"astype\(float",
    ),
    "unit": (lambda k, _: k.astype(str) + " years", r"'\d\d years'.*replace\(' years', ''\)"),
    "minus": (lambda k, _: (k - 60).astype(str).str.replace("-", "−"), r"'−\d+'.*replace\('−'"),
    "one cell": (lambda k, _: k.astype(str).mask(k.index == 7, "#REF!"), r"'#REF!'.*coerce"),
    "iso dates": (lambda k, _: as_dates(k, "%Y-%m-%d"), "dates as text.*pd.to_datetime"),
    "day first": (lambda k, _: as_dates(k, "%d.%m.%Y"), "dates as text.*pd.to_datetime"),
    "month names": (lambda k, _: as_dates(k, "%d%b%Y"), "dates as text.*pd.to_datetime"),
}


@every
@pytest.mark.parametrize("disguise", DISGUISES)
def test_numbers_in_disguise_are_refused_with_the_cure(name, disguise, tmp_path):
    estimator, (convert, message) = ESTIMATORS[name], DISGUISES[disguise]
    whole = (20 + 45 * DATA[estimator.uses].rank(pct=True)).astype(int)
    with pytest.raises(ValueError, match=f"'{estimator.uses}'.*{message}"):
        estimator(DATA.assign(**{estimator.uses: convert(whole, tmp_path)}))


@pytest.mark.parametrize(
    "levels",
    [
        ["<18", "18-64", "65+"],
        ["1st", "2nd", "3rd", "4th"],
        ["firm 1", "firm 2", "firm 3"],
        ["36 months", "60 months"],
        ["1990-1994", "1995-1999", "2000-2004"],
        ["March", "April", "May"],
        ["0-5 years", "6-10 years", "11-20 years"],
        ["1 12", "11 2", "none", "other"],
    ],
)
def test_labels_that_only_contain_digits_stay_categories(levels):
    fit = npl.smooth_backfitting({"x": DATA.x, "g": np.resize(levels, len(DATA))}, DATA.y)
    assert len(fit.coefficients) == len(levels) - 1


SPELLINGS = [("North", "north"), ("a b", "a\u00a0b "), ("Gen\u00e8ve", "Gene\u0300ve")]


@with_category
@pytest.mark.parametrize("pair", SPELLINGS)
def test_a_level_spelt_twice_is_refused_unless_it_is_declared(name, pair):
    data = DATA.assign(g=np.array(pair)[DATA.g])
    with pytest.raises(ValueError, match=r"'g'.*differ only in") as refusal:
        ESTIMATORS[name](data)
    assert all(ascii(label) in str(refusal.value) for label in pair)
    declared = data.assign(g=pd.Categorical(data.g, pair))
    assert_allclose(ESTIMATORS[name].values(declared), baseline(name), atol=1e-7)


@every
@pytest.mark.parametrize("pair", [*SPELLINGS, (7, "7")])
def test_a_cluster_spelt_twice_is_refused(name, pair):
    towns = pd.Series([*pair, *"cdefghij"] * 40, name="town", dtype=object)
    with pytest.raises(ValueError, match=r"'town'.*differ only in"):
        ESTIMATORS[name](DATA, groups=towns)


@with_category
@pytest.mark.parametrize("ordered", [True, False])
def test_polars_categories_give_the_levels_and_the_fit_of_pandas(name, ordered):
    # As text these would be refused as numbers, and an Enum's order is not the alphabet's.
    order = ["3", "2", "1"] if ordered else ["1", "2", "3"]
    labels = np.array(["2", "3", "1"])[np.where(DATA.w > 0.7, 2, DATA.g)]
    data = DATA.assign(g=pd.Categorical(labels, order, ordered=ordered))
    types = {"g": pl.Enum(order) if ordered else pl.Categorical}

    def to_polars(part):
        if part.ndim == 1:
            return pl.Series(part.name, part.tolist())
        return pl.DataFrame(part.to_dict("list"), schema_overrides=types if "g" in part else None)

    estimator = ESTIMATORS[name]
    ours, theirs = estimator(data, to_polars), estimator(data)
    assert len({getattr(fit, "inference", fit).sample.columns for fit in (ours, theirs)}) == 1
    points = estimator.points(DATA)
    assert_allclose(estimator.curve(ours)(points), estimator.curve(theirs)(points), atol=1e-9)


@every
def test_masked_values_are_missing(name):
    estimator = ESTIMATORS[name]

    def masked(part):
        values = np.ma.array(part.to_numpy(float))
        if not is_y(part):
            values[3] = np.ma.masked
        return values

    with pytest.raises(ValueError, match="1 missing"):
        estimator(DATA, masked)
    with pytest.raises(ValueError, match="1 missing"):
        estimator.curve(estimator(DATA))(np.ma.array(estimator.points(DATA), mask=[0, 1, 0]))


@every
@pytest.mark.parametrize("value", [pd.Timestamp("2020-01-01"), pd.Timedelta(days=1)])
def test_a_time_is_not_a_point_of_a_numeric_curve(name, value):
    with pytest.raises(ValueError, match="holds numbers, but was given"):
        ESTIMATORS[name].curve(ESTIMATORS[name](DATA))(value)


# The suite gives the models with a link a function of y, and not y itself.
@pytest.mark.parametrize("name", [name for name in WITH_CATEGORY if ESTIMATORS[name].power])
@pytest.mark.parametrize("convert", [lambda part: part, lambda part: part.to_numpy()])
def test_y_among_the_covariates_is_refused(name, convert):
    y = DATA.y.clip(DATA.y.quantile(0.4))  # which the suite's censoring then leaves as it is
    with pytest.raises(ValueError, match=r"(X|covariates) includes the response y"):
        ESTIMATORS[name](DATA.assign(y=y, g=y), convert)


def test_a_transformed_y_is_recognised_by_its_name_but_a_lag_is_allowed():
    with pytest.raises(ValueError, match="X includes the response y, as its column 'y'"):
        npl.smooth_backfitting(DATA[["x", "y"]], np.exp(DATA.y))
    lagged = npl.smooth_backfitting({"x": DATA.x, "y": DATA.y.shift()}, DATA.y, missing="drop")
    assert list(lagged.components) == ["x", "y"]


@pytest.mark.parametrize("name", [*INSTRUMENTED, "sample_selection"])
def test_an_instrument_with_another_role_is_blamed(name):
    with pytest.raises(ValueError, match="instruments includes the response y"):
        ESTIMATORS[name](DATA.assign(z=DATA.y))
    with pytest.raises(ValueError, match=r"'z' of instruments repeats '[xd]'"):
        ESTIMATORS[name](DATA.assign(z=1 - 2 * DATA[INSTRUMENTED.get(name, "d")]))


@pytest.mark.parametrize("codes", [(1, 2), ("no", "yes")])
@pytest.mark.parametrize(
    ("name", "argument"),
    [("sample_selection", "selected"), ("marginal_treatment_effect", "treated")],
)
def test_another_coding_of_the_indicator_is_blamed_and_not_the_missing_y(name, argument, codes):
    data = DATA.assign(d=np.array(codes)[DATA.d], y=DATA.y.where(DATA.d == 1))
    with pytest.raises(ValueError, match=f"{argument} must be.*column == {codes[1]!r}"):
        ESTIMATORS[name](data)


@every
def test_summaries_print_on_any_stream(name):
    assert str(ESTIMATORS[name](DATA).summary()).isascii()


def test_the_summary_of_an_unidentified_level_prints_on_any_stream():
    fit = npl.censored_regression(DATA.w, (DATA.w + DATA.y - 1).clip(0))
    assert "known up to a constant" in " ".join(fit.summary().notes)
    assert str(fit.summary()).isascii()
