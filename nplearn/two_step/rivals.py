"""Least squares and two-stage least squares, with which every reader will compare a fit."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array
from nplearn.core.columns import linear_terms
from nplearn.core.estimate import Estimate, estimates_table
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread


def linear_rivals(sample: Sample, endogenous: list[int]) -> pd.DataFrame:
    """The slopes of y on these columns, with every covariate and instrument entering linearly."""
    from linearmodels.iv import IV2SLS

    def span_of(role: str, beyond: Span) -> Array:
        part = sample.select(sample.roles[role])
        return beyond.beyond(linear_terms(part.columns, part.X)[1]) * np.sqrt(len(sample))

    # Only the span of the covariates and of the instruments matters. Standardising everything
    # keeps the units, or an origin such as a year's, from upsetting the arithmetic.
    constant = Span.of(sample.weights, effects=sample.effects)
    W = span_of("covariates", constant)
    Z = span_of("instruments", constant.extended(W))
    W = np.column_stack([np.ones(len(sample)), W])
    X, y = constant.residuals(sample.X[:, endogenous]), constant.residuals(sample.y)
    x_units, y_unit = X.std(axis=0), y.std() or 1.0
    X, y, weights = X / x_units, y / y_unit, np.array(sample.weights)
    covariance: dict[str, Any] = {"cov_type": "robust"}
    if sample.groups is not None:
        covariance = {"cov_type": "clustered", "clusters": sample.groups}

    models = {"least squares": IV2SLS(y, np.hstack([W, X]), None, None, weights=weights)}
    if Z.shape[1] >= X.shape[1]:
        models["2SLS"] = IV2SLS(y, W, X, Z, weights=weights)
    # Taking out fixed effects used degrees of freedom, of which linearmodels knows nothing.
    left = len(sample) - W.shape[1] - X.shape[1]
    inflation, rows = np.sqrt(left / max(left - sample.absorbed_across_units, 1)), {}
    for name, model in models.items():
        fit = model.fit(debiased=True, **covariance)
        slopes, std_errors = (np.array(v)[-len(endogenous) :] for v in (fit.params, fit.std_errors))
        for j, slope, error, unit in zip(
            endogenous, slopes, std_errors, y_unit / x_units, strict=True
        ):
            label = name if len(endogenous) == 1 else f"{name}, {sample.names[j]}"
            spread = Spread(np.array([slope * unit]), np.array([[error * inflation * unit]]), left)
            rows[label] = Estimate(float(slope * unit), label, partial(replace, spread))
    return estimates_table(rows)
