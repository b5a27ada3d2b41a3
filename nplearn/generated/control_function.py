"""The additive triangular model: E[Y | X, W, V] = μ(X, W) + λ(V), with V = X - E[X | Z, W]."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.additive.fit import DOUBTFUL
from nplearn.additive.hypotheses import component_is
from nplearn.core.arrays import Array, Data, Function, Seed
from nplearn.core.cautions import SupportWarning, check_option, warn
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import HypothesisTest
from nplearn.core.sample import Sample
from nplearn.generated.rank_scale import RankScale
from nplearn.generated.refits import Refits
from nplearn.generated.result import additive_terms
from nplearn.generated.stages import Stages
from nplearn.generated.surface import partial_mean, quantile_groups, range_near
from nplearn.generated.triangular import (
    CONTROL,
    Solved,
    Triangle,
    TriangularFit,
    read_triangle,
    structural_curve,
)
from nplearn.smoothing.bandwidth import is_automatic
from nplearn.smoothing.distribution import mid_ranks


@dataclass(frozen=True, eq=False)
class Separable(Solved):
    """μ and λ. As E e = 0, λ is centred and μ takes the intercept."""

    scale: Function = np.asarray  # from the control to the argument of its component

    @property
    def _components(self) -> Any:
        return self.additive and self.additive.components

    def surface(self, points: Array) -> Array:
        if self.pilot is None:
            return self.sample.mean(self.sample.y) + self._components[0].evaluate(points)
        # Marginal integration: average the pilot over the generated V.
        if self.pilot.bandwidth.automatic or len(self.generated) > 2_000:
            v, q, _ = quantile_groups(self.sample, self.generated, 40)
        else:
            v, q = self.generated, self.sample.weights / len(self.sample)
        return partial_mean(self.pilot, list(range(points.shape[1])), points, v[:, None], q)

    def control_function(self, v: Array) -> Array:
        if self.pilot is None:
            return self._components[CONTROL].evaluate(self.scale(v))
        X = self.pilot.sample.X
        nodes = X[
            np.argsort(X[:, 0], kind="stable")[np.linspace(0, len(X) - 1, 62)[1:-1].astype(int)],
            :-1,
        ]
        centres, shares, _ = quantile_groups(self.sample, self.generated, 40)
        g = partial_mean(
            self.pilot,
            [X.shape[1] - 1],
            np.vstack([v, centres[:, None]]),
            nodes,
            np.full(60, 1 / 60),
        )
        return g[: len(v)] - shares @ g[len(v) :]

    def average_derivative(self) -> float:
        X = self.sample.X[:, self.triangle.arguments(self.sample)]
        if self.pilot is not None:
            return self.pilot.mean_slope(0)
        return float(self.sample.mean(self._components[0].slopes(X)[:, 0]))

    def domain(self, values: dict[str, float]) -> Domain:
        x = self.sample.X[:, :1]
        if self.triangle.joint in values:
            # At a chosen value of the joint covariate, only the x seen near it count.
            z = self.sample.X[:, self.sample.names.index(self.triangle.joint)]
            distance = np.abs(z - values[self.triangle.joint])
            x = x[distance <= np.quantile(distance, 0.25)]
        return Domain.around(
            x, f"{self.sample.names[0]!r} is beyond the data, [{x.min():.4g}, {x.max():.4g}]"
        )


def solve(
    triangle: Triangle, method: str, degree: Any, automatic: bool, sample: Sample, stages: Stages
) -> Separable:
    first, v = triangle.generate(sample, stages)
    rescale = automatic and triangle.control == "rank" and method == "backfitting"
    scale: Function = RankScale.of(first.residuals) if first and rescale else np.asarray
    pair = (sample.names[0], triangle.joint) if triangle.joint else ()
    model = triangle.second_model(sample, scale(v), pair)
    if method == "backfitting":
        fit = stages.additive("second", model, degree)
        return Separable(sample, triangle, first, v, fit, None, scale)
    additive = (
        stages.additive("covariates", model) if triangle.has_other_covariates(sample) else None
    )
    columns = triangle.kernel_sample(sample, v, additive)
    degree = 1 + is_automatic(stages.bandwidth("second")) if degree == "auto" else degree
    # Averaging over V removes variance but not bias, so the pilot is undersmoothed.
    pilot = stages.local("second", columns, degree, narrow=0.9)
    return Separable(sample, triangle, first, v, additive, pilot)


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
        """λ(v) = E[e | V = v], with mean zero. It is flat if x is exogenous."""
        return self.curves["control function"]

    @cached_property
    def surface(self) -> Curve:
        """μ as a function of x and the ``joint`` covariate together."""
        if self.joint is None:
            raise ValueError("no covariate enters jointly with x; name one with joint=")
        part = self.refits.sample.select(self.refits.solved.triangle.arguments(self.refits.sample))
        domain = Domain.around(part.X, f"{part.names} are beyond the data")
        return self.refits.curve(
            Separable.surface, part.columns, domain, self.structural.label, part.X
        )

    @property
    def average_derivative(self) -> Any:
        """The mean over the sample of the slope of μ in x."""
        return self.estimates["average derivative"]

    def exogeneity_test(
        self, *, draws: int = 999, rng: Seed = 0, n_jobs: int | None = None
    ) -> HypothesisTest:
        """Test that λ is zero, by :func:`component_test` on the generated control.

        Under that null an error in the control changes nothing, so the first stage need
        not be refitted.
        """
        solved = self.refits.solved
        pair = (solved.sample.names[0], self.joint) if self.joint else ()
        model = solved.triangle.second_model(solved.sample, solved.generated, pair)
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
    control: Any = "residual",
    method: str = "backfitting",
    degree: int | str = "auto",
    bandwidth: Any = "auto",
    first_stage: str = "auto",
    first_bandwidth: Any = "auto",
    draws: int = 200,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: str = "raise",
) -> ControlFunctionFit:
    """Estimate Y = μ(X, W) + e when X is endogenous (Newey, Powell and Vella, 1999).

    The first stage generates the control V from X. If E[e | Z, W, V] = E[e | V], the
    regression of Y on (X, W, V) is additive, and its part in (X, W) is μ. Irrelevant
    instruments are refused, and weak ones warn.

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
    control : {"residual", "rank"} or array_like
        V as the first-stage residual; as the conditional rank of x, which allows the
        spread of x to depend on Z; or known values, which gives the oracle. With automatic
        bandwidths, backfitting smooths a rank in the units of the residual.
    method : {"backfitting", "integration"}
        Smooth backfitting, or marginal integration of a kernel regression over V.
    degree, bandwidth
        Of the second stage, as in :func:`smooth_backfitting`. Its columns are x, the
        smooth covariates (for integration, only the joint one) and ``"control"``.
    first_stage : {"auto", "additive", "kernel", "linear"}
        ``"auto"`` is additive, unless it has up to three columns that clearly interact.
    first_bandwidth : "auto", float, sequence, mapping or Bandwidth
        For the instruments and then the covariates.
    draws, rng, n_jobs
        Of the bootstrap behind the bands, as in :func:`bootstrap`.
    weights, groups, missing
        As in :func:`smooth_backfitting`; they apply to every stage.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> z, v = rng.normal(size=(2, 5000))
    >>> x = z + v
    >>> y = x + v + 0.1 * rng.normal(size=5000)  # least squares finds a slope of 1.5
    >>> round(npl.control_function(x, y, instruments=z).average_derivative, 1)
    1.0
    """
    check_option("method", method, ("backfitting", "integration"))
    check_option("degree", degree, ("auto", 0, 1, 2))
    options = {"control": control, "linear": linear, "joint": joint, "first_stage": first_stage}
    options |= {"bandwidth": bandwidth, "first_bandwidth": first_bandwidth}
    sample, triangle, strength, stages = read_triangle(
        x,
        y,
        instruments,
        covariates,
        options,
        ("residual", "rank"),
        weights=weights,
        groups=groups,
        missing=missing,
    )
    solver = partial(solve, triangle, method, degree, is_automatic(bandwidth))
    refits = Refits(solver, sample, stages, draws, rng, n_jobs)
    v = refits.solved.generated[:, None]
    curves = {
        "structural": structural_curve(refits, {}),
        "control function": refits.curve(
            Separable.control_function, (Column(CONTROL),), Domain.around(v), "control function", v
        ),
    }
    if method == "integration":
        curves["structural"] = _marked(curves["structural"], refits.solved)
    estimates = {
        "average derivative": refits.estimate(Separable.average_derivative, "average derivative")
    }
    smooth, coefficients = additive_terms(
        refits, [sample.names[j] for j in sample.roles["covariates"]]
    )
    low, high = np.quantile(sample.X[:, 0], [0.05, 0.95])
    facts = {
        "second stage": method,
        "control": triangle.control,
        f"interacts with {sample.names[0]}": triangle.joint or "nothing",
        "support": "[{:.4g}, {:.4g}]".format(*curves["structural"].support)
        + f", 90% in [{low:.4g}, {high:.4g}]",
    }
    return ControlFunctionFit(
        "Control function", refits, strength, curves | smooth, estimates | coefficients, facts
    )
