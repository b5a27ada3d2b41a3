"""The MTE by local instrumental variables: the slope of the regression on the propensity."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.columns import linear_terms
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.tuning.choice import STRAIGHT
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.joint import other_covariates
from nplearn.two_step.margins import Margins
from nplearn.two_step.propensity import PROPENSITY, Participation, Propensity
from nplearn.two_step.propensity_range import jumps
from nplearn.two_step.series_regression import SeriesRegression, covariate_span, series_regression
from nplearn.two_step.stages import Stages, automatic_bandwidth, narrowed, unchanged


@dataclass(frozen=True, eq=False)
class Removed:
    """y less what is not a function of the propensity alone, and the fits that removed it."""

    y: Array
    gains: Array  # δ, the coefficients of the other covariates times the propensity
    constant: float = 0.0  # an effect common to all
    span: Span | None = None  # what was held fixed to find that effect
    series: SeriesRegression | None = None  # with automatic bandwidths
    additive: AdditiveFit | None = None  # with numeric ones


@dataclass(frozen=True, eq=False)
class LocalIV(Margins):
    """E[Y | W, P = p] = m₀(W) + p W'δ + K(p), whose slope in p is the MTE."""

    outcome: LocalFit  # K
    removed: Removed

    @property
    def gains(self) -> dict[str, float]:
        labels = linear_terms(self.others.columns, self.others.X[:1])[0]
        return dict(zip(labels, self.removed.gains, strict=True))

    def gain(self, name: str) -> float:
        return self.gains[name]

    def surface(self, points: Array) -> Array:
        points = self.outcome.curve.domain.clip(points)
        if self.outcome.smoother.plan.safeguards:
            return self.removed.constant + self.outcome.curve_slope(points, 0)
        return self.outcome.curve.slopes(points)[:, 0]

    def effect_of(self, names: list[str], X: Array) -> Array:
        return Terms(self.others).centred_design(names, X) @ self.removed.gains


def _textbook_outcome(
    sample: Sample, p: Array, joint: str | None, linear: tuple[str, ...], stages: Stages
) -> Removed:
    """The other covariates' terms, and δ, from one additive regression."""
    others = other_covariates(sample, joint)
    if not others.columns:
        return Removed(sample.y, np.empty(0))
    labels, Z = linear_terms(others.columns, others.X)
    products = (Z - sample.mean(Z)) * p[:, None]
    names = [f"{label} times {PROPENSITY}" for label in labels]
    covariates = sample.select(sample.roles["covariates"])
    columns = covariates.adding(np.column_stack([p, products]), PROPENSITY, *names)
    smooth = joint and not sample.columns[sample.names.index(joint)].levels
    terms = terms_of(columns, (*linear, *names), [(PROPENSITY, joint)] if smooth else [])
    fit = stages.additive("covariates", terms)
    gains = np.array([fit.coefficients[name].value for name in names])
    y = sample.y - fit.solution.effect(others.names, others.X) - products @ gains
    return Removed(y, gains, additive=fit)


def _automatic_outcome(
    sample: Sample,
    propensity: Propensity,
    joint: str | None,
    linear: tuple[str, ...],
    straight: bool,
    stages: Stages,
) -> Removed:
    """The same from the series regression, after taking out a constant effect.

    That is the instrumental variables estimate, which is right even if the propensity has the
    wrong shape. Only the departures from it then rest on that shape.
    """
    D, p, index = sample.X[:, 0], propensity.left_out, propensity.first.covariate_index
    held, others = propensity.first.covariates, other_covariates(sample, joint)
    span = held.extended(propensity.unmoved)
    constant = span.iv_slope(D, sample.y, p)
    rest = sample.explaining(sample.y - constant * D, sample.response)
    if not sample.roles["covariates"]:
        return Removed(rest.y, np.empty(0), constant, span)
    held = covariate_span(sample, linear, index, free=joint) if joint else held
    series = series_regression(
        "second",
        rest,
        held,
        p,
        propensity.unmoved,
        stages,
        partners=sample.select(sample.positions(joint)) if joint else None,
        multipliers=Terms(others).centred_design(others.names, others.X),
        tuning=propensity.values,
        straight=straight,
    )
    return Removed(series.response, series.slopes, constant, span, series)


def _with_first(h: Bandwidth, first: float) -> Bandwidth:
    return np.r_[first / h[0], np.ones(len(h) - 1)] * h


def _bandwidth_for_the_slope(arguments: Sample, p: Array, degree: int) -> Bandwidth:
    """One that suits the derivative of the regression on the propensity.

    It is chosen on p, the plain fitted propensity. Among one judge's cases a left-out propensity
    is lower for the treated, and the criterion would take that for signal.
    """
    plain = replace(arguments, X=np.column_stack([p, arguments.X[:, 1:]]))
    h = automatic_bandwidth(plain, degree, plain=True)
    # The criterion judges the level, which can hide the bias of the slope. And a slope
    # needs a window that reaches from one propensity to the next.
    widest = 0.3 * np.ptp(p) * (len(p) / 1000) ** (-1 / 7)
    return _with_first(h, max(min(h[0], widest), 0.5 * np.diff(np.sort(p)).max()))


def _bandwidth_for_a_line(arguments: Sample) -> Bandwidth:
    """One so wide in the propensity that the local lines are one line."""
    return _with_first(automatic_bandwidth(arguments, 1, plain=True), STRAIGHT)


def local_iv(
    participation: Participation, joint: str | None, degree: int, sample: Sample, stages: Stages
) -> LocalIV:
    """Fit the propensity, take the covariates out of y, and regress the rest on the propensity."""
    propensity, linear = participation.generate(sample, stages), participation.linear
    p, automatic = propensity.left_out, stages.is_automatic("second")
    # After a leap only the mean of the MTE across it is identified, so we fit no shape.
    straight = automatic and stages.choose("leap", lambda: jumps(sample, propensity) is not None)
    if automatic:
        removed = _automatic_outcome(sample, propensity, joint, linear, straight, stages)
    else:
        removed = _textbook_outcome(sample, p, joint, linear, stages)
    columns = sample.adding(p, PROPENSITY).explaining(removed.y, sample.response)
    arguments = columns.select(columns.positions([PROPENSITY, joint] if joint else PROPENSITY))

    def bandwidth() -> Any:
        if not isinstance(given := stages.given["second"], str):
            return given
        if straight:
            return _bandwidth_for_a_line(arguments)
        return _bandwidth_for_the_slope(arguments, propensity.values, degree)

    # A line has no bias to correct. A slope's variance grows as 1/h³, so its correction is mild.
    corrected = unchanged if straight else partial(narrowed, 2)
    h, degree = stages.choose("slope bandwidth", bandwidth), 1 if straight else degree
    outcome = stages.local("second", arguments, h, degree, corrected=corrected)
    return LocalIV(sample, propensity, outcome.bandwidth, joint, outcome, removed)
