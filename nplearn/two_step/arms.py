"""The regression among those who made one choice: E[Y | W, P = p, D = d] = m(W) + k(p).

Sample selection fits one such arm, and the Roy model two.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.influence import AdditiveInfluence
from nplearn.core.arrays import Array
from nplearn.core.curve import Curve
from nplearn.core.influence import Influence, Linear
from nplearn.core.least_squares import Span
from nplearn.core.options import Degree
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.kernels import GAUSSIAN
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.propensity import PROPENSITY, Propensity
from nplearn.two_step.series_regression import (
    SeriesRegression,
    additive_columns,
    covariate_span,
    series_regression,
)
from nplearn.two_step.stages import Stages
from nplearn.two_step.surface import quantile_groups

RAREST = 0.05  # no row stands for more than twenty


@dataclass(frozen=True, eq=False)
class Arm:
    """The fit that holds m, and the one that holds k. At a numeric bandwidth they are one."""

    rows: Array  # which of the whole sample's
    covariates: AdditiveFit
    selection: AdditiveFit
    series: SeriesRegression | None = None  # what told m from k
    unbend: Callable[[Any], Any] | None = None  # what was done to the response of m

    @property
    def k(self) -> Curve:
        return self.selection.components[PROPENSITY]

    @property
    def mean(self) -> float:
        """What the centred terms of m leave out."""
        sample = self.covariates.sample
        return float(sample.mean(sample.y))

    @property
    def edf(self) -> dict[str, float]:
        return dict(self.covariates.edf) | dict(self.selection.edf)

    @property
    def bandwidth(self) -> Bandwidth:
        return join([self.covariates.bandwidth, self.selection.bandwidth]).select(list(self.edf))

    def k_at(self, p: Array) -> Array:
        return self.k.evaluate(p)

    def k_slope(self, p: Array) -> Array:
        return self.k.slopes(self.k.domain.clip(p))[:, 0]

    def effect(self, names: list[str], X: Array) -> Array:
        """The sum at X of the centred terms of the named covariates."""
        return self.covariates.solution.effect(names, X)


class ArmExpansion:
    """The influence of an arm's two fits, given the error δ of every row's propensity."""

    def __init__(self, arm: Arm, per_row: Influence, delta: Influence) -> None:
        self.per_row, solution = per_row[arm.rows], arm.selection.solution
        self._position = arm.selection.components.position(PROPENSITY)
        # To first order, an error δ in the propensity acts as an error -k' δ in y.
        self.k_delta = solution.components[self._position].slopes_at_the_rows() * delta[arm.rows]
        if arm.series is None:
            y = solution.noise.errors * self.per_row - self.k_delta
            self.covariates = self.selection = AdditiveInfluence(solution, y)
            return
        y = arm.series.errors(solution.noise.errors) * self.per_row - self.k_delta
        effect, response, _ = arm.series.split(y)
        self.selection = AdditiveInfluence(solution, response)
        rest = arm.covariates.solution.noise.errors * self.per_row - self.k_delta - effect
        rest = arm.unbend(rest) if arm.unbend else rest
        self.covariates = AdditiveInfluence(arm.covariates.solution, rest)

    @property
    def mean(self) -> Influence:
        return self.covariates.mean()

    def effect(self, names: list[str], X: Array) -> Influence:
        return self.covariates.effect(names, X)

    def k_at(self, p: Array) -> Influence:
        return self.selection.component(self._position, p)

    def k_slope(self, p: Array) -> Influence:
        return self.selection.slope(self._position, p)


def _mills_ratio(chance: Array) -> Array:
    """Minus the mean of a standard normal variable over this share of its lowest values."""
    chance = chance.clip(1e-4, 1)
    return GAUSSIAN(special.ndtri(chance)) / chance


def _less_its_part_in(bend: Array, span: Span, y: Linear) -> Linear:
    return y - bend @ span.coefficients(bend, y)


def _for_everyone(
    sample: Sample,
    choice: int,
    propensity: Propensity,
    linear: tuple[str, ...],
    arm: Sample,
) -> tuple[Sample, Callable[[Any], Any]]:
    """The arm's rows and a change to their y, such that an additive fit holds for everyone.

    If m is not quite additive, the additive function nearest to it depends on who is in the
    sample. Weighting by the inverse chance of being there undoes that, but for the rarest rows.
    For their sake we also take out a bend along the index that decides who is there.
    """
    rows, first = sample.X[:, 0] == choice, propensity.first
    parts, shares, _ = quantile_groups(sample, first.instrument_index, 10)
    chance = propensity.at(parts)[rows] @ shares
    arm = arm.reweighted(1 / np.maximum(chance if choice else 1 - chance, RAREST))
    additive = Span.of(sample.weights, *additive_columns(sample, "covariates", linear).values())
    bend = additive.beyond(first.covariate_index**2)[rows]
    return arm, partial(_less_its_part_in, bend, Span.of(arm.weights, additive.Q[rows]))


def fit_arm(
    sample: Sample,
    choice: int,
    propensity: Propensity,
    linear: tuple[str, ...],
    bandwidth: Any,
    degree: Degree,
    stages: Stages,
) -> Arm:
    """Fit the rows whose D equals ``choice``."""
    rows, stage = sample.X[:, 0] == choice, f"arm {choice}"
    chosen, p = sample.take(rows), propensity.left_out[rows]
    covariates = chosen.select(chosen.roles["covariates"])
    terms = terms_of(covariates.adding(p, PROPENSITY), linear)
    terms.check_size()
    if not (stages.is_automatic("second") and covariates.columns):
        fit = stages.additive(stage, terms, bandwidth, degree)
        return Arm(rows, fit, fit)

    held = covariate_span(chosen, linear, propensity.first.covariate_index[rows])
    # Whatever k misses goes into m. On this scale a straight line is Heckman's correction.
    ratio, unmoved = (_mills_ratio(q if choice else 1 - q) for q in (p, propensity.unmoved[rows]))
    series = series_regression(stage, chosen, held, ratio, unmoved, stages)
    own = chosen.select([]).adding(p, PROPENSITY).explaining(series.response, sample.response)
    selection = stages.additive(stage, terms_of(own, ()), bandwidth, degree)
    rest, unbend = chosen.y - series.effect, None
    if len(covariates.columns) > 1:
        covariates, unbend = _for_everyone(sample, choice, propensity, linear, covariates)
        rest = unbend(rest)
    terms = terms_of(covariates.explaining(rest, sample.response), linear)
    fit = stages.additive(f"{stage} m", terms, bandwidth, degree)
    return Arm(rows, fit, selection, series, unbend)
