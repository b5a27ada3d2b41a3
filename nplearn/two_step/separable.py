"""The two estimators of μ and λ in E[Y | X, W, V] = μ(X, W) + λ(V), once they are fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.two_step.structural import KernelStructure, Structure
from nplearn.two_step.surface import partial_mean, quantile_groups
from nplearn.two_step.triangular import CONTROL

CONTROL_NODES, X_NODES = 40, 60  # enough quantiles of each to average a smooth surface over


@dataclass(frozen=True, eq=False)
class Separable(Structure):
    """μ and λ. As E e = 0, λ is centred and μ takes the intercept."""

    def domain(self, values: dict[str, float]) -> Domain:
        used = self.sample.X[self.triangle.off_the_masses(self.sample)]
        x = used[:, :1]
        if self.triangle.joint in values:
            # At a chosen value of the joint covariate, only the x seen near it count.
            z = used[:, self.sample.names.index(self.triangle.joint)]
            distance = np.abs(z - values[self.triangle.joint])
            is_category = self.sample.columns[self.sample.names.index(self.triangle.joint)].levels
            x = x[distance <= (0 if is_category else np.quantile(distance, 0.25))]
        return Domain.around(
            x, f"{self.sample.names[0]!r} is beyond the data, [{x.min():.4g}, {x.max():.4g}]"
        )


@dataclass(frozen=True, eq=False)
class Backfitted(Separable):
    """μ is the first component of one additive fit, and λ the last of another."""

    errors: Array  # y less the first component. As E e = 0, their mean is the intercept of μ.

    @property
    def bandwidth(self) -> Bandwidth:
        both = join([self.second.smooth.bandwidth, self.additive.bandwidth])
        return both.select([name for name in [*self.sample.names, CONTROL] if name in both.names])

    @property
    def first_component(self) -> Curve:
        return self.second.smooth.components[self.sample.names[0]]

    def surface(self, points: Array) -> Array:
        intercept = self.sample.mean(self.errors)
        return intercept + self.line(points) + self.first_component.evaluate(points)

    def control_function(self, v: Array) -> Array:
        return self.component(self.second.scale(v), CONTROL)

    def average_slope(self, j: int) -> float:
        part = self.second.smooth.solution.terms.smooth[0].sample
        return float(part.mean(self.first_component.slopes(part.X)[:, j]))


@dataclass(frozen=True, eq=False)
class Integrated(Separable, KernelStructure):
    """Marginal integration: μ and λ are averages of one kernel regression, the pilot."""

    @cached_property
    def _v(self) -> Array:
        return self.second.scale(self.generated)

    @cached_property
    def measure(self) -> tuple[Array, Array]:
        """Every row's control or, if the pilot is binned, their means in groups."""
        if self.pilot.smoother.plan.binned:
            v, q, _ = quantile_groups(self.sample, self._v, CONTROL_NODES)
            return v[:, None], q
        return self._v[:, None], self.sample.weights / len(self.sample)

    def centred_over_the_control(self, average: Callable[..., Any], v: Array) -> Any:
        """The pilot's average over x at each v, less its mean; ``average`` takes partial means."""
        X = self.pilot.sample.X
        evenly = np.linspace(0, len(X) - 1, X_NODES + 2)[1:-1].astype(int)
        nodes = X[np.argsort(X[:, 0], kind="stable")[evenly], :-1]
        centres, shares, _ = quantile_groups(self.sample, self._v, CONTROL_NODES)
        points = np.vstack([self.second.scale(v), centres[:, None]])
        g = average([X.shape[1] - 1], points, nodes, np.full(X_NODES, 1 / X_NODES))
        return g[: len(v)] - shares @ g[len(v) :]

    def control_function(self, v: Array) -> Array:
        return self.centred_over_the_control(partial(partial_mean, self.pilot), v)
