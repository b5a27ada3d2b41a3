"""The scikit-learn wrapper."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nplearn as npl
from nplearn.additive.regressor import AdditiveRegressor
from nplearn.course import designs

FEW_ROWS = "its data have too few rows for so many smooth terms, which we refuse"
CONCURVITY = "one of its columns is a function of another, which we refuse"
REFUSALS = {
    "check_estimators_nan_inf": FEW_ROWS,
    "check_n_features_in_after_fitting": FEW_ROWS,
    "check_regressors_no_decision_function": FEW_ROWS,
    "check_sample_weight_equivalence_on_dense_data": FEW_ROWS,
    "check_sample_weights_not_overwritten": CONCURVITY,
    "check_sample_weights_shape": CONCURVITY,
}

# These checks predict at points beyond the data, and fit nearly collinear columns.
pytestmark = pytest.mark.filterwarnings("ignore::nplearn.NplearnWarning")


def test_it_passes_the_estimator_checks():
    results = check_estimator(
        AdditiveRegressor(), expected_failed_checks=REFUSALS, on_skip=None, on_fail=None
    )
    assert {
        r["check_name"]: str(r["exception"])[:150] for r in results if r["status"] == "failed"
    } == {}
    assert sum(r["status"] == "passed" for r in results) > 35


def test_it_works_in_a_pipeline_and_with_categories():
    sample = designs.additive("bounded", 400, d=3)
    pipeline = make_pipeline(StandardScaler(), AdditiveRegressor())
    scaled = cross_val_score(pipeline, sample.X, sample.y, cv=KFold(3))
    assert scaled == pytest.approx(
        cross_val_score(AdditiveRegressor(), sample.X, sample.y, cv=KFold(3))
    )
    assert scaled.min() > 0.5
    X = sample.X.assign(kind=["a", "b"] * 200)
    assert list(AdditiveRegressor().fit(X, sample.y).fit_.coefficients) == ["kind[b]"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_mixed_frame_is_fitted_as_smooth_backfitting_fits_it(library):
    rng = np.random.default_rng(0)
    x, days, noise = rng.uniform(size=(3, 300))
    X = pd.DataFrame(
        {
            "x": x,
            "kind": pd.Categorical(["b", "a", "c"] * 100),
            "flag": rng.random(300) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((40 * days).round(), "D"),
        }
    )
    y = np.sin(6 * x) + days + X.flag + noise
    expected = npl.smooth_backfitting(X, y).fitted
    if library == "polars":
        X = pl.DataFrame({name: X[name].tolist() for name in X}).cast({"kind": pl.Categorical})
    model = AdditiveRegressor().fit(X, y)
    assert list(model.feature_names_in_) == ["x", "kind", "flag", "day"]
    assert list(model.fit_.components) == ["x", "day"]
    assert_allclose(model.predict(X), expected, atol=1e-8)
    assert cross_val_score(AdditiveRegressor(), X, y, cv=KFold(3)).min() > 0.7
