"""Two estimators of MTE(w, v) = E[Y₁ - Y₀ | W = w, V = v], where D = 1{V ≤ P}."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.columns import linear_terms
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.selection import STRAIGHT
from nplearn.two_step.arms import Arm, fit_arm
from nplearn.two_step.propensity import PROPENSITY, Participation, Propensity
from nplearn.two_step.reach import jumps
from nplearn.two_step.result import contributions
from nplearn.two_step.series_pilot import covariate_span, series_pilot
from nplearn.two_step.stages import Regression, Stages, layout
from nplearn.two_step.surface import quantile_groups


@dataclass(frozen=True, eq=False)
class Margins:
    """MTE(w, v) as a curve in v (and perhaps one covariate) plus a shift for the others."""

    sample: Sample
    propensity: Propensity
    bandwidth: Bandwidth
    joint: str | None

    @property
    def first(self) -> Regression | None:
        return self.propensity.first.fit

    @property
    def generated(self) -> Array:
        return self.propensity.first.generated

    def curve(self, points: Array) -> Array:
        """At rows (v, the joint covariate), with the other covariates averaged out."""
        raise NotImplementedError

    def shift(self, names: list[str], X: Array) -> Array:
        """What these values of the named covariates add to the average."""
        raise NotImplementedError

    @cached_property
    def groups(self) -> tuple[Array, Array, Array]:
        """Values of the joint covariate to average over, their shares, and each row's."""
        if self.joint is None:
            return np.empty((1, 0)), np.ones(1), np.zeros(len(self.sample), dtype=int)
        j = self.sample.names.index(self.joint)
        count = len(self.sample) if self.sample.columns[j].levels else 10
        z, shares, group = quantile_groups(self.sample, self.sample.X[:, j], count)
        return (z.round()[:, None] if self.sample.columns[j].levels else z[:, None], shares, group)

    def table(self, v: Array, z: Array) -> Array:
        """The curve with a row for each z and a column for each v."""
        return self.curve(np.column_stack([np.tile(v, len(z)), z.repeat(len(v), axis=0)])).reshape(
            len(z), -1
        )

    def mte(self, v: Array, values: dict[str, float]) -> Array:
        """With some covariates at ``values``, and the rest averaged."""
        z, shares = (
            (np.array([[values[self.joint]]]), np.ones(1))
            if self.joint in values
            else self.groups[:2]
        )
        others = {name: value for name, value in values.items() if name != self.joint}
        return shares @ self.table(v[:, 0], z) + self.shift(
            list(others), np.array([list(others.values())])
        )

    @cached_property
    def _grid(self) -> Array:
        """Even steps from 0 to 1, and more where the propensities crowd."""
        return np.union1d(
            np.linspace(0, 1, 101), np.quantile(self.generated, np.linspace(0, 1, 41))
        )

    @cached_property
    def _integrals(self) -> tuple[Array, Array]:
        """∫₀ᵛ of each group's curve on the grid, and each row's shift."""
        table = np.nan_to_num(self.table(self._grid, self.groups[0]))
        steps = (table[:, 1:] + table[:, :-1]) / 2 * np.diff(self._grid)
        others = [j for j in self.sample.roles["covariates"] if self.sample.names[j] != self.joint]
        shifts = self.shift([self.sample.names[j] for j in others], self.sample.X[:, others])
        return np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))), shifts

    def cumulative(self, v: Array) -> Array:
        """The integral of the mean MTE from 0 to each v. A LATE is its slope between two points."""
        (integrals, shifts), group = self._integrals, self.groups[2]
        shares = np.bincount(group, self.sample.weights, len(integrals)) / len(group)
        curved = np.interp(v[:, 0], self._grid, shares @ integrals)
        return curved + self.sample.mean(shifts) * v[:, 0]

    def effect(self, low: Array | float, high: Array | float) -> float:
        """The mean effect on those whose V lies between their own ``low`` and ``high``."""
        (integrals, shifts), group = self._integrals, self.groups[2]
        low, high = (np.broadcast_to(low, group.shape), np.broadcast_to(high, group.shape))
        gains = shifts * (high - low)
        for k, integral in enumerate(integrals):
            rows = group == k
            gains[rows] += np.interp(high[rows], self._grid, integral) - np.interp(
                low[rows], self._grid, integral
            )
        return float(self.sample.mean(gains) / self.sample.mean(high - low))


@dataclass(frozen=True, eq=False)
class LocalIV(Margins):
    """E[Y | W, P = p] = m₀(W) + p W'δ + K(p), whose slope in p is the MTE."""

    outcome: LocalFit
    gains: dict[str, float]  # δ
    constant: float  # an effect common to all, which was taken out of Y before K was fitted

    def curve(self, points: Array) -> Array:
        points = self.outcome.curve.domain.clip(points)
        if self.bandwidth.automatic:
            return self.constant + self.outcome.curve_slope(points, 0)
        return self.outcome.curve.slopes(points)[:, 0]

    def shift(self, names: list[str], X: Array) -> Array:
        part = self.sample.select(self.sample.positions(names))
        labels, Z = linear_terms(part.columns, X)
        centred = Z - part.mean(linear_terms(part.columns, part.X)[1])
        return centred @ np.array([self.gains[label] for label in labels])


def _textbook_outcome(
    sample: Sample,
    p: Array,
    others: Sample,
    joint: str | None,
    linear: tuple[str, ...],
    stages: Stages,
) -> tuple[Array, Array]:
    """Y less the other covariates' terms, and δ, from one additive regression."""
    if not others.columns:
        return sample.y, np.empty(0)
    labels, Z = linear_terms(others.columns, others.X)
    products = (Z - sample.mean(Z)) * p[:, None]
    names = [f"{label} times {PROPENSITY}" for label in labels]
    covariates = sample.select(sample.roles["covariates"])
    columns = covariates.adding(np.column_stack([p, products]), PROPENSITY, *names)
    smooth = joint and not sample.columns[sample.names.index(joint)].levels
    model = layout(columns, (*linear, *names), [(PROPENSITY, joint)] if smooth else [])
    fit = stages.additive("covariates", model)
    gains = np.array([fit.coefficients[name].value for name in names])
    return sample.y - contributions(fit, others.names, others.X) - products @ gains, gains


def _automatic_outcome(
    sample: Sample,
    propensity: Propensity,
    others: Sample,
    joint: str | None,
    linear: tuple[str, ...],
    straight: bool,
    stages: Stages,
) -> tuple[Array, Array, float]:
    """The same from the series pilot, after taking out a constant effect, which comes third.

    That is the instrumental variables estimate, which is right even if the propensity has the
    wrong shape. Only the departures from it then rest on that shape.
    """
    D, p, index = sample.X[:, 0], propensity.left_out, propensity.first.covariate_index
    held = propensity.first.covariates
    constant = held.extended(propensity.unmoved).iv_slope(D, sample.y, p)
    rest = sample.explaining(sample.y - constant * D, sample.response)
    if not sample.roles["covariates"]:
        return rest.y, np.empty(0), constant
    held = covariate_span(sample, linear, index, free=joint) if joint else held
    partners = [sample.X[:, sample.names.index(joint)]] if joint else []
    Z = linear_terms(others.columns, others.X)[1]
    Z = Z - sample.mean(Z)
    pilot = series_pilot(
        "second",
        rest,
        held,
        p,
        propensity.unmoved,
        stages,
        partners,
        Z,
        propensity.values,
        straight,
    )
    return pilot.response, pilot.slopes, constant


def _smooth_for_the_slope(arguments: Sample, p: Array, degree: int, stages: Stages) -> LocalFit:
    """The regression on the propensity, at a bandwidth that suits its derivative.

    The bandwidth is chosen on p, the plain fitted propensity. Among one judge's cases a
    left-out propensity is lower for the treated, and the criterion would take that for signal.
    """
    if isinstance(stages.bandwidth("second"), str):
        plain = replace(arguments, X=np.column_stack([p, arguments.X[:, 1:]]))
        h = stages.local("second", plain, degree, plain=True).bandwidth
        # The criterion judges the level, which can hide the bias of the slope. And a slope
        # needs a window that reaches from one propensity to the next.
        widest = 0.3 * np.ptp(p) * (len(p) / 1000) ** (-1 / 7)
        wanted = max(min(h[0], widest), 0.5 * np.diff(np.sort(p)).max())
        stages = stages.at("second", np.r_[wanted / h[0], np.ones(len(h) - 1)] * h)
    outcome = stages.local("second", arguments, degree)
    if not stages.is_twin:
        # A slope's variance grows as 1/h³, so its twin narrows less than a level's.
        h = outcome.bandwidth
        stages.twins["second"] = replace(0.75 * h, degrees=(2,) * len(h))
    return outcome


def _straight_in_the_propensity(arguments: Sample, stages: Stages) -> LocalFit:
    """Local lines whose window, in the propensity, is so wide that they are one line."""
    if isinstance(stages.bandwidth("second"), str):
        h = stages.local("second", arguments, 1, plain=True).bandwidth
        stages = stages.at("second", np.r_[STRAIGHT / h[0], np.ones(len(h) - 1)] * h)
    outcome = stages.local("second", arguments, 1)
    stages.twins["second"] = outcome.bandwidth
    return outcome


def local_iv(
    participation: Participation, joint: str | None, degree: int, sample: Sample, stages: Stages
) -> LocalIV:
    propensity, linear = participation.generate(sample, stages), participation.linear
    p = propensity.left_out
    others = sample.select([j for j in sample.roles["covariates"] if sample.names[j] != joint])
    # After a leap only the mean of the MTE across it is identified, so we fit no shape.
    leap = stages.choose("leap", lambda: jumps(sample, propensity) is not None)
    if stages.is_automatic("second"):
        y, gains, constant = _automatic_outcome(
            sample, propensity, others, joint, linear, leap, stages
        )
    else:
        (y, gains), constant = _textbook_outcome(sample, p, others, joint, linear, stages), 0.0
    columns = sample.adding(p, PROPENSITY).explaining(y, sample.response)
    arguments = columns.select(columns.positions([PROPENSITY, joint] if joint else PROPENSITY))
    if leap and stages.is_automatic("second"):
        outcome = _straight_in_the_propensity(arguments, stages)
    else:
        outcome = _smooth_for_the_slope(arguments, propensity.values, degree, stages)
    by_name = dict(zip(linear_terms(others.columns, others.X[:1])[0], gains, strict=True))
    return LocalIV(sample, propensity, outcome.bandwidth, joint, outcome, by_name, constant)


@dataclass(frozen=True, eq=False)
class Roy(Margins):
    """E[Y | W, P = p, D = d] = m_d(W) + k_d(p), so MTE = m₁ - m₀ + (p k₁)' + ((1 - p) k₀)'."""

    arms: list[Arm]  # the untreated, then the treated

    def _covariate_gap(self, names: list[str], X: Array) -> Array:
        return self.arms[1].terms(names, X) - self.arms[0].terms(names, X)

    def shift(self, names: list[str], X: Array) -> Array:
        return self._covariate_gap(names, X) - self.sample.mean(
            self._covariate_gap(names, self.sample.X[:, self.sample.positions(names)])
        )

    @cached_property
    def _mean_gap(self) -> float:
        part = self.sample.select(self.sample.roles["covariates"])
        untreated, treated = (arm.level for arm in self.arms)
        return float(treated - untreated + part.mean(self._covariate_gap(part.names, part.X)))

    def curve(self, points: Array) -> Array:
        k0, k1 = (arm.k for arm in self.arms)
        slope0, slope1 = (k.slopes(k.domain.clip(points))[:, 0] for k in (k0, k1))
        v = points[:, 0]
        return (
            self._mean_gap
            + k1.evaluate(points)
            - k0.evaluate(points)
            + v * slope1
            + (1 - v) * slope0
        )


def roy(participation: Participation, degree: Any, sample: Sample, stages: Stages) -> Roy:
    propensity = participation.generate(sample, stages)

    def fit_both(stages: Stages) -> list[Arm]:
        return [
            fit_arm(sample, d, propensity, participation.linear, degree, stages) for d in (0, 1)
        ]

    arms = fit_both(stages)
    if isinstance(stages.given["second"], str) and not stages.is_twin:
        # Both arms share, for each column, the more flexible of their two choices.
        chosen = [
            max(arms, key=lambda arm: arm.edf[name]).bandwidth.select([name])
            for name in arms[0].edf
        ]
        arms = fit_both(stages.at("second", join(chosen)))
    return Roy(sample, propensity, arms[1].bandwidth, None, arms)
