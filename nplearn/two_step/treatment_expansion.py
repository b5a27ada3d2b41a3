"""The first-order expansion of the marginal treatment effect and its averages.

The second stage is given the propensity P + δ in place of P. To first order that is as if y had
the error ε - m_p δ, where m_p is the regression's slope in the propensity. Every later step is
linear in y, so we pass that one influence through the same steps as the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline

from nplearn.additive.influence import AdditiveInfluence
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.core.noise import errors_behind
from nplearn.two_step.arms import ArmExpansion
from nplearn.two_step.joint import AveragedExpansion
from nplearn.two_step.local_iv import LocalIV
from nplearn.two_step.margins import Limits, Margins
from nplearn.two_step.roy import Roy
from nplearn.two_step.units import RowErrors, sampling_error

PROPENSITY_STEP = 0.01  # wide, so that a policy with a threshold has a slope where it jumps


class MarginsExpansion(AveragedExpansion):
    """Each method gives the influence of the model's method of that name."""

    def __init__(self, model: Margins, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        self.delta = model.propensity.influence(per_row)

    def _interpolating(self, v: Array) -> Any:
        """The matrix from a table, by grid point and then group, to its value at each row's v."""
        grid, group, count = self.model.grid, self.model.groups.group, len(self.model.groups.z)
        hats = BSpline.design_matrix(v, np.r_[grid[0], grid, grid[-1]], 1).tocoo()
        places = hats.row, hats.col * count + group[hats.row]
        return sparse.csr_array((hats.data, places), (len(v), len(grid) * count))

    def _between(self, low: Array, high: Array, rates: Any = (0.0, 0.0)) -> Influence:
        """The mean effect between limits that move with each row's propensity at ``rates``."""
        model, sample, others = self.model, self.sample, self.model.others
        at_low, at_high = self._interpolating(low), self._interpolating(high)
        integrating = cumulative_trapezoid(np.eye(len(model.grid)), model.grid, axis=0, initial=0)
        integrating = sparse.kron(integrating, sparse.eye_array(len(model.groups.z)), "csr")
        table = self.surface(model.groups.points(model.grid))
        gains = (at_high - at_low) @ (integrating @ table)
        gains += (high - low) * self.shift(others.names, others.X)
        # Who is averaged over matters too: it is a sample, and their limits are estimated.
        effect = model.between(low, high)
        excess = model.gains_between(low, high) - effect * (high - low)
        at_ends = [at @ model.table.ravel() + model.shifts - effect for at in (at_low, at_high)]
        gains += (rates[1] * at_ends[1] - rates[0] * at_ends[0]) * self.delta
        total = sample.mean(gains) + sampling_error(sample, excess, self.per_row)
        return total / sample.mean(high - low)

    def effect(self, limits: Limits) -> Influence:
        p = self.model.generated
        up, down = (np.clip(p + step, 0, 1) for step in (PROPENSITY_STEP, -PROPENSITY_STEP))
        now, above, below = (np.broadcast_arrays(*limits(q), p)[:2] for q in (p, up, down))
        return self._between(now[0], now[1], np.subtract(above, below) / (up - down))

    def effect_of_the_leap(self) -> Influence:
        return self._between(*self.model.ends_of_the_leap())


class LocalIVExpansion(MarginsExpansion):
    model: LocalIV

    def __init__(self, model: LocalIV, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        sample, outcome, removed, others = self.sample, model.outcome, model.removed, model.others
        Z = Terms(others).centred_design(others.names, others.X)
        slopes = outcome.slopes_at_the_rows(0) + model.shifts
        errors = (
            removed.series.errors(outcome.noise.errors) if removed.series else outcome.noise.errors
        )
        y = errors * per_row - slopes * self.delta
        self.constant, self.gains = per_row.zero(), per_row.zero(0)
        if span := removed.span:
            D, p = sample.X[:, 0], model.propensity.left_out
            residuals = span.residuals(sample.y - removed.constant * D)
            self.constant = span.iv_slope(D, errors_behind(sample, residuals, span) * per_row, p)
            y -= D * self.constant
        if removed.series:
            _, y, self.gains = removed.series.split(y)
        elif fit := removed.additive:
            own = fit.solution.noise.errors * per_row - slopes * self.delta
            additive = AdditiveInfluence(fit.solution, own)
            self.gains = additive.coefficients()[-Z.shape[1] :]
            products = Z * model.propensity.left_out[:, None]
            y -= additive.effect(others.names, others.X) + products @ self.gains
        self.sums = outcome.influence_of_sums(y)

    def surface(self, points: Array) -> Influence:
        slope = self.model.outcome.influence(self.sums, points, along=0)
        return self.constant + slope + self.sampling_of(self.others.names)

    def effect_of(self, names: list[str], X: Array) -> Influence:
        return Terms(self.others).centred_design(names, X) @ self.gains

    def gain(self, name: str) -> Influence:
        k = list(self.model.gains).index(name)
        return self.gains[k : k + 1]


class RoyExpansion(MarginsExpansion):
    model: Roy

    def __init__(self, model: Roy, per_row: RowErrors) -> None:
        super().__init__(model, per_row)
        # The model's formula is linear in its arms, so it serves for their influences too.
        arms = [ArmExpansion(arm, per_row, self.delta) for arm in model.arms]
        self._linear = replace(model, arms=arms)

    def surface(self, points: Array) -> Influence:
        return self._linear.surface(points) + self.sampling_of(self.others.names)

    def effect_of(self, names: list[str], X: Array) -> Influence:
        return self._linear.effect_of(names, X)
