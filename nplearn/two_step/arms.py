"""The regression among those who made one choice: E[Y | W, P = p, D = d] = m(W) + k(p).

Sample selection fits one such arm, and the Roy model two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from nplearn.additive.fit import AdditiveFit
from nplearn.core.arrays import Array
from nplearn.core.curve import Curve
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.two_step.propensity import PROPENSITY, Propensity
from nplearn.two_step.result import contributions
from nplearn.two_step.series_pilot import additive_columns, covariate_span, series_pilot
from nplearn.two_step.stages import Stages, layout
from nplearn.two_step.surface import quantile_groups

RAREST = 0.05  # no row stands for more than twenty


@dataclass(frozen=True, eq=False)
class Arm:
    """The fit that holds m, and the one that holds k. At a numeric bandwidth they are one."""

    covariates: AdditiveFit
    selection: AdditiveFit

    @property
    def k(self) -> Curve:
        return self.selection.components[PROPENSITY]

    @property
    def level(self) -> float:
        """What the centred terms of m leave out."""
        sample = self.covariates.model.sample
        return float(sample.mean(sample.y))

    @property
    def edf(self) -> dict[str, float]:
        return dict(self.covariates.edf) | dict(self.selection.edf)

    @property
    def bandwidth(self) -> Bandwidth:
        return join([self.covariates.bandwidth, self.selection.bandwidth]).select(list(self.edf))

    def terms(self, names: list[str], X: Array) -> Array:
        """The sum at X of the centred terms of the named covariates."""
        return contributions(self.covariates, names, X)


def _mills_ratio(chance: Array) -> Array:
    """Minus the mean of a standard normal variable over this share of its lowest values."""
    chance = chance.clip(1e-4, 1)
    return np.exp(-(special.ndtri(chance) ** 2) / 2) / np.sqrt(2 * np.pi) / chance


def _for_everyone(
    sample: Sample,
    choice: int,
    propensity: Propensity,
    linear: tuple[str, ...],
    arm: Sample,
) -> Sample:
    """The arm's rows, adjusted so that an additive fit to them holds for the whole population.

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
    slope = Span.of(arm.weights, additive.Q[rows]).coefficients(bend, arm.y)
    return arm.explaining(arm.y - bend @ slope, arm.response)


def fit_arm(
    sample: Sample,
    choice: int,
    propensity: Propensity,
    linear: tuple[str, ...],
    degree: Any,
    stages: Stages,
) -> Arm:
    """Fit the rows whose D equals ``choice``."""
    rows, stage = sample.X[:, 0] == choice, f"arm {choice}"
    stages = stages.at(stage, stages.given["second"]).at(f"{stage} m", stages.given["second"])
    chosen, p = sample.take(rows), propensity.left_out[rows]
    covariates = chosen.select(chosen.roles["covariates"])
    model = layout(covariates.adding(p, PROPENSITY), linear)
    model.check_size()
    if not (stages.is_automatic("second") and covariates.columns):
        fit = stages.additive(stage, model, degree)
        return Arm(fit, fit)

    held = covariate_span(chosen, linear, propensity.first.covariate_index[rows])
    # Whatever k misses goes into m. On this scale a straight line is Heckman's correction.
    ratio, unmoved = (_mills_ratio(q if choice else 1 - q) for q in (p, propensity.unmoved[rows]))
    pilot = series_pilot(stage, chosen, held, ratio, unmoved, stages)
    own = chosen.select([]).adding(p, PROPENSITY).explaining(pilot.response, sample.response)
    selection = stages.additive(stage, layout(own, ()), degree)
    rest = chosen.y - pilot.effect
    covariates = covariates.explaining(rest, sample.response)
    if len(covariates.columns) > 1:
        covariates = _for_everyone(sample, choice, propensity, linear, covariates)
    return Arm(stages.additive(f"{stage} m", layout(covariates, linear), degree), selection)
