"""A formula gives the fit that the same columns would, and remembers its transforms."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import nplearn as npl
from tests.cases import FOLDER

DATA = pd.read_csv(FOLDER / "mgcv.csv")[:500]
DATA = DATA.assign(region=DATA.index % 4, firm=DATA.index % 25, **{"floor area": DATA.exposure})


def test_it_is_smooth_backfitting_on_the_same_columns():
    formula = "y ~ s(x, by=sex) + sex + s(w, np.log(`floor area`)) + C(region) + count | firm"
    fit = npl.gam(formula, DATA, groups="firm", weights="exposure")
    X = DATA[["x", "sex", "w", "count"]].assign(
        area=np.log(DATA.exposure), region=DATA.region.astype("category")
    )
    options = {"absorb": DATA.firm, "groups": DATA.firm, "weights": DATA.exposure}
    pairs = [("x", "sex"), ("w", "area")]
    same = npl.smooth_backfitting(X, DATA.y, pairs=pairs, linear="count", **options)
    assert list(fit.components) == [("x", "sex"), ("w", "np.log(floor area)")]
    assert list(fit.coefficients) == ["region[1]", "region[2]", "region[3]", "count"]
    assert_allclose(fit.fitted, same.fitted)
    assert_allclose(fit.coefficients["count"].interval(), same.coefficients["count"].interval())
    assert_allclose(fit.predict(DATA[:7]), fit.fitted[:7])


@pytest.mark.parametrize(
    "terms",
    [
        "x * sex + w",
        "x + I(x**2) + C(region, Treatment(2))",
        "center(x) * C(region) + np.log(exposure)",
        "bs(x, df=4) + sex:C(region) + sex + C(region)",
    ],
)
def test_linear_formulas_are_least_squares_on_new_data_too(terms):
    fit, peer = npl.gam(f"y ~ {terms}", DATA), smf.ols(f"y ~ {terms}", DATA).fit()
    new = DATA[(DATA.x > 0.6) & (DATA.region == 1)][::-1]
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(new), peer.predict(new))
    assert_allclose(sorted(fit.coefficients.values()), sorted(peer.params[1:]), atol=1e-9)


def test_transforms_keep_their_constants_and_see_the_callers_functions():
    def shifted(values):
        return values + shift

    shift = 3
    fit = npl.gam("y ~ s(scale(x)) + s(shifted(w)) + poly(exposure, 2)", DATA)
    for one in DATA[7:8], DATA.iloc[7], pl.DataFrame(DATA[7:8].to_dict("list")):
        assert_allclose(fit.predict(one), fit.fitted[7:8])


def test_a_variable_in_several_columns_has_one_marginal_effect():
    fit = npl.gam("y ~ x + I(x**2) + x:sex + sex + np.log(exposure)", DATA)
    b, table = fit.coefficients, fit.marginal_effects()["estimate"]
    assert set(table.index) == {"x", "sex[M]", "np.log(exposure)"}
    male = (DATA.sex == "M").mean()
    slope = b["x"] + 2 * b["I(x ** 2)"] * DATA.x.mean() + b["x:sex[T.M]"] * male
    assert_allclose(table["x"], slope, rtol=1e-5)
    assert_allclose(table["sex[M]"], b["sex[M]"] + b["x:sex[T.M]"] * DATA.x.mean())
    assert_allclose(table["np.log(exposure)"], b["np.log(exposure)"])


def test_an_offset_is_read_from_the_new_data():
    fit = npl.gam("count ~ s(x) + offset(np.log(exposure))", DATA, family="poisson")
    assert_allclose(fit.predict(DATA.assign(exposure=2 * DATA.exposure)), 2 * fit.fitted)


def test_only_the_formulas_columns_can_lose_a_row_and_labels_may_repeat():
    data = DATA.assign(unused=np.nan).set_axis(DATA.index // 2)
    data.iloc[[3, 8], data.columns.get_loc("w")] = np.nan
    with pytest.raises(ValueError, match="'w' has 2 missing"):
        npl.gam("y ~ s(x) + center(w)", data)
    fit = npl.gam("y ~ s(x) + center(w) + I(w > 0.5)", data, missing="drop")
    assert fit.summary().facts["rows dropped"] == 2
    assert fit.observations().index.equals(data.dropna(subset="w").index)
    assert np.isfinite(fit.marginal_effects().to_numpy()).all()


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ s(age)", "no column 'age'"),
        ("y ~ s(x) + DATA", "no column 'DATA'"),
        ("y ~ s(x", "cannot be read"),
        ("s(x) + w", "one response"),
        ("y + count ~ s(x)", "one response"),
        ("y ~ 1", "no covariate"),
        ("y ~ s(x) - 1", "intercept"),
        ("y ~ s(x, k=5)", "is not one of"),
        ("y ~ s(x) + x", "'x' is in two terms"),
        ("y ~ s(x) + s(x, by=sex)", "'x' is in two terms"),
        ("y ~ s(x):sex", "cannot be a product"),
        ("y ~ s(sex)", "needs a continuous column"),
        ("y ~ s(x, by=region)", r"by=C\(region\)"),
        ("y ~ s(np.log(count))", r"'np.log\(count\)' has \d+ infinite"),
        ("y ~ s(x) + C(region, Sum)", "only treatment contrasts"),
        ("y ~ s(x) + C(region, Treatment(9))", "9"),
    ],
)
def test_a_formula_that_cannot_be_fitted_names_its_fault(formula, cause):
    with pytest.raises(ValueError, match=cause):
        npl.gam(formula, DATA)


def test_a_column_may_be_named_like_a_python_keyword():
    data = DATA.rename(columns={"y": "return", "x": "yield", "sex": "class", "firm": "lambda"})
    fit = npl.gam("`return` ~ s(`yield`, by=class) + w | lambda", data)
    assert_allclose(fit.predict(data), npl.gam("y ~ s(x, by=sex) + w | firm", DATA).fitted)
    assert list(fit.components) == [("yield", "class")]


def test_the_average_slope_of_a_curve_leaves_out_a_pile_at_its_end():
    x = DATA.x.where(DATA.w > 0.3, 0)
    fit = npl.gam("y ~ s(x)", DATA.assign(x=x), weights="exposure")
    slopes = fit.components["x"].derivative(x[x > 0])
    expected = np.average(slopes, weights=DATA.exposure[x > 0])
    assert_allclose(fit.marginal_effects()["estimate"], expected, atol=1e-3)
