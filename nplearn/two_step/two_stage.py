"""Regression on a generated covariate, its oracle, and the gap between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nplearn.additive.concurvity import refuse_exact
from nplearn.core.arrays import (
    Array,
    Data,
    Function,
    Seed,
    all_combinations,
    by_blocks,
    trapezoid_weights,
)
from nplearn.core.cautions import check_count, check_option
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate
from nplearn.core.frames import as_frame, has_index_labels
from nplearn.core.inputs import encode_points
from nplearn.core.options import AutoBandwidths, FirstStageKind, Keys, Missing
from nplearn.core.sample import Sample, read_sample
from nplearn.core.spread import Spread
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.smoother import Smoother
from nplearn.two_step.defaults import settle_first_stage, terms_of
from nplearn.two_step.inference import Inference, Target, sharing_refits, unless_weak
from nplearn.two_step.real_estimator import Generate, first_terms_of, solve
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.stages import Regression, Tuner
from nplearn.two_step.strength import checked_instruments
from nplearn.two_step.two_stage_expansion import TwoStageExpansion

MAX_ARGUMENTS = 4  # of a kernel regression that must also have a usable band


def _plus(curve: Curve, known: Function) -> Curve:
    """A curve and its band, moved by a function that is taken to have no error."""

    def spread(points: Array) -> Spread:
        found = curve.spread(points)
        return replace(found, centre=found.centre + known(points))

    return replace(
        curve, function=lambda x: curve.function(x) + known(x), gradient=None, uncertainty=spread
    )


@dataclass(frozen=True, eq=False, repr=False)
class TwoStageFit(GeneratedFit):
    """The result of :func:`two_stage`."""

    @property
    def curve(self) -> Curve:
        """The regression of y on the generated covariates, and then any others."""
        return self.curves["regression"]

    @property
    def first_stages(self) -> list[Regression]:
        """The first stage of each generated column."""
        return self.inference.model.firsts

    @property
    def naive(self) -> Curve:
        """The same curve with a band that ignores the first stage. It is for teaching only."""
        model = self.inference.model
        return _plus(model.second.curve, model.added) if model.tilts.any() else model.second.curve

    def slope(self, along: int = 0) -> Curve:
        """The derivative of the curve along one argument, with its own band."""
        curve = self.curve
        check_count("along", along, 0, len(curve.columns) - 1)
        return self.inference.curve(
            Target("slope", {"j": along}),
            curve.columns,
            curve.domain,
            f"slope of {curve.label}",
            curve.observed,
        )

    def average(self, weight: Callable[..., Array]) -> Estimate:
        """∫ m(x) w(x) dx over the support, for a weight w with the curve's arguments."""
        axes = self.curve.axes()
        points = all_combinations(axes)
        rules = [
            np.ones(len(a)) if c.levels else trapezoid_weights(a)
            for a, c in zip(axes, self.curve.columns, strict=True)
        ]
        masses = all_combinations(rules).prod(axis=1) * weight(*points.T)
        if not (np.isfinite(masses).all() and masses.any()):
            raise ValueError(
                f"weight must be finite, and not zero, on the support {self.curve.support}"
            )
        used = masses != 0
        return self.inference.estimate(
            Target("average", {"points": points[used], "masses": masses[used]}), "weighted average"
        )

    @property
    def average_derivative(self) -> Estimate:
        """The mean over the sample of the slope in the first generated covariate."""
        return next(iter(self.estimates.values()))

    def _with(self, R: Data) -> Sample:
        sample, q = self.inference.model.second.sample, len(self.first_stages)
        frame = as_frame(R, "R")
        if has_index_labels(R) and sample.index.is_unique and sample.index.isin(frame.index).all():
            frame = frame.loc[sample.index]
        if frame.shape != (len(sample), q):
            raise ValueError(
                "R must have the shape of the generated covariate, "
                f"{(len(sample), q)}; got {frame.shape}"
            )
        return replace(
            sample,
            X=np.hstack([encode_points(frame.to_numpy(), sample.columns[:q]), sample.X[:, q:]]),
        )

    def oracle(self, R: Data) -> Curve:
        """The same regression, at the same bandwidths, on the true values ``R``."""
        model = self.inference.model
        sample, window = self._with(R), model.second.smoother.window
        smoother = Smoother.on(sample, window, model.second.degree, model.second.smoother.plan)
        curve = LocalFit(sample, smoother).curve
        return _plus(curve, model.covariate_terms) if model.covariates else curve

    def expansion(
        self, R: Data, points: Data, *, slope: Callable[..., Array] | None = None, rho: Data = None
    ) -> Array:
        """The leading term of the real estimator less the oracle, at ``points``.

        With δ = generated - R and K_i = K_h(R_i - x), it is -m'(x) Σ K_i δ_i / Σ K_i.

        Parameters
        ----------
        R : array_like
            The true covariate, which only a simulation knows.
        slope : callable, optional
            The true m', or for several columns its gradient; by default the oracle's.
        rho : array_like, optional
            E[ε | S] at each observation, if it is not zero. This adds the term
            Σ K_h'(R_i - x) δ_i ρ_i / Σ K_i, which the review leaves out.
        """
        true, second = self._with(R), self.inference.model.second
        window, x = second.smoother.window, encode_points(points, true.columns)
        delta = (second.sample.X - true.X)[:, : len(self.first_stages)]
        q = delta.shape[1]
        gradient = np.reshape(slope(*x.T), (len(x), -1)) if slope else self.oracle(R).slopes(x)
        rho = np.zeros(len(true)) if rho is None else np.asarray(rho, dtype=float)
        if rho.shape != (len(true),):
            raise ValueError(f"rho must have one value for each of the {len(true)} observations")

        def block(rows: Array) -> Array:
            K, u = window.weights(x[rows], true.X, rescale=True)
            K = K * true.weights / (K @ true.weights)[:, None]
            extra = sum(
                K * window.kernel.log_slope(u[j]) / window.h[j] @ (delta[:, j] * rho)
                for j in range(q)
            )
            return extra - (gradient[rows, :q] * (K @ delta)).sum(axis=1)

        return by_blocks(block, np.arange(len(x)), len(true))


def two_stage(
    t: Data,
    y: Data,
    *,
    instruments: Data,
    covariates: Data = None,
    generate: Generate = "fitted",
    linear: Keys = (),
    degree: int = 1,
    bandwidth: AutoBandwidths = "auto",
    first_stage: FirstStageKind = "auto",
    first_bandwidth: AutoBandwidths = "auto",
    draws: int | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> TwoStageFit:
    """Regress y on R = E[T | S], which a first stage must estimate.

    This is the real estimator of the review by Mammen, Rothe and Schienle: a local
    polynomial regression on the fitted covariate. With automatic bandwidths, any covariates'
    additive effects are fitted first, and a line is added that gives the curve the slope that the
    instruments alone imply, with each row left out of its own first stage.

    Parameters
    ----------
    t : array_like or DataFrame
        The first stage's response; a column for each generated covariate.
    instruments : array_like or DataFrame
        The first stage's regressors S.
    covariates : array_like or DataFrame, optional
        Observed regressors of both stages. The second has at most four arguments in all.
    generate : {"fitted", "residual"}
        Whether R is E[T | S], or T less that.
    linear : names
        Continuous instruments that enter the first stage as straight lines.
    degree, bandwidth
        Of the second stage, as in :func:`local_polynomial`, always on the original scale.
    y, first_stage, first_bandwidth, draws, rng, n_jobs, weights, groups, missing
        As in :func:`control_function`.

    See Also
    --------
    nplearn.textbook.two_stage
        The formula in a few lines of numpy, from lecture 16.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> s = rng.uniform(size=5000)
    >>> t, y = s + 0.3 * rng.normal(size=5000), 2 * s + 0.1 * rng.normal(size=5000)
    >>> round(npl.two_stage(t, y, instruments=s).average_derivative, 0)
    2.0
    """
    check_option("generate", generate, Generate)
    check_count("degree", degree, 0, 2)
    inputs = {"t": t, "instruments": instruments, "covariates": covariates}
    sample = read_sample(inputs, y, weights=weights, groups=groups, missing=missing, least=50)
    targets = sample.roles["t"]
    if len(targets) + len(sample.roles["covariates"]) > MAX_ARGUMENTS:
        raise ValueError(
            f"the second stage takes at most {MAX_ARGUMENTS} columns of t and covariates together"
        )
    if any(sample.columns[j].levels not in [(), (0, 1)] for j in targets):
        raise ValueError("t must be continuous, or 0 and 1")
    names = tuple(sample.names[j] for j in sample.positions(linear))
    if set(names) - {sample.names[j] for j in sample.roles["instruments"]}:
        raise ValueError(
            "linear may name only instruments, as the second stage is fully nonparametric"
        )
    tuner = Tuner({"first": first_bandwidth, "second": bandwidth})
    # An instrument that is useless for one generated column may serve another.
    may_drop = len(targets) == 1 and tuner.is_automatic("first", "second")
    checked = (checked_instruments(sample, j, may_drop) for j in targets)
    sample, strength = min(checked, key=lambda pair: pair[1].F)
    models = [first_terms_of(sample, j, names) for j in targets]
    refuse_exact(models[0])
    hows = [settle_first_stage(first_stage, terms) for terms in models]
    solver = partial(solve, generate, hows, names, degree)
    expand = unless_weak(TwoStageExpansion, strength)
    inference = Inference.of(solver, expand, sample, tuner, draws, rng, n_jobs)
    second = inference.model.second
    refuse_exact(terms_of(second.sample, ()))
    own = second.curve
    curves = {
        "regression": inference.curve(
            Target("curve"), own.columns, own.domain, own.label, own.observed
        )
    }
    labels = {f"average derivative in {own.names[j]}": j for j in targets}
    estimates = {
        label: inference.estimate(Target("average_derivative", {"j": j}), label)
        for label, j in labels.items()
    }
    facts = {
        f"support of {own.names[j]}": f"[{own.domain.low[j]:.4g}, {own.domain.high[j]:.4g}]"
        for j in targets
    }
    return TwoStageFit(
        "Two-stage regression", inference, strength, *sharing_refits(curves, estimates), facts
    )
