"""A first stage, split into what the covariates and what the instruments contribute."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.influence import AdditiveInfluence
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.columns import linear_terms
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.options import FirstStageKind
from nplearn.core.sample import Sample
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.series_regression import (
    additive_columns,
    covariate_span,
    has_covariates,
    products,
)
from nplearn.two_step.stages import Regression, Stages
from nplearn.two_step.units import RowErrors

MOST_LEVERAGE = 0.8  # a row that nearly fits itself cannot be left out of its own fit


@dataclass(frozen=True, eq=False)
class FirstStage:
    """The regression, the covariate that it generates, and the two parts of its fit.

    For a probit the parts are on the scale of its index.
    """

    fit: Regression | None  # None if the user gave the generated covariate
    generated: Array
    covariate_index: Array
    instrument_index: Array
    covariates: Span  # what a second stage holds fixed
    # If a last regression rescaled the instruments' part: what it held fixed, and its slope.
    held: Span | None = None
    factor: float = 1.0

    def influence(self, per_row: RowErrors) -> Influence:
        """The error of each fitted value: L u, for the first stage's smoother L and errors u."""
        if self.fit is None:
            return per_row.zero(per_row.size)
        fitted = fitted_influence(self.fit, per_row)
        if self.held is None:
            return fitted
        # The last regression corrects the fit along its own columns, and leaves the rest.
        span = self.held.extended(self.instrument_index)
        sample, residuals = self.fit.sample, self.generated
        u = per_row.of_first_stage(sample, residuals, errors_behind(sample, residuals, span))
        return u - span.residuals(u - self.factor * fitted)


def fitted_influence(fit: Regression, per_row: RowErrors) -> Influence:
    """The error of a regression's fitted values."""
    noise = fit.solution.noise if isinstance(fit, AdditiveFit) else fit.noise
    u = per_row.of_first_stage(fit.sample, fit.residuals, noise.errors)
    if isinstance(fit, AdditiveFit):
        return AdditiveInfluence(fit.solution, u).fitted()
    return fit.influence(fit.influence_of_sums(u))


def influence_of_sums(second: LocalFit, per_row: RowErrors, delta: Influence | None) -> Influence:
    """That of a regression on one generated covariate, whose error δ acts as -m' δ in y."""
    errors = second.noise.errors * per_row
    return second.influence_of_sums(
        errors - second.slopes_at_the_rows(0) * delta if delta else errors
    )


def first_terms(sample: Sample, values: Array, name: str, linear: tuple[str, ...]) -> Terms:
    """The additive regression of some values on the instruments and the covariates."""
    exogenous = sample.select(sample.roles["instruments"] + sample.roles["covariates"])
    return terms_of(exogenous.explaining(values, name), linear)


def covariate_part(sample: Sample, fit: Regression | None, fitted: Array) -> Array:
    """The covariates' terms in an additive fit, or in a series that imitates any other.

    With two or three covariates the series also has their products in pairs, since a kernel
    regression lets them interact.
    """
    covariates = sample.select(sample.roles["covariates"])
    if not has_covariates(sample):
        return np.zeros(len(sample))
    if isinstance(fit, AdditiveFit):
        return fit.solution.effect(covariates.names, covariates.X) + fit.solution.fixed_effects
    blocks = list(additive_columns(sample, "covariates", ()).values())
    if len(blocks) <= 3:
        blocks += [products(*pair)[:, :6] for pair in combinations(blocks, 2)]
    W = Span.of(sample.weights, *blocks).Q
    instruments = Span.of(sample.weights, *additive_columns(sample, "instruments", ()).values())
    return W @ instruments.coefficients(W, fitted)


def from_given(sample: Sample, control: Array, linear: tuple[str, ...]) -> FirstStage:
    """The stage behind a control that the user gave: a series regression of x stands for it."""
    x = sample.X[:, 0]
    index = covariate_part(sample, None, x)
    instruments = Span.of(sample.weights, *additive_columns(sample, "instruments", linear).values())
    part = x - index - instruments.residuals(x - index)
    return FirstStage(None, control, index, part, covariate_span(sample, linear, index))


def _instrument_leverage(sample: Sample, fit: Regression) -> Array:
    """The weight of each row in the instruments' part of its own fitted value."""
    if not isinstance(fit, AdditiveFit):
        return fit.leverage - sample.weights / len(sample)
    terms, count = fit.solution.terms, len(sample.roles["instruments"])
    leverage = np.zeros(len(sample))
    for component in fit.solution.components:
        if component.term.positions[0] < count:
            leverage += component.own_weight[component.smoother.bins.index] - 1 / len(sample)
    if straight := [j for j in terms.linear if j < count]:
        own, others = (
            linear_terms(part.columns, part.X)[1]
            for part in map(terms.sample.select, (straight, terms.linear[len(straight) :]))
        )
        leverage += (
            Span.of(terms.sample.weights, others, effects=sample.effects).beyond(own) ** 2
        ).sum(axis=1)
    return terms.sample.weights * leverage


def own_share(sample: Sample, fit: Regression) -> Array:
    """How many times its residual to take from a fitted value, to leave the row out of it.

    A row's own error enters its fitted value, and so the instrument, with the weight h of its
    leverage. Removing h / (1 - h) residuals gives the jackknife fit. With k instruments the
    bias of two-stage least squares is proportional to k - 2, so that is how much we remove.
    Here k is the sum of the leverages. So one or two linear instruments need nothing, while one
    that enters as a curve counts as several.
    """
    leverage = np.clip(_instrument_leverage(sample, fit), 0, MOST_LEVERAGE)
    instruments = leverage.sum()
    if instruments < 2 + 1e-6:  # rounding must not make two instruments count as more
        return np.zeros(len(sample))
    return leverage / (1 - leverage) * (1 - 2 / instruments)


def fit_first_stage(
    sample: Sample, terms: Terms, how: FirstStageKind, linear: tuple[str, ...], stages: Stages
) -> FirstStage:
    """Regress x on the instruments and the covariates, and generate V = x less that fit."""
    fit = stages.first_stage("first", terms, how)
    if stages.is_automatic("first", "second"):
        share = own_share(sample, fit)
        if share.any() or (has_covariates(sample) and how != "linear"):
            return _jackknifed(sample, fit, share, how, linear)
    # Lecture 11's first step. It is also all that a few linear instruments need.
    index = covariate_part(sample, fit, fit.fitted)
    covariates = covariate_span(sample, linear, index)
    return FirstStage(fit, fit.residuals, index, fit.fitted - index, covariates)


def _jackknifed(
    sample: Sample, fit: Regression, share: Array, how: FirstStageKind, linear: tuple[str, ...]
) -> FirstStage:
    """The first stage with each row left out of the instruments' part of its own fit.

    A last regression of x on that part, beside the second stage's own covariate terms, rescales
    it, and V is that regression's residual. The second stage's slope is then the jackknife
    instrumental variables estimate.
    """
    x, left_out = fit.sample.y, fit.fitted - share * fit.residuals
    index = covariate_part(sample, fit, left_out)
    part, covariates = left_out - index, covariate_span(sample, linear, index)
    held = covariates
    if how == "linear":
        straight = additive_columns(sample, "covariates", tuple(sample.names))
        held = Span.of(sample.weights, *straight.values(), effects=sample.effects)
    (factor,) = held.coefficients(part[:, None], x)
    residuals = held.residuals(x - factor * part)
    return FirstStage(fit, residuals, index, factor * part, covariates, held, factor)
