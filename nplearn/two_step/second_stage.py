"""The regression of y on x and the control, with the covariates held fixed.

At a numeric bandwidth these are the textbook fits. Automatic ones start from the series pilot.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.core.arrays import Array
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.core.splines import spline_basis
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.result import contributions
from nplearn.two_step.series_pilot import covariate_span, generous_size, products, series_pilot
from nplearn.two_step.stages import Stages, layout
from nplearn.two_step.triangular import CONTROL, GIVEN, RESIDUAL, Control, Triangle

NOISY = 1.5  # a variance up to this many times the median one costs a row no weight
IGNORED = 1e-6  # the weight of a row that must not count, but whose levels must still exist


def held_covariates(triangle: Triangle, sample: Sample, control: Control) -> tuple[Sample, Span]:
    """The rows whose control is known, and their covariates as a span."""
    if not (triangle.masses or triangle.joint):
        return sample, control.first.covariates
    rows = triangle.off_the_masses(sample)
    used = sample.take(rows) if triangle.masses else sample
    index = control.first.covariate_index[rows]
    return used, covariate_span(used, triangle.linear, index, triangle.joint)


def _explain_the_rest(
    triangle: Triangle, columns: Sample, rest: Array, sample: Sample, stages: Stages, degree: Any
) -> AdditiveFit:
    """The additive fit, on ``columns``, of what the structural part leaves of y."""
    counted = np.where(triangle.off_the_masses(sample), 1, IGNORED)
    columns = columns.explaining(rest, sample.response).reweighted(counted)
    return stages.additive("covariates", layout(columns, triangle.linear), degree)


def additive_in_the_control(
    triangle: Triangle, sample: Sample, control: Control, degree: Any, stages: Stages
) -> tuple[AdditiveFit, AdditiveFit]:
    """Two fits: one whose first component is μ, and one with λ and the other covariates."""
    pair = (sample.names[0], triangle.joint) if triangle.joint else ()
    if not stages.is_automatic("second"):
        fit = stages.additive("second", triangle.second_model(sample, control.values, pair), degree)
        return fit, fit
    used, held = held_covariates(triangle, sample, control)
    rows, arguments = triangle.off_the_masses(sample), triangle.arguments(sample)
    held = held.extended(spline_basis(control.scaled[rows], generous_size(len(used))))
    x, *joint = used.X[:, arguments].T
    pilot = series_pilot("second", used, held, x, control.unmoved[rows], stages, joint)
    own = used.select(arguments).explaining(pilot.response, sample.response)
    structural = stages.additive("second", layout(own, (), [pair] if pair else []), degree)
    rest = sample.y - structural.components[sample.names[0]].evaluate(sample.X[:, arguments])
    columns = sample.select(triangle.other_covariates(sample)).adding(control.scaled, CONTROL)
    # The user's bandwidths, if they came from an automatic fit, cover these columns too.
    stages = stages.at("covariates", stages.given["second"])
    return structural, _explain_the_rest(triangle, columns, rest, sample, stages, degree)


def tilt(triangle: Triangle, sample: Sample, control: Control, errors: Array) -> float:
    """What a fit's slope in x lacks, judged as two-stage least squares would judge it.

    ``errors`` are y less the fitted effect of x, and should be uncorrelated with the
    instruments. Imposing that stops a modest instrument from magnifying a little smoothing
    bias, or a small flaw in the estimated ranks. A residual need not be independent of the
    instruments, so with that control it holds only at a given residual. With a point mass we do
    without it, as the fit would have to say what happens at the mass.
    """
    if triangle.masses:
        return 0.0
    held = control.first.covariates
    if triangle.control in (RESIDUAL, GIVEN):
        held = held.extended(spline_basis(control.values, generous_size(len(sample))))
    return held.iv_slope(sample.X[:, 0], errors, control.first.instrument_index)


def kernel_tilt(
    triangle: Triangle, sample: Sample, control: Control, pilot: LocalFit, stages: Stages
) -> float:
    """The same for a kernel regression, in which x's effect is that of the instruments' move."""
    if triangle.masses or not stages.is_automatic("second"):
        return 0.0
    unmoved = np.column_stack([control.unmoved.clip(*sample.limits[0]), pilot.sample.X[:, 1:]])
    return tilt(triangle, sample, control, sample.y - (pilot.fitted - pilot.near(unmoved)))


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


def kernel_regression(columns: Sample, degree: int, narrow: float, stages: Stages) -> LocalFit:
    """The regression to be averaged over the control. ``narrow`` undersmooths it."""
    if stages.is_automatic("second"):
        columns = columns.reweighted(stages.choose("precision", lambda: _precision(columns)))
    return stages.local("second", columns, degree, narrow, precision=True)


def kernel_sample(
    triangle: Triangle, sample: Sample, control: Control, separable: bool, stages: Stages
) -> tuple[Sample, AdditiveFit | None]:
    """(x, any joint covariate, V) with the other covariates taken out of y, and their fit."""
    arguments, others = triangle.arguments(sample), sample.select(triangle.other_covariates(sample))
    if not stages.is_automatic("second"):
        y, fit = sample.y, None
        if others.columns:
            partner = triangle.joint if separable else CONTROL
            pair = (sample.names[0], partner) if partner else ()
            fit = stages.additive("covariates", triangle.second_model(sample, control.values, pair))
            y = y - contributions(fit, others.names, others.X)
        columns = sample.select(arguments).adding(control.values, CONTROL)
        return columns.explaining(y, sample.response), fit

    used, held = held_covariates(triangle, sample, control)
    rows = triangle.off_the_masses(sample)
    columns = used.select(arguments).adding(control.scaled[rows], CONTROL)
    if not sample.roles["covariates"]:
        return columns, None
    x, *partners = columns.X.T
    pilot = series_pilot("second", used, held, x, control.unmoved[rows], stages, partners)
    if not others.columns:
        return replace(columns, y=pilot.response), None
    rest = np.zeros(len(sample))
    rest[rows] = used.y - pilot.effect
    fit = _explain_the_rest(triangle, others, rest, sample, stages, "auto")
    # The structural function averages the covariates over every row, those at a mass too.
    shift = sample.mean(contributions(fit, others.names, others.X))
    return replace(columns, y=pilot.response + shift), fit
