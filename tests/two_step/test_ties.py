"""Whole-number instruments tie, and rounding errors in a fitted index must not untie them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nplearn as npl


def selection(data):
    fit = npl.sample_selection(
        data[["w", "u"]], data.y, selected=data.d, instruments=data.z, linear=["w", "u"]
    )
    return list(fit.coefficients.values())


def treatment(data):
    fit = npl.marginal_treatment_effect(
        data.d, data.y, instruments=data.z, covariates=data[["w", "u"]]
    )
    return fit.summary().to_frame()["estimate"]


@pytest.mark.parametrize("estimates", [selection, treatment])
def test_the_order_of_tied_rows_does_not_matter(estimates):
    rng = np.random.default_rng(0)
    z, (w, u, v, e) = rng.integers(12, size=900), rng.normal(size=(4, 900))
    d = (z - 5.5) / 3 + w / 2 + u / 4 > v
    data = pd.DataFrame({"z": z, "w": w, "u": u, "d": d, "y": w - u + d + v / 2 + e})
    assert_allclose(estimates(data.iloc[::-1]), estimates(data), atol=1e-8)
