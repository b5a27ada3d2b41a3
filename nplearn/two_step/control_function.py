"""The additive triangular model: E[Y | X, W, V] = μ(X, W) + λ(V), with V = X - E[X | Z, W]."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nplearn.additive.hypotheses import component_is
from nplearn.additive.solution import DOUBTFUL
from nplearn.core.arrays import Array, Data, Seed, mid_ranks
from nplearn.core.cautions import SupportWarning, check_option, warn
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import HypothesisTest
from nplearn.core.options import AutoBandwidths, ControlKind, Degree, FirstStageKind, Keys, Missing
from nplearn.core.sample import Sample
from nplearn.two_step.covariates import additive_terms
from nplearn.two_step.defaults import terms_of
from nplearn.two_step.inference import Inference, Target, sharing_refits, unless_weak
from nplearn.two_step.second_stage import (
    additive_in_the_control,
    held_covariates,
    kernel_in_the_control,
    kernel_tilt,
    tilt,
)
from nplearn.two_step.separable import Backfitted, Integrated, Separable
from nplearn.two_step.stages import Stages, Tuner
from nplearn.two_step.structural import TriangularFit, structural_curve
from nplearn.two_step.surface import range_near
from nplearn.two_step.triangular import CONTROL, Triangle, read_triangle
from nplearn.two_step.triangular_expansion import BackfittedExpansion, IntegratedExpansion

Method = Literal["backfitting", "integration"]


def by_backfitting(
    triangle: Triangle, degree: Degree, sample: Sample, stages: Stages
) -> Backfitted:
    """Lecture 11's two steps: generate the control V, and fit y additively in x and V."""
    control = triangle.generate(sample, stages)
    second = additive_in_the_control(triangle, sample, control, degree, stages)
    mu = second.smooth.components[sample.names[0]]
    errors = sample.y - mu.evaluate(sample.X[:, triangle.arguments(sample)])
    # An automatic fit then adds a line, which gives μ the slope that the instruments imply.
    slope = tilt(triangle, sample, control, errors) if stages.is_automatic("second") else 0.0
    return Backfitted(sample, triangle, control, second, slope, errors)


def by_integration(
    triangle: Triangle, degree: Degree, sample: Sample, stages: Stages
) -> Integrated:
    """The same with a kernel regression on x and V, which is then averaged over V."""
    control = triangle.generate(sample, stages)
    degree = 1 + stages.is_automatic("second") if degree == "auto" else degree
    second = kernel_in_the_control(triangle, sample, control, True, degree, stages)
    slope = kernel_tilt(triangle, sample, control, second.smooth, stages)
    return Integrated(sample, triangle, control, second, slope)


# For each method, the estimator and the expansion that gives its bands.
METHODS: dict[str, tuple[Any, Any]] = {
    "backfitting": (by_backfitting, BackfittedExpansion),
    "integration": (by_integration, IntegratedExpansion),
}


def _off_the_data(X: Array, ranks: Array, x: Array) -> Array:
    low, high = range_near(x, X, ranks)
    return high - low < 1 - DOUBTFUL


def _marked(structural: Curve, model: Separable) -> Curve:
    """Integration needs each x to meet the whole range of V; say where it does not."""
    X = model.sample.X[:, :1]
    doubtful = partial(_off_the_data, X, mid_ranks(model.generated))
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
        """μ as a function of x and the ``joint`` covariate together.

        For a category it is a curve for each level, with ``difference`` and ``equality_test``.
        """
        if self.joint is None:
            raise ValueError("no covariate enters jointly with x; name one with joint=")
        part = self.inference.sample.select(
            self.inference.model.triangle.arguments(self.inference.sample)
        )
        around = Domain.by_level if part.columns[1].levels else Domain.around
        domain = around(part.X, f"{part.names} are beyond the data")
        return self.inference.curve(
            Target("surface"), part.columns, domain, self.structural.label, part.X
        )

    def exogeneity_test(
        self, *, draws: int = 999, rng: Seed = 0, n_jobs: int | None = None
    ) -> HypothesisTest:
        """Test that λ is zero, by :func:`component_test` on the generated control.

        Under that null an error in the control changes nothing, so the first stage need
        not be refitted.
        """
        model = self.inference.model
        used, held = held_covariates(model.triangle, model.sample, model.control)
        v = model.control.scaled[model.triangle.off_the_masses(model.sample)]
        linear = [f"covariate term {k}" for k in range(held.Q.shape[1])]
        columns = used.select(model.triangle.arguments(used)).adding(held.Q, *linear)
        pairs = [(0, 1)] if self.joint else []
        terms = terms_of(columns.adding(v, CONTROL), tuple(linear), pairs)
        test = component_is(
            terms, len(terms.sample.columns) - 1, "zero", "auto", draws, rng, n_jobs
        )
        return HypothesisTest(
            f"{model.sample.names[0]} is exogenous", test.statistic, test.pvalue, test.draws
        )


def control_function(
    x: Data,
    y: Data,
    *,
    instruments: Data,
    covariates: Data = None,
    joint: str | None = "auto",
    linear: Keys = (),
    absorb: Data = None,
    control: ControlKind | ArrayLike = "auto",
    method: Method = "backfitting",
    degree: Degree = "auto",
    bandwidth: AutoBandwidths = "auto",
    first_stage: FirstStageKind = "auto",
    first_bandwidth: AutoBandwidths = "auto",
    draws: int | None = None,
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
    stage made of the covariates is held fixed. A line is added, so that the curve's slope agrees
    with the instruments. A numeric ``bandwidth`` turns both off, and gives the plain two steps of
    the lecture. With several or curved instruments, each row is also left out of its own first
    stage, unless either bandwidth is numeric.

    Parameters
    ----------
    x, y : array_like
        The endogenous regressor, which must be continuous, and the response.
    instruments : array_like or DataFrame
        Variables Z that move x but are excluded from μ.
    covariates : array_like or DataFrame, optional
        Exogenous variables W. They enter both stages additively, discrete ones linearly.
    joint : "auto", None or a covariate's name
        A covariate that may interact freely with x; a category gets a curve for each level.
        ``"auto"`` picks a continuous one, if a test finds its interaction at the 0.2% level.
    linear : names
        Continuous covariates or instruments that enter as straight lines.
    absorb : array_like or DataFrame, optional
        One or two columns of labels, whose fixed effects enter both stages. They need
        ``method="backfitting"``, an additive or linear first stage, and an estimated control.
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
        Bands come from the first-order expansion of both stages. With a number of ``draws`` they
        come from that many refits instead, as in :func:`bootstrap`, or from leaving out each of
        up to 100 clusters. Weak instruments, with F below 10, get 200 refits by default.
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
    if absorb is not None and (
        method != "backfitting" or first_stage == "kernel" or not isinstance(control, str)
    ):
        raise ValueError(
            "absorb needs method='backfitting', a first stage that is not 'kernel', and a control "
            "that is not given. Otherwise enter the factor as a category among the covariates"
        )
    tuner = Tuner({"first": first_bandwidth, "second": bandwidth})
    sample, triangle, strength = read_triangle(
        x,
        y,
        instruments,
        covariates,
        control=control,
        linear=linear,
        joint=joint,
        first_stage=first_stage,
        tuner=tuner,
        separable=True,
        weights=weights,
        groups=groups,
        absorb=absorb,
        missing=missing,
    )
    solve, expansion = METHODS[method]
    solver, expand = partial(solve, triangle, degree), unless_weak(expansion, strength)
    # This runs the solver. It keeps the fitted model, and what its bands will need.
    inference = Inference.of(solver, expand, sample, tuner, draws, rng, n_jobs)

    # What follows only names the curves and estimates. Each Target is a method of the model, for
    # the estimate, and of its expansion, for the band. The structural curve is their ``surface``.
    v = inference.model.generated[triangle.off_the_masses(sample), None]
    curves = {
        "structural": structural_curve(inference, {}),
        "control function": inference.curve(
            Target("control_function"), (Column(CONTROL),), Domain.around(v), "control function", v
        ),
    }
    if method == "integration":
        curves["structural"] = _marked(curves["structural"], inference.model)
    estimates = {
        "average derivative": inference.estimate(Target("average_derivative"), "average derivative")
    }
    smooth, coefficients = additive_terms(
        inference, [sample.names[j] for j in sample.roles["covariates"]]
    )
    low, high = np.quantile(sample.X[:, 0], [0.05, 0.95])
    facts = {
        "second stage": method,
        **triangle.facts(sample),
        f"interacts with {sample.names[0]}": triangle.joint or "nothing",
        "support": "[{:.4g}, {:.4g}]".format(*curves["structural"].support)
        + f", 90% in [{low:.4g}, {high:.4g}]",
    }
    results = sharing_refits(curves | smooth, estimates | coefficients)
    return ControlFunctionFit("Control function", inference, strength, *results, facts)
