"""What the two triangular models share: Y depends on X, and X on instruments Z."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.concurvity import refuse_exact
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Data, Function
from nplearn.core.cautions import check_option
from nplearn.core.frames import renamed
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.masses import end_masses
from nplearn.core.options import ControlKind, FirstStageKind
from nplearn.core.sample import Sample, read_sample
from nplearn.two_step.controls import explains_more, residual_varies
from nplearn.two_step.defaults import settle_first_stage, settle_joint, terms_of
from nplearn.two_step.distribution_regression import RegressionRank
from nplearn.two_step.first_stage import FirstStage, first_terms, fit_first_stage, from_given
from nplearn.two_step.ranks import RankScale, ResidualRank, normal_scores
from nplearn.two_step.stages import Stages, Tuner
from nplearn.two_step.strength import Strength, checked_instruments
from nplearn.two_step.units import RowErrors

CONTROL = "control"
LEAST_ROWS = 50  # fewer cannot support a curve in x and another in the control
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
    rank: ResidualRank | RegressionRank | None = None  # its estimate, if it is not a residual

    def influence(self, per_row: RowErrors) -> Influence:
        """The error of each row's ``scaled`` control. A residual's is minus that of the fit."""
        return self.rank.influence(per_row) if self.rank else -1.0 * self.first.influence(per_row)

    @property
    def scaled(self) -> Array:
        return self.scale(self.values)


@dataclass(frozen=True)
class Triangle:
    """The specification. In the sample, column 0 is the endogenous x."""

    control: str
    first_stage: FirstStageKind
    linear: tuple[str, ...]
    joint: str | None = None
    masses: tuple[float, ...] = ()  # values of x at which the control is only bounded

    def first_terms(self, sample: Sample) -> Terms:
        if self.control == REGRESSION_RANK:
            name = f"normal score of {sample.names[0]}"
            return first_terms(sample, normal_scores(sample), name, self.linear)
        return first_terms(sample, sample.X[:, 0], sample.names[0], self.linear)

    def generate(self, sample: Sample, stages: Stages) -> Control:
        """The first stage, and the control V."""
        key = sample, self.control, self.first_stage
        return stages.once(key, partial(self._generate, sample, stages))

    def _generate(self, sample: Sample, stages: Stages) -> Control:
        x, normal = sample.X[:, 0], RankScale.normal(len(sample))
        if self.control in (GIVEN, GIVEN_RANK):
            v = sample.X[:, sample.roles["given"][0]]
            scale: Function = normal if self.control == GIVEN_RANK else np.asarray
            first = from_given(sample, v, self.linear)
            unmoved = x - Span.of(sample.weights, first.covariate_index, scale(v)).residuals(x)
            return Control(first, v, unmoved, scale)
        terms = self.first_terms(sample)
        first = fit_first_stage(sample, terms, self.first_stage, self.linear, stages)
        if first.generated.std() < 1e-4 * terms.sample.y.std():
            raise ValueError(
                f"the first stage fits {sample.names[0]!r} exactly. Either it is a function of "
                f"{terms.sample.names}, so it is not endogenous, or first_bandwidth is too small"
            )
        if self.control == REGRESSION_RANK:
            probits = RegressionRank.of(sample, first, stages)
            return Control(first, probits.values, probits.unmoved(), normal, probits)
        unmoved = x - (first.instrument_index - sample.mean(first.instrument_index))
        if self.control == RESIDUAL_RANK:
            rank = ResidualRank.of(sample, first, stages)
            ranks, scale = rank.distribution.ranks, rank.scale
            return Control(first, ranks, unmoved - first.generated + scale(ranks), scale, rank)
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

    def second_terms(self, sample: Sample, v: Array, pair: tuple[str, ...] = ()) -> Terms:
        """x, the covariates and V, additively but for one ``pair``."""
        columns = sample.select([0, *sample.roles["covariates"]]).adding(v, CONTROL)
        return terms_of(columns, self.linear, [pair] if pair else [])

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
    *,
    control: Any,
    linear: Any,
    joint: str | None,
    first_stage: FirstStageKind,
    tuner: Tuner,
    separable: bool,
    **sampling: Any,
) -> tuple[Sample, Triangle, Strength]:
    """Check the data and the instruments, and settle the options left to "auto"."""
    named = isinstance(control, str)
    if named:
        check_option("control", control, ControlKind if separable else ("rank",))
    given = None if named else renamed(control, "control", "given control")
    inputs = {"x": x, "instruments": instruments, "covariates": covariates, "given": given}
    sample = read_sample(inputs, y, least=LEAST_ROWS, **sampling)
    if sample.roles["x"] != [0] or sample.columns[0].levels:
        raise ValueError(
            "x must be one continuous column; for a binary treatment use marginal_treatment_effect"
        )
    linear = tuple(sample.names[j] for j in sample.positions(linear))
    if sample.names[0] in linear:
        raise ValueError(
            "linear is for covariates and instruments; for a straight "
            f"line in {sample.names[0]!r} use 2SLS"
        )
    if not named and (first_stage != "auto" or not isinstance(tuner.given["first"], str)):
        raise ValueError("first_stage and first_bandwidth do not apply when the control is given")
    for j in () if separable else sample.roles["given"]:
        if sample.X[:, j].min() < 0 or sample.X[:, j].max() > 1:
            raise ValueError("control must hold ranks from 0 to 1")
    automatic = tuner.is_automatic("first", "second")
    sample, strength = checked_instruments(sample, 0, automatic)
    if named:
        kind = RESIDUAL_RANK if control == "rank" else RESIDUAL
    else:
        kind = GIVEN if separable else GIVEN_RANK
    triangle = Triangle(kind, first_stage, linear)
    first = triangle.first_terms(sample)
    first.check_size()
    refuse_exact(Terms(first.sample) if triangle.first_stage == "linear" else first)
    refuse_exact(terms_of(sample.select([0, *sample.roles["covariates"]]), linear))
    # An interaction among the covariates alone can stay in the residual, where it does no harm.
    how = settle_first_stage(triangle.first_stage, first, len(sample.roles["instruments"]))
    triangle = replace(triangle, first_stage=how)
    if named and control != "residual" and automatic:
        # Columns that multiply in a skewed x add in its normal score.
        how = "additive" if first_stage == "auto" else how
        by_regression = replace(triangle, control=REGRESSION_RANK, first_stage=how)
        triangle = _settle_control(triangle, by_regression, sample, tuner, separable)
    count = len(sample.roles["covariates"])
    if joint is not None and (count or joint != "auto"):
        v, rows = (
            triangle.generate(sample, tuner).scaled,
            triangle.off_the_masses(sample),
        )
        terms = triangle.second_terms(sample.take(rows), v[rows])
        triangle = replace(triangle, joint=settle_joint(joint, terms, list(range(1, count + 1))))
    return sample, triangle, strength
