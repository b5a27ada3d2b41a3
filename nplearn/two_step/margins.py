"""MTE(w, v) = E[Y₁ - Y₀ | W = w, V = v], where D = 1{V ≤ P}, and its averages over ranges of v."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from nplearn.core.arrays import Array
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.two_step.joint import AveragedModel, JointValues
from nplearn.two_step.propensity import Propensity
from nplearn.two_step.stages import Regression

Limits = Callable[[Array], tuple[Any, Any]]  # from propensities to each row's range of V


@dataclass(frozen=True, eq=False)
class Margins(AveragedModel):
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

    @cached_property
    def groups(self) -> JointValues:
        return JointValues.of(self.sample, self.joint, {})

    @cached_property
    def grid(self) -> Array:
        """Even steps from 0 to 1, and more where the propensities crowd."""
        crowded = np.quantile(self.generated, np.linspace(0, 1, 41))
        return np.union1d(np.linspace(0, 1, 101), crowded)

    @cached_property
    def table(self) -> Array:
        """The curve, with a row for each point of the grid and a column for each group."""
        return np.nan_to_num(self.surface(self.groups.points(self.grid))).reshape(
            len(self.grid), -1
        )

    @cached_property
    def shifts(self) -> Array:
        return self.shift(self.others.names, self.others.X)

    def gains_between(self, low: Array, high: Array) -> Array:
        """The integral of each row's own MTE between its limits."""
        gains = self.shifts * (high - low)
        for k, integral in enumerate(cumulative_trapezoid(self.table.T, self.grid, initial=0)):
            rows = self.groups.group == k
            up_to_low, up_to_high = (np.interp(v[rows], self.grid, integral) for v in (low, high))
            gains[rows] += up_to_high - up_to_low
        return gains

    def between(self, low: Array, high: Array) -> float:
        """The mean effect on those whose V lies between their own ``low`` and ``high``."""
        return float(self.sample.mean(self.gains_between(low, high)) / self.sample.mean(high - low))

    def effect(self, limits: Limits) -> float:
        """The same for limits that depend on each row's propensity."""
        return self.between(*np.broadcast_arrays(*limits(self.generated), self.generated)[:2])

    def ends_of_the_leap(self) -> tuple[Array, Array]:
        """Each row's propensity at the least and at the greatest pull of the instruments."""
        parts = self.propensity.first.instrument_index
        low, high = self.propensity.at(np.array([parts.min(), parts.max()])).T
        return low, high

    def effect_of_the_leap(self) -> float:
        return self.between(*self.ends_of_the_leap())
