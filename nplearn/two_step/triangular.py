"""What the two triangular models share: Y depends on X, and X on instruments Z."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.concurvity import refuse_exact
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.model import Model
from nplearn.core.arrays import Array, Data, Function
from nplearn.core.cautions import check_option
from nplearn.core.columns import ByLabel
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.frames import renamed
from nplearn.core.least_squares import Span
from nplearn.core.masses import end_masses
from nplearn.core.sample import Sample, read_sample
from nplearn.two_step.controls import explains_more, residual_varies
from nplearn.two_step.first_stage import FirstStage, first_model, from_given, predict
from nplearn.two_step.ranks import RankScale, normal_scores, rank_by_regression, rank_of_residual
from nplearn.two_step.result import GeneratedFit, contributions, read_values
from nplearn.two_step.stages import Regression, Stages, layout, settle_first_stage, settle_joint
from nplearn.two_step.strength import Strength, checked_instruments
from nplearn.two_step.surface import quantile_groups

CONTROL = "control"
LEAST_ROWS = 50
RESIDUAL, RESIDUAL_RANK, REGRESSION_RANK = (
    "residual",
    "rank of the residual",
    "rank, by distribution regression",
)
GIVEN, GIVEN_RANK = "given", "given rank"


@dataclass(frozen=True, eq=False)
class Control:
    """The control of every row, and the scale on which the second stage smooths it."""

    first: FirstStage
    values: Array
    unmoved: Array  # x at the row's own covariates and control, but with average instruments
    scale: Function = np.asarray

    @property
    def scaled(self) -> Array:
        return self.scale(self.values)


@dataclass(frozen=True)
class Triangle:
    """The specification. In the sample, column 0 is the endogenous x."""

    control: str
    first_stage: str
    linear: tuple[str, ...]
    joint: str | None = None
    masses: tuple[float, ...] = ()  # values of x at which the control is only bounded

    def first_model(self, sample: Sample) -> Model:
        if self.control == REGRESSION_RANK:
            name = f"normal score of {sample.names[0]}"
            return first_model(sample, normal_scores(sample), name, self.linear)
        return first_model(sample, sample.X[:, 0], sample.names[0], self.linear)

    def generate(self, sample: Sample, stages: Stages) -> Control:
        """The first stage, and the control V."""
        x, normal = sample.X[:, 0], RankScale.normal(len(sample))
        if self.control in (GIVEN, GIVEN_RANK):
            v = sample.X[:, sample.roles["given"][0]]
            scale: Function = normal if self.control == GIVEN_RANK else np.asarray
            first = from_given(sample, v, self.linear)
            unmoved = x - Span.of(sample.weights, first.covariate_index, scale(v)).residuals(x)
            return Control(first, v, unmoved, scale)
        model = self.first_model(sample)
        first = predict("first", sample, model, self.first_stage, self.linear, stages)
        if first.generated.std() < 1e-4 * model.sample.y.std():
            raise ValueError(
                f"the first stage fits {sample.names[0]!r} exactly. Either it is a function of "
                f"{model.sample.names}, so it is not endogenous, or first_bandwidth is too small"
            )
        if self.control == REGRESSION_RANK:
            return Control(first, *rank_by_regression(sample, first, stages), normal)
        unmoved = x - (first.instrument_index - sample.mean(first.instrument_index))
        if self.control == RESIDUAL_RANK:
            ranks, scale = rank_of_residual(sample, first, stages), RankScale.of(first.generated)
            return Control(first, ranks, unmoved - first.generated + scale(ranks), scale)
        return Control(first, first.generated, unmoved)

    def off_the_masses(self, sample: Sample) -> Array:
        """Which rows have a known control, so that the second stage can use them."""
        return ~np.isin(sample.X[:, 0], self.masses)

    def facts(self, sample: Sample) -> dict[str, str]:
        """The summary's lines on the control."""
        facts = {"control": self.control}
        if self.masses:
            where = " and ".join(f"{value:.4g}" for value in self.masses)
            count = (~self.off_the_masses(sample)).sum()
            facts[f"mass at {sample.names[0]} = {where}"] = f"{count} rows, in the first stage only"
        return facts

    def second_model(self, sample: Sample, v: Array, pair: tuple[str, ...] = ()) -> Model:
        """x, the covariates and V, additively but for one ``pair``."""
        columns = sample.select([0, *sample.roles["covariates"]]).adding(v, CONTROL)
        return layout(columns, self.linear, [pair] if pair else [])

    def other_covariates(self, sample: Sample) -> list[int]:
        """Those that shift y additively: all but the joint one."""
        return [j for j in sample.roles["covariates"] if sample.names[j] != self.joint]

    def arguments(self, sample: Sample) -> list[int]:
        """The columns of the structural surface."""
        return [0, sample.names.index(self.joint)] if self.joint else [0]


def _settle_control(
    triangle: Triangle, other: Triangle, sample: Sample, stages: Stages, separable: bool
) -> Triangle:
    """The model whose control is based on the residual, unless the data call for the other."""
    if masses := end_masses(sample.X[:, 0]):
        triangle = replace(other, masses=tuple(masses))
        if (count := triangle.off_the_masses(sample).sum()) < LEAST_ROWS:
            raise ValueError(
                f"too few rows: {sample.names[0]!r} is piled up at {masses}, where its control is "
                f"unknown. This needs {LEAST_ROWS} other rows, and has {count}"
            )
        return triangle
    usual = triangle.generate(sample, stages)
    if not residual_varies(sample, usual.first):
        return triangle
    rank = other.generate(sample, stages)
    firsts = [usual.first, rank.first]
    keep = explains_more(sample, firsts, usual.scaled, rank.scaled, separable)
    return triangle if keep else other


def read_triangle(
    x: Data,
    y: Data,
    instruments: Data,
    covariates: Data,
    options: dict[str, Any],
    separable: bool,
    **sampling: Any,
) -> tuple[Sample, Triangle, Strength, Stages]:
    """Check the data and the instruments, and settle the options left to "auto"."""
    control = options["control"]
    named = isinstance(control, str)
    if named:
        check_option("control", control, ("auto", "residual", "rank") if separable else ("rank",))
    given = None if named else renamed(control, "control", "given control")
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
    for j in () if separable else sample.roles["given"]:
        if sample.X[:, j].min() < 0 or sample.X[:, j].max() > 1:
            raise ValueError("control must hold ranks from 0 to 1")
    stages = Stages({"first": options["first_bandwidth"], "second": options["bandwidth"]})
    sample, strength = checked_instruments(sample, 0, stages.is_automatic("first", "second"))
    if named:
        kind = RESIDUAL_RANK if control == "rank" else RESIDUAL
    else:
        kind = GIVEN if separable else GIVEN_RANK
    triangle = Triangle(kind, options["first_stage"], linear)
    first = triangle.first_model(sample)
    first.check_size()
    refuse_exact(Model(first.sample, ()) if triangle.first_stage == "linear" else first)
    refuse_exact(layout(sample.select([0, *sample.roles["covariates"]]), linear))
    # An interaction among the covariates alone can stay in the residual, where it does no harm.
    how = settle_first_stage(triangle.first_stage, first, len(sample.roles["instruments"]))
    triangle = replace(triangle, first_stage=how)
    if named and control != "residual" and stages.is_automatic("first", "second"):
        # Columns that multiply in a skewed x add in its normal score.
        how = "additive" if options["first_stage"] == "auto" else how
        by_regression = replace(triangle, control=REGRESSION_RANK, first_stage=how)
        triangle = _settle_control(triangle, by_regression, sample, Stages(stages.given), separable)
    count = len(sample.roles["covariates"])
    joint = None
    if options["joint"] is not None and (count or options["joint"] != "auto"):
        v, rows = (
            triangle.generate(sample, Stages(stages.given)).scaled,
            triangle.off_the_masses(sample),
        )
        model = triangle.second_model(sample.take(rows), v[rows])
        joint = settle_joint(options["joint"], model, list(range(1, count + 1)))
    return sample, replace(triangle, joint=joint), strength, stages


@dataclass(frozen=True, eq=False)
class Solved:
    """A fitted triangular model. A subclass says what its structural surface is."""

    sample: Sample
    triangle: Triangle
    control: Control
    additive: AdditiveFit | None  # holds the terms of the covariates
    tilt: float  # the slope of a line in x that is added to the smoother's estimate

    @property
    def first(self) -> Regression | None:
        return self.control.first.fit

    @property
    def generated(self) -> Array:
        return self.control.values

    def line(self, points: Array) -> Array:
        return self.tilt * (points[:, 0] - self.sample.mean(self.sample.X[:, 0]))

    def mean_over_the_rows(self, values: Array) -> float:
        """The mean of values that are given for the rows off any mass."""
        weights = self.sample.weights[self.triangle.off_the_masses(self.sample)]
        return float(np.average(values, weights=weights))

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
            names, X = list(others), self.sample.X[:, self.sample.positions(list(others))]
            result += contributions(self.additive, names, np.array([list(others.values())]))
            result -= self.sample.mean(contributions(self.additive, names, X))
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
        names = additive.coefficients if additive else ()
        return ByLabel({name: self.estimates[name] for name in names})
