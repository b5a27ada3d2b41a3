"""The regression of y on x and the control, with the covariates held fixed.

At a numeric bandwidth these are the textbook fits. Automatic ones start from the series regression.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.core.arrays import Array, Function
from nplearn.core.least_squares import Span
from nplearn.core.options import Degree
from nplearn.core.sample import Sample
from nplearn.core.splines import spline_basis
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.joint import other_covariates
from nplearn.two_step.series_regression import (
    SeriesRegression,
    covariate_span,
    generous_size,
    products,
    series_regression,
)
from nplearn.two_step.stages import Stages
from nplearn.two_step.triangular import CONTROL, GIVEN, RESIDUAL, Control, Triangle

NOISY = 1.5  # a variance up to this many times the median one costs a row no weight
IGNORED = 1e-6  # the weight of a row that must not count, but whose levels must still exist


@dataclass(frozen=True, eq=False)
class SecondStage:
    """The fits of a second stage. At a numeric bandwidth an additive one is both of its fits."""

    smooth: Any  # an additive fit whose first component is μ, or a kernel regression on (x, V)
    additive: AdditiveFit | None  # holds the terms of the other covariates
    series: SeriesRegression | None  # what took the covariates out of y
    scale: Function  # from the control to the column that stands for it


def held_covariates(triangle: Triangle, sample: Sample, control: Control) -> tuple[Sample, Span]:
    """The rows whose control is known, and their covariates as a span."""
    if not (triangle.masses or triangle.joint):
        return sample, control.first.covariates
    rows = triangle.off_the_masses(sample)
    used = sample.take(rows) if triangle.masses else sample
    index = control.first.covariate_index[rows]
    return used, covariate_span(used, triangle.linear, index, triangle.joint)


def _explain_the_rest(
    triangle: Triangle,
    columns: Sample,
    rest: Array,
    sample: Sample,
    stages: Stages,
    bandwidth: Any = "auto",
    degree: Degree = "auto",
) -> AdditiveFit:
    """The additive fit, on ``columns``, of what the structural part leaves of y."""
    counted = np.where(triangle.off_the_masses(sample), 1, IGNORED)
    columns = columns.explaining(rest, sample.response).reweighted(counted)
    return stages.additive("covariates", terms_of(columns, triangle.linear), bandwidth, degree)


def additive_in_the_control(
    triangle: Triangle, sample: Sample, control: Control, degree: Degree, stages: Stages
) -> SecondStage:
    """Smooth backfitting of y on x, the covariates and the control."""
    pair, h = (sample.names[0], triangle.joint) if triangle.joint else (), stages.given["second"]
    if not stages.is_automatic("second"):
        fit = stages.additive(
            "second", triangle.second_terms(sample, control.values, pair), h, degree
        )
        return SecondStage(fit, fit, None, np.asarray)
    # Least squares holds the covariates and the control fixed, and μ smooths what it leaves.
    used, held = held_covariates(triangle, sample, control)
    rows, arguments = triangle.off_the_masses(sample), triangle.arguments(sample)
    held = held.extended(spline_basis(control.scaled[rows], generous_size(len(used))))
    x, joint = used.X[:, 0], used.select(arguments[1:])
    series = series_regression("second", used, held, x, control.unmoved[rows], stages, joint)
    own = replace(used.select(arguments), y=series.response, effects=None)
    structural = stages.additive("second", terms_of(own, (), [pair] if pair else []), h, degree)
    # λ and the covariates' terms are then fitted to y less μ.
    rest = sample.y - structural.components[sample.names[0]].evaluate(sample.X[:, arguments])
    columns = other_covariates(sample, triangle.joint).adding(control.scaled, CONTROL)
    additive = _explain_the_rest(triangle, columns, rest, sample, stages, h, degree)
    return SecondStage(structural, additive, series, control.scale)


def tilt_span(triangle: Triangle, sample: Sample, control: Control) -> Span | None:
    """What is held fixed when the instruments judge a fit's slope, or None if they cannot.

    A residual need not be independent of the instruments, so that control is held fixed too.
    With a point mass we do without, as the fit would have to say what happens at the mass.
    """
    if triangle.masses:
        return None
    held = control.first.covariates
    if triangle.control in (RESIDUAL, GIVEN):
        held = held.extended(spline_basis(control.values, generous_size(len(sample))))
    return held


def tilt(triangle: Triangle, sample: Sample, control: Control, errors: Array) -> float:
    """What a fit's slope in x lacks, judged as two-stage least squares would judge it.

    ``errors`` are y less the fitted effect of x, and should be uncorrelated with the
    instruments. Imposing that stops a modest instrument from magnifying a little smoothing
    bias, or a small flaw in the estimated ranks.
    """
    span = tilt_span(triangle, sample, control)
    return span.iv_slope(sample.X[:, 0], errors, control.first.instrument_index) if span else 0.0


def less_the_move(sample: Sample, control: Control, pilot: LocalFit) -> tuple[Array, Array]:
    """The pilot's arguments at average instruments, and y less the effect of moving from there."""
    unmoved = np.column_stack([control.unmoved.clip(*sample.limits[0]), pilot.sample.X[:, 1:]])
    return unmoved, sample.y - (pilot.fitted - pilot.near(unmoved))


def kernel_tilt(
    triangle: Triangle, sample: Sample, control: Control, pilot: LocalFit, stages: Stages
) -> float:
    """The same for a kernel regression, in which x's effect is that of the instruments' move."""
    if triangle.masses or not stages.is_automatic("second"):
        return 0.0
    return tilt(triangle, sample, control, less_the_move(sample, control, pilot)[1])


def _precision(columns: Sample) -> Array:
    """Weights that are one, except where y is far noisier than at the typical row.

    An average over the control needs the regression away from the bulk of the data. If the
    spread of y grows in the corners, a few rows there decide an unweighted criterion, and the
    bandwidth then suits nothing else. The variance has few parameters, so that a row's own
    error hardly affects its weight.
    """
    bases = [spline_basis(values, 6) for values in columns.X.T]
    crossed = [products(*pair) for pair in combinations(bases, 2)]
    residuals = Span.of(columns.weights, *bases, *crossed).residuals(columns.y)
    logs = np.log(residuals**2 + 0.05 * np.median(residuals**2) + 1e-300)
    x, v = bases[0][:, :2], bases[-1][:, :2]
    smooth = logs - Span.of(columns.weights, x, v, products(x, v)).residuals(logs)
    # Full inverse variances would change so fast across a window as to add bias of their own.
    return np.exp(0.8 * np.clip(np.median(smooth) + np.log(NOISY) - smooth, np.log(1e-3), 0))


def _without_the_covariates(
    triangle: Triangle, sample: Sample, control: Control, separable: bool, stages: Stages
) -> tuple[Sample, AdditiveFit | None, SeriesRegression | None]:
    """(x, any joint covariate, V) with the other covariates taken out of y, and their fits."""
    arguments, others = triangle.arguments(sample), other_covariates(sample, triangle.joint)
    if not stages.is_automatic("second"):
        y, fit = sample.y, None
        if others.columns:
            partner = triangle.joint if separable else CONTROL
            pair = (sample.names[0], partner) if partner else ()
            fit = stages.additive("covariates", triangle.second_terms(sample, control.values, pair))
            y = y - fit.solution.effect(others.names, others.X)
        columns = sample.select(arguments).adding(control.values, CONTROL)
        return columns.explaining(y, sample.response), fit, None

    used, held = held_covariates(triangle, sample, control)
    rows = triangle.off_the_masses(sample)
    columns = used.select(arguments).adding(control.scaled[rows], CONTROL)
    if not sample.roles["covariates"]:
        return columns, None, None
    x, partners = columns.X[:, 0], columns.without([0])
    series = series_regression("second", used, held, x, control.unmoved[rows], stages, partners)
    if not others.columns:
        return replace(columns, y=series.response), None, series
    rest = np.zeros(len(sample))
    rest[rows] = used.y - series.effect
    fit = _explain_the_rest(triangle, others, rest, sample, stages)
    # The structural function averages the covariates over every row, those at a mass too.
    shift = sample.mean(fit.solution.effect(others.names, others.X))
    return replace(columns, y=series.response + shift), fit, series


def kernel_in_the_control(
    triangle: Triangle,
    sample: Sample,
    control: Control,
    separable: bool,
    degree: int,
    stages: Stages,
) -> SecondStage:
    """One kernel regression of y on x and the control, to be averaged over the control."""
    columns, additive, series = _without_the_covariates(
        triangle, sample, control, separable, stages
    )
    if automatic := stages.is_automatic("second"):
        columns = columns.reweighted(stages.choose("precision", lambda: _precision(columns)))
    # Averaging over V removes variance but not bias, so the pilot is undersmoothed.
    narrow = 0.9 if separable else 0.85
    pilot = stages.local("second", columns, stages.given["second"], degree, narrow, precision=True)
    return SecondStage(pilot, additive, series, control.scale if automatic else np.asarray)
