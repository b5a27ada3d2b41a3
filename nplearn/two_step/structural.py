"""The structural function of a triangular model, and the result that both such models share."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array
from nplearn.core.columns import ByLabel
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate, estimates_table
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.fast.tabulation import tabulated
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.covariates import HasCovariates, read_values
from nplearn.two_step.inference import Inference, Target, sharing_refits
from nplearn.two_step.joint import AveragedModel
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.second_stage import SecondStage
from nplearn.two_step.stages import Regression
from nplearn.two_step.surface import partial_mean
from nplearn.two_step.triangular import Control, Triangle

MANY_POINTS = 1_000


@dataclass(frozen=True, eq=False)
class Structure(AveragedModel, HasCovariates):
    """A fitted triangular model. A subclass says what its structural surface is."""

    sample: Sample
    triangle: Triangle
    control: Control
    second: SecondStage
    tilt: float  # the slope of a line in x that is added to the smoother's estimate

    @property
    def additive(self) -> Any:
        return self.second.additive

    @property
    def first(self) -> Regression | None:
        return self.control.first.fit

    @property
    def generated(self) -> Array:
        return self.control.values

    def line(self, points: Array) -> Array:
        return self.tilt * (points[:, 0] - self.sample.mean(self.sample.X[:, 0]))

    @property
    def joint(self) -> str | None:
        return self.triangle.joint

    def effect_of(self, names: list[str], X: Array) -> Array:
        return self.additive.solution.effect(names, X)

    def average_slope(self, j: int) -> float:
        """The smoother's mean slope in x, for j = 0, or else in the joint covariate."""
        raise NotImplementedError

    def average_derivative(self) -> float:
        return self.average_slope(0) + self.tilt

    def domain(self, values: dict[str, float]) -> Domain:
        """Where the structural function is identified."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class KernelStructure(Structure):
    """A model whose surface averages one kernel regression, the pilot, over the control."""

    @property
    def pilot(self) -> LocalFit:
        return self.second.smooth

    @property
    def bandwidth(self) -> Bandwidth:
        return self.pilot.bandwidth

    @property
    def measure(self) -> tuple[Array, Array]:
        """The values of the pilot's last column that are averaged over, and their masses."""
        raise NotImplementedError

    def surface(self, points: Array) -> Array:
        kept = list(range(points.shape[1]))
        return partial_mean(self.pilot, kept, points, *self.measure) + self.line(points)

    def averaged(self, x: Array, values: dict[str, float]) -> Array:
        """Each point costs a partial mean, so very many are read from a spline through a few."""
        exactly, smoother = partial(super().averaged, values=values), self.pilot.smoother
        if len(x) <= MANY_POINTS or not smoother.plan.binned:
            return exactly(x)
        window, (low, high) = smoother.window.select([0]), self.sample.limits[0]
        return tabulated(exactly, window, smoother.plan, low, high, per_bandwidth=6)(x)

    def average_slope(self, j: int) -> float:
        weights = self.sample.weights[self.triangle.off_the_masses(self.sample)]
        return float(np.average(self.pilot.slopes_at_the_rows(j), weights=weights))


def structural_curve(inference: Inference, values: dict[str, float]) -> Curve:
    sample = inference.sample
    target = Target("averaged", {"values": values})
    return inference.curve(
        target,
        sample.columns[:1],
        inference.model.domain(values),
        f"structural {sample.response}",
        sample.X[:, :1],
    )


@dataclass(frozen=True, eq=False, repr=False)
class TriangularFit(GeneratedFit):
    """A structural function estimated with a control variable."""

    @property
    def structural(self) -> Curve:
        """The mean of Y if x were set from outside, averaged over any covariates."""
        return self.curves["structural"]

    def structural_at(self, **covariates: Any) -> Curve:
        """The structural function with some covariates at chosen values."""
        return structural_curve(self.inference, read_values(self.inference.sample, covariates))

    @property
    def average_derivative(self) -> Estimate:
        """The mean slope in x, over the rows that are not at a point mass.

        In the nonseparable model it is E ∂m(X, V)/∂x. That needs no common support, and is not
        the mean slope of the structural function.
        """
        return self.estimates["average derivative"]

    def marginal_effects(self, level: float = 0.95) -> pd.DataFrame:
        """A table of the average derivative in x and in each covariate, with the control fixed.

        A category has each level's average contrast with its first.
        """
        sample, estimate = self.inference.sample, self.inference.estimate
        rows = {sample.names[0]: self.average_derivative}
        for column in (sample.columns[j] for j in sample.roles["covariates"]):
            for code, label in enumerate(column.expand(np.empty(0))[0], 1):
                if column.name == self.joint and column.levels:
                    rows[label] = estimate(Target("contrast", {"code": code}), label)
                elif column.name == self.joint:
                    rows[label] = estimate(Target("average_slope", {"j": 1}), label)
                elif label in self.coefficients:
                    rows[label] = self.coefficients[label]
                else:
                    rows[label] = estimate(Target("slope_of_component", {"name": label}), label)
        return estimates_table(sharing_refits({}, rows)[1], level)

    @property
    def joint(self) -> str | None:
        """The covariate that is allowed to interact with x, if any."""
        return self.inference.model.joint

    @property
    def coefficients(self) -> dict[str, Any]:
        """The coefficients of the linear covariates."""
        additive = self.inference.model.additive
        names = additive.coefficients if additive else ()
        return ByLabel({name: self.estimates[name] for name in names})
