"""What the two triangular models share: Y depends on X, and X on instruments Z."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.concurvity import refuse_exact
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import Model
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_option
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.sample import Sample, read_sample
from nplearn.generated.result import GeneratedFit, contributions, read_values
from nplearn.generated.stages import Regression, Stages, layout, settle_first_stage, settle_joint
from nplearn.generated.strength import Strength, checked_strength
from nplearn.generated.surface import quantile_groups
from nplearn.smoothing.distribution import fit_distribution
from nplearn.smoothing.local_fit import LocalFit

CONTROL = "control"
LEAST_ROWS = 50


@dataclass(frozen=True)
class Triangle:
    """The specification. In the sample, column 0 is the endogenous x."""

    control: str  # "residual", "rank" or "given"
    first_stage: str
    linear: tuple[str, ...]
    joint: str | None = None

    def first_model(self, sample: Sample) -> Model:
        exogenous = sample.select(sample.roles["instruments"] + sample.roles["covariates"])
        return layout(exogenous.explaining(sample.X[:, 0], sample.names[0]), self.linear)

    def generate(self, sample: Sample, stages: Stages) -> tuple[Regression | None, Array]:
        """The first stage, and the control V."""
        if self.control == "given":
            return None, sample.X[:, sample.roles["given"][0]]
        model = self.first_model(sample)
        first = stages.regress("first", model, self.first_stage)
        if first.residuals.std() < 1e-4 * model.sample.y.std():
            raise ValueError(
                f"{sample.names[0]!r} is a function of {model.sample.names}, "
                "so it is not endogenous"
            )
        if self.control == "residual":
            return first, first.residuals
        # X and its residual have the same rank given Z, and the residual's varies less with Z.
        given = (
            model.sample
            if len(model.sample.columns) <= 2
            else model.sample.select([]).adding(first.fitted, "fitted")
        )
        distribution = fit_distribution(
            given.explaining(first.residuals, "residual"), 1, stages.bandwidth("rank")
        )
        stages.twins["rank"] = distribution.bandwidth
        return first, distribution.ranks

    def second_model(self, sample: Sample, v: Array, pair: tuple[str, ...] = ()) -> Model:
        """x, the covariates and V, additively but for one ``pair``."""
        columns = sample.select([0, *sample.roles["covariates"]]).adding(v, CONTROL)
        return layout(columns, self.linear, [pair] if pair else [])

    def kernel_sample(self, sample: Sample, v: Array, additive: AdditiveFit | None) -> Sample:
        """(x, the joint covariate, V), with the other covariates' terms taken out of y."""
        others = [j for j in sample.roles["covariates"] if sample.names[j] != self.joint]
        y = sample.y
        if additive is not None:
            y = y - contributions(additive, [sample.names[j] for j in others], sample.X[:, others])
        return (
            sample.select(self.arguments(sample)).adding(v, CONTROL).explaining(y, sample.response)
        )

    def arguments(self, sample: Sample) -> list[int]:
        """The columns of the structural surface."""
        return [0, sample.names.index(self.joint)] if self.joint else [0]

    def has_other_covariates(self, sample: Sample) -> bool:
        return len(sample.roles["covariates"]) > bool(self.joint)


def read_triangle(
    x: Data,
    y: Data,
    instruments: Data,
    covariates: Data,
    options: dict[str, Any],
    allowed: tuple[str, ...],
    **sampling: Any,
) -> tuple[Sample, Triangle, Strength, Stages]:
    """Check the data and the instruments, and settle the options left to "auto"."""
    control = options["control"]
    named = isinstance(control, str)
    if named:
        check_option("control", control, allowed)
    given = (
        None
        if named
        else control.rename("given control")
        if hasattr(control, "rename")
        else control
    )
    inputs = {"x": x, "instruments": instruments, "covariates": covariates, "given": given}
    sample = read_sample(inputs, y, least=LEAST_ROWS, **sampling)
    if sample.roles["x"] != [0] or sample.columns[0].levels:
        raise ValueError(
            "x must be one continuous column; for a binary treatment use marginal_treatment_effect"
        )
    linear = tuple(sample.names[j] for j in sample.positions(options["linear"]))
    if sample.names[0] in linear:
        raise ValueError(
            "linear is for covariates and instruments; for a straight "
            f"line in {sample.names[0]!r} use 2SLS"
        )
    if not named and (
        options["first_stage"] != "auto" or not isinstance(options["first_bandwidth"], str)
    ):
        raise ValueError("first_stage and first_bandwidth do not apply when the control is given")
    strength = checked_strength(sample, sample.X[:, 0], sample.names[0])
    triangle = Triangle(control if named else "given", options["first_stage"], linear)
    first = triangle.first_model(sample)
    first.check_size()
    refuse_exact(Model(first.sample, ()) if triangle.first_stage == "linear" else first)
    refuse_exact(layout(sample.select([0, *sample.roles["covariates"]]), linear))
    triangle = replace(triangle, first_stage=settle_first_stage(triangle.first_stage, first))
    stages = Stages({"first": options["first_bandwidth"], "second": options["bandwidth"]})
    count = len(sample.roles["covariates"])
    joint = None
    if options["joint"] is not None and (count or options["joint"] != "auto"):
        v = triangle.generate(sample, Stages(stages.given))[1]
        joint = settle_joint(
            options["joint"], triangle.second_model(sample, v), list(range(1, count + 1))
        )
    return sample, replace(triangle, joint=joint), strength, stages


@dataclass(frozen=True, eq=False)
class Solved:
    """A fitted triangular model. A subclass says what its structural surface is."""

    sample: Sample
    triangle: Triangle
    first: Regression | None
    generated: Array
    additive: AdditiveFit | None
    pilot: LocalFit | None

    @property
    def bandwidth(self) -> Any:
        return (self.pilot or self.additive).bandwidth  # type: ignore[union-attr]

    def surface(self, points: Array) -> Array:
        """The structural function of x and any joint covariate, the others averaged out."""
        raise NotImplementedError

    def slices(self, values: dict[str, float], x: Array) -> tuple[Array, Array]:
        """Points of the surface behind each x, and the weights that average them."""
        joint = self.triangle.joint
        if joint is None:
            return x, np.ones(1)
        if joint in values:
            z, shares = np.array([values[joint]]), np.ones(1)
        else:
            z, shares, _ = quantile_groups(
                self.sample, self.sample.X[:, self.sample.names.index(joint)], 10
            )
        return np.column_stack([np.repeat(x, len(z)), np.tile(z, len(x))]), shares

    def structural(self, x: Array, values: dict[str, float]) -> Array:
        """The structural function with some covariates at ``values``, and the rest averaged."""
        points, shares = self.slices(values, x)
        result = self.surface(points).reshape(len(x), -1) @ shares
        others = {name: value for name, value in values.items() if name != self.triangle.joint}
        if others and self.additive:
            result += contributions(self.additive, list(others), np.array([list(others.values())]))
        return result

    def domain(self, values: dict[str, float]) -> Domain:
        """Where the structural function is identified."""
        raise NotImplementedError


def structural_curve(refits: Any, values: dict[str, float]) -> Curve:
    sample = refits.sample
    target = partial(Solved.structural, values=values)
    return refits.curve(
        target,
        sample.columns[:1],
        refits.solved.domain(values),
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
        return structural_curve(self.refits, read_values(self.refits.sample, covariates))

    @property
    def joint(self) -> str | None:
        """The covariate that is allowed to interact with x, if any."""
        return self.refits.solved.triangle.joint

    @property
    def coefficients(self) -> dict[str, Any]:
        """The coefficients of the linear covariates."""
        additive = self.refits.solved.additive
        return {name: self.estimates[name] for name in (additive.coefficients if additive else ())}
