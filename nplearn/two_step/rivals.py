"""Least squares and two-stage least squares, with which every reader will compare a fit."""

from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array
from nplearn.core.columns import linear_terms
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample


def linear_rivals(sample: Sample, endogenous: list[int]) -> pd.DataFrame:
    """The slopes of y on these columns, with every covariate and instrument entering linearly."""
    from linearmodels.iv import IV2SLS

    def span_of(role: str, beyond: Span) -> Array:
        part = sample.select(sample.roles[role])
        return beyond.beyond(linear_terms(part.columns, part.X)[1]) * np.sqrt(len(sample))

    # Only the span of the covariates and of the instruments matters. Standardising everything
    # keeps the units, or an origin such as a year's, from upsetting the arithmetic.
    constant = Span.of(sample.weights)
    W = span_of("covariates", constant)
    Z = span_of("instruments", constant.extended(W))
    W = np.column_stack([np.ones(len(sample)), W])
    X, y = constant.residuals(sample.X[:, endogenous]), constant.residuals(sample.y)
    x_units, y_unit = X.std(axis=0), y.std() or 1.0
    X, y, weights = X / x_units, y / y_unit, np.array(sample.weights)
    errors: dict[str, Any] = {"cov_type": "robust"}
    if sample.groups is not None:
        errors = {"cov_type": "clustered", "clusters": sample.groups}

    models = {"least squares": IV2SLS(y, np.hstack([W, X]), None, None, weights=weights)}
    if Z.shape[1] >= X.shape[1]:
        models["2SLS"] = IV2SLS(y, W, X, Z, weights=weights)
    rows = {}
    for name, model in models.items():
        fit = model.fit(debiased=True, **errors)
        table = np.column_stack([fit.params, fit.std_errors, fit.conf_int()])[-len(endogenous) :]
        for j, row, unit in zip(endogenous, table, x_units, strict=True):
            rows[name if len(endogenous) == 1 else f"{name}, {sample.names[j]}"] = (
                row * y_unit / unit
            )
    return pd.DataFrame(rows, ["estimate", "std_error", "lower", "upper"]).T
