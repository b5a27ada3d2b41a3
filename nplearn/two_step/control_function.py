"""The additive triangular model: E[Y | X, W, V] = μ(X, W) + λ(V), with V = X - E[X | Z, W]."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from nplearn.additive.fit import DOUBTFUL, AdditiveFit
from nplearn.additive.hypotheses import component_is
from nplearn.core.arrays import Array, Data, Function, Seed
from nplearn.core.cautions import SupportWarning, check_option, warn
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import HypothesisTest
from nplearn.core.options import Degree, FirstStageKind, Missing
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.distribution import mid_ranks
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.refits import Refits
from nplearn.two_step.result import additive_terms
from nplearn.two_step.second_stage import (
    additive_in_the_control,
    held_covariates,
    kernel_regression,
    kernel_sample,
    kernel_tilt,
    tilt,
)
from nplearn.two_step.stages import Stages, layout
from nplearn.two_step.surface import partial_mean, quantile_groups, range_near
from nplearn.two_step.triangular import (
    CONTROL,
    Solved,
    Triangle,
    TriangularFit,
    read_triangle,
    structural_curve,
)

Method = Literal["backfitting", "integration"]


@dataclass(frozen=True, eq=False)
class Separable(Solved):
    """μ and λ. As E e = 0, λ is centred and μ takes the intercept."""

    def control_function(self, v: Array) -> Array:
        raise NotImplementedError

    def average_derivative(self) -> float:
        raise NotImplementedError

    def domain(self, values: dict[str, float]) -> Domain:
        used = self.sample.X[self.triangle.off_the_masses(self.sample)]
        x = used[:, :1]
        if self.triangle.joint in values:
            # At a chosen value of the joint covariate, only the x seen near it count.
            z = used[:, self.sample.names.index(self.triangle.joint)]
            distance = np.abs(z - values[self.triangle.joint])
            x = x[distance <= np.quantile(distance, 0.25)]
        return Domain.around(
            x, f"{self.sample.names[0]!r} is beyond the data, [{x.min():.4g}, {x.max():.4g}]"
        )


@dataclass(frozen=True, eq=False)
class Backfitted(Separable):
    """μ is the first component of one additive fit, and λ the last of another."""

    additive: AdditiveFit
    structure: AdditiveFit
    level: float  # as E e = 0, the mean of y less the first component
    scale: Function  # from the control to the argument of its component

    @property
    def bandwidth(self) -> Bandwidth:
        both = join([self.structure.bandwidth, self.additive.bandwidth])
        return both.select([name for name in [*self.sample.names, CONTROL] if name in both.names])

    @property
    def component(self) -> Curve:
        return self.structure.components[self.sample.names[0]]

    def surface(self, points: Array) -> Array:
        return self.level + self.line(points) + self.component.evaluate(points)

    def control_function(self, v: Array) -> Array:
        return self.additive.components[CONTROL].evaluate(self.scale(v))

    def average_derivative(self) -> float:
        part = self.structure.model.parts[0]
        return float(part.mean(self.component.slopes(part.X)[:, 0]) + self.tilt)


@dataclass(frozen=True, eq=False)
class Integrated(Separable):
    """Marginal integration: μ and λ are averages of one kernel regression, the pilot."""

    pilot: LocalFit
    v: Array  # every row's control, on the pilot's scale
    scale: Function

    @property
    def bandwidth(self) -> Bandwidth:
        return self.pilot.bandwidth

    def surface(self, points: Array) -> Array:
        if self.pilot.bandwidth.automatic or len(self.v) > 2_000:
            v, q, _ = quantile_groups(self.sample, self.v, 40)
        else:
            v, q = self.v, self.sample.weights / len(self.sample)
        kept = list(range(points.shape[1]))
        return partial_mean(self.pilot, kept, points, v[:, None], q) + self.line(points)

    def control_function(self, v: Array) -> Array:
        X = self.pilot.sample.X
        evenly = np.linspace(0, len(X) - 1, 62)[1:-1].astype(int)
        nodes = X[np.argsort(X[:, 0], kind="stable")[evenly], :-1]
        centres, shares, _ = quantile_groups(self.sample, self.v, 40)
        points = np.vstack([self.scale(v), centres[:, None]])
        g = partial_mean(self.pilot, [X.shape[1] - 1], points, nodes, np.full(60, 1 / 60))
        return g[: len(v)] - shares @ g[len(v) :]

    def average_derivative(self) -> float:
        return self.mean_over_the_rows(self.pilot.slopes_at_the_rows(0)) + self.tilt


def solve(
    triangle: Triangle, method: str, degree: Any, sample: Sample, stages: Stages
) -> Separable:
    control, automatic = triangle.generate(sample, stages), stages.is_automatic("second")
    scale = control.scale if automatic else np.asarray
    if method == "backfitting":
        structure, additive = additive_in_the_control(triangle, sample, control, degree, stages)
        errors, slope = sample.y, 0.0
        if automatic:
            X = sample.X[:, triangle.arguments(sample)]
            errors = sample.y - structure.components[sample.names[0]].evaluate(X)
            slope = tilt(triangle, sample, control, errors)
        return Backfitted(
            sample, triangle, control, additive, slope, structure, sample.mean(errors), scale
        )
    columns, covariates = kernel_sample(triangle, sample, control, True, stages)
    # Averaging over V removes variance but not bias, so the pilot is undersmoothed.
    pilot = kernel_regression(columns, 1 + automatic if degree == "auto" else degree, 0.9, stages)
    slope = kernel_tilt(triangle, sample, control, pilot, stages)
    return Integrated(
        sample, triangle, control, covariates, slope, pilot, scale(control.values), scale
    )


def _off_the_data(X: Array, ranks: Array, x: Array) -> Array:
    low, high = range_near(x, X, ranks)
    return high - low < 1 - DOUBTFUL


def _marked(structural: Curve, solved: Separable) -> Curve:
    """Integration needs each x to meet the whole range of V; say where it does not."""
    X = solved.sample.X[:, :1]
    doubtful = partial(_off_the_data, X, mid_ranks(solved.generated))
    if (share := doubtful(np.quantile(X, np.arange(0.01, 1, 0.02), axis=0)).mean()) > DOUBTFUL:
        warn(
            f"for {share:.0%} of the rows, over {DOUBTFUL:.0%} of the averaging over the control "
            "falls where there are no data. The curve is extrapolated there, "
            "and plotted dotted. Use method='backfitting'",
            SupportWarning,
        )
    return replace(structural, doubtful=doubtful)


@dataclass(frozen=True, eq=False, repr=False)
class ControlFunctionFit(TriangularFit):
    """The result of :func:`control_function`."""

    @property
    def control_function(self) -> Curve:
        """λ(v) = E[e | V = v], of a residual or a rank. It is zero if x is exogenous."""
        return self.curves["control function"]

    @cached_property
    def surface(self) -> Curve:
        """μ as a function of x and the ``joint`` covariate together."""
        if self.joint is None:
            raise ValueError("no covariate enters jointly with x; name one with joint=")
        part = self.refits.sample.select(self.refits.solved.triangle.arguments(self.refits.sample))
        domain = Domain.around(part.X, f"{part.names} are beyond the data")
        return self.refits.curve(
            type(self.refits.solved).surface, part.columns, domain, self.structural.label, part.X
        )

    @property
    def average_derivative(self) -> Any:
        """The mean slope of μ in x, over the rows that are not at a point mass."""
        return self.estimates["average derivative"]

    def exogeneity_test(
        self, *, draws: int = 999, rng: Seed = 0, n_jobs: int | None = None
    ) -> HypothesisTest:
        """Test that λ is zero, by :func:`component_test` on the generated control.

        Under that null an error in the control changes nothing, so the first stage need
        not be refitted.
        """
        solved = self.refits.solved
        used, held = held_covariates(solved.triangle, solved.sample, solved.control)
        v = solved.control.scaled[solved.triangle.off_the_masses(solved.sample)]
        terms = [f"covariate term {k}" for k in range(held.Q.shape[1])]
        columns = used.select(solved.triangle.arguments(used)).adding(held.Q, *terms)
        pairs = [(0, 1)] if self.joint else []
        model = layout(columns.adding(v, CONTROL), tuple(terms), pairs)
        test = component_is(
            model, len(model.sample.columns) - 1, "zero", "auto", draws, rng, n_jobs
        )
        return HypothesisTest(
            f"{solved.sample.names[0]} is exogenous", test.statistic, test.pvalue, test.draws
        )


def control_function(
    x: Data,
    y: Data,
    *,
    instruments: Data,
    covariates: Data = None,
    joint: str | None = "auto",
    linear: Any = (),
    control: Any = "auto",
    method: Method = "backfitting",
    degree: Degree = "auto",
    bandwidth: Any = "auto",
    first_stage: FirstStageKind = "auto",
    first_bandwidth: Any = "auto",
    draws: int = 200,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> ControlFunctionFit:
    """Estimate Y = μ(X, W) + e when X is endogenous (Newey, Powell and Vella, 1999).

    The first stage generates the control V from X. If E[e | Z, W, V] = E[e | V], the
    regression of Y on (X, W, V) is additive, and its part in (X, W) is μ. Irrelevant
    instruments are refused, and weak ones warn.

    With automatic bandwidths, only the instruments' variation identifies μ: whatever the first
    stage made of the covariates is held fixed. With many instruments each row is left out of its
    own first stage. Numeric bandwidths give the plain two steps of the lecture.

    Parameters
    ----------
    x, y : array_like
        The endogenous regressor, which must be continuous, and the response.
    instruments : array_like or DataFrame
        Variables Z that move x but are excluded from μ.
    covariates : array_like or DataFrame, optional
        Exogenous variables W. They enter both stages additively, discrete ones linearly.
    joint : "auto", None or a covariate's name
        A continuous covariate that may interact freely with x. ``"auto"`` picks one only
        if a test finds the interaction at the 0.2% level.
    linear : names
        Continuous covariates or instruments that enter as straight lines.
    control : {"auto", "residual", "rank"} or array_like
        V as the first-stage residual; as the conditional rank of x, which suits a skewed x or
        one whose spread depends on Z; or known values, which gives the oracle. ``"auto"`` is the
        residual if its distribution does not change with the first stage's fit, or if it
        explains y clearly better than the rank, and at any numeric bandwidth. Otherwise it is
        the rank. The summary says which. Rows at a point mass at either end of x have no known
        rank, so they are used in the first stage only.
    method : {"backfitting", "integration"}
        Smooth backfitting, or marginal integration of a kernel regression over V.
    degree, bandwidth
        Of the second stage, as in :func:`smooth_backfitting`. Its columns are x, the
        smooth covariates (for integration, only the joint one) and ``"control"``.
    first_stage : {"auto", "additive", "kernel", "linear"}
        ``"auto"`` is additive, unless it has up to three columns, and an instrument clearly
        interacts with another.
    first_bandwidth : "auto", float, sequence, mapping or Bandwidth
        For the instruments and then the covariates.
    draws, rng, n_jobs
        Of the refits behind the bands, as in :func:`bootstrap`. Up to 100 clusters are left out
        one at a time instead.
    weights, groups, missing
        As in :func:`smooth_backfitting`; they apply to every stage.

    See Also
    --------
    nplearn.textbook.control_function_backfitting, nplearn.textbook.control_function_integration
        The formula in a few lines of numpy, from lecture 11.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> z, v = rng.normal(size=(2, 5000))
    >>> x = z + v
    >>> y = x + v + 0.1 * rng.normal(size=5000)  # least squares finds a slope of 1.5
    >>> round(npl.control_function(x, y, instruments=z).average_derivative, 1)
    1.0
    """
    check_option("method", method, Method)
    check_option("degree", degree, ("auto", 0, 1, 2))
    options = {"control": control, "linear": linear, "joint": joint, "first_stage": first_stage}
    options |= {"bandwidth": bandwidth, "first_bandwidth": first_bandwidth}
    sample, triangle, strength, stages = read_triangle(
        x,
        y,
        instruments,
        covariates,
        options,
        separable=True,
        weights=weights,
        groups=groups,
        missing=missing,
    )
    solver = partial(solve, triangle, method, degree)
    refits = Refits(solver, sample, stages, draws, rng, n_jobs)
    kind = type(refits.solved)
    v = refits.solved.generated[triangle.off_the_masses(sample), None]
    curves = {
        "structural": structural_curve(refits, {}),
        "control function": refits.curve(
            kind.control_function, (Column(CONTROL),), Domain.around(v), "control function", v
        ),
    }
    if method == "integration":
        curves["structural"] = _marked(curves["structural"], refits.solved)
    estimates = {
        "average derivative": refits.estimate(kind.average_derivative, "average derivative")
    }
    smooth, coefficients = additive_terms(
        refits, [sample.names[j] for j in sample.roles["covariates"]]
    )
    low, high = np.quantile(sample.X[:, 0], [0.05, 0.95])
    facts = {
        "second stage": method,
        **triangle.facts(sample),
        f"interacts with {sample.names[0]}": triangle.joint or "nothing",
        "support": "[{:.4g}, {:.4g}]".format(*curves["structural"].support)
        + f", 90% in [{low:.4g}, {high:.4g}]",
    }
    return ControlFunctionFit(
        "Control function", refits, strength, curves | smooth, estimates | coefficients, facts
    )
