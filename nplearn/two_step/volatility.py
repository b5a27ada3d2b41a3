"""Stochastic volatility: the drift a and diffusion b in dv = a(v) dt + b(v) dW.

The variance v is generated from squared returns in windows, and its changes are then
smoothed on its level.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from nplearn.core.arrays import Array, Data, Seed, mid_ranks
from nplearn.core.cautions import check_between, check_count, check_option
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.options import AutoBandwidths
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.first_stage import fitted_influence, influence_of_sums
from nplearn.two_step.inference import Inference, Target, sharing_refits
from nplearn.two_step.result import GeneratedFit
from nplearn.two_step.returns import read_returns
from nplearn.two_step.stages import Stages, Tuner
from nplearn.two_step.units import RowErrors

LEAST_WINDOWS = 100  # each window is one row of the two regressions
LARGEST_MEAN = 0.3  # in standard deviations; it would add nearly a tenth to the variance
COLUMNS = ("variance", "squared change", "present variance", "past variances")


def _past_average(v: Array) -> Array:
    """The exponentially weighted mean of v up to each window that best forecasts the next."""
    from scipy.signal import lfilter

    means = [
        lfilter([1 - decay], [1, -decay], v, zi=[decay * v.mean()])[0]
        for decay in np.linspace(0, 0.9, 10)
    ]
    return max(means, key=lambda mean: np.corrcoef(mid_ranks(mean[:-1]), mid_ranks(v[1:]))[0, 1])


def increments(returns: Array, window: int, step: float, correct: bool) -> tuple[Array, Array]:
    """The ``COLUMNS`` of each change in the variance, and the change itself per unit of time."""
    squares = (returns[: len(returns) // window * window] ** 2).reshape(-1, window) * window / step
    v = squares.mean(axis=1)
    if not correct:
        return np.column_stack([v[:-1], np.diff(v) ** 2 / step, v[:-1], v[:-1]]), np.diff(v) / step
    # Alternate returns give two estimates with independent noise, so the product of
    # their changes has none. Means over windows move two thirds as much as v does.
    odd, even = (np.diff(squares[:, ::2].mean(axis=1)), np.diff(squares[:, 1::2].mean(axis=1)))
    # The noise of the windows before a change begins is not in that change.
    columns = [v[:-2], 1.5 * (odd * even)[1:] / step, v[1:-1], _past_average(v)[:-2]]
    return np.column_stack(columns), np.diff(v)[1:] / step


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The two regressions on the generated variance."""

    sample: Sample
    fits: tuple[LocalFit, LocalFit]
    levels: tuple[LocalFit | None, LocalFit | None]  # the forecast that each is fitted on, if any
    floor: float  # of the squared diffusion
    first: None = None

    @property
    def generated(self) -> Array:
        return self.fits[0].sample.X[:, 0]

    @property
    def bandwidth(self) -> Bandwidth:
        return self.fits[0].bandwidth

    def drift(self, v: Array) -> Array:
        return self.fits[0].curve.evaluate(v)

    def squared_diffusion(self, v: Array) -> Array:
        return np.maximum(self.fits[1].curve.evaluate(v), self.floor)

    def mean_reversion(self) -> float:
        """Minus the slope of the change on the level, with the past as its instrument."""
        present, past = self.sample.X[:, 2:].T
        return -Span.of(self.sample.weights).iv_slope(present, self.sample.y, past)


def solve(correct: bool, sample: Sample, stages: Stages) -> Dynamics:
    lagged, squared_change, present, past = sample.X.T

    def smooth(stage: str, v: Array, signal: Array, power: int) -> LocalFit:
        # The signals grow noisier with v, and the noisiest must not decide the fit.
        rows = replace(sample.select([0]), X=v[:, None], y=signal)
        weighted = rows.reweighted((v + np.median(v)) ** -power)
        return stages.local(stage, weighted, stages.given.get(stage, "auto"), 1, precision=True)

    @cache
    def forecast() -> LocalFit:
        # A noisy level is nearer the mean than it looks, so a curve in it is too flat. Its
        # forecast from the past is right on average, which is how two-stage least squares works.
        return smooth("level", past, present, 2)

    def on_the_level(stage: str, signal: Array, power: int) -> tuple[LocalFit, LocalFit | None]:
        level = forecast() if correct and stages.is_automatic(stage) else None
        v = np.maximum(level.fitted, present.min()) if level else lagged
        return smooth(stage, v, signal, power), level

    drift, of_drift = on_the_level("drift", sample.y, 2)
    diffusion, of_diffusion = on_the_level("diffusion", squared_change, 4)
    # Cutting the bootstrap's draws off at zero would narrow the band just where it is too low.
    floor = stages.choose("floor", lambda: 0.0, lambda _: -np.inf)
    return Dynamics(sample, (drift, diffusion), (of_drift, of_diffusion), floor)


@dataclass(frozen=True, eq=False)
class DynamicsExpansion:
    """Each method gives the influence of the method of ``Dynamics`` that has its name."""

    model: Dynamics
    per_row: RowErrors

    def _curve(self, k: int, v: Array) -> Influence:
        fit, level = self.model.fits[k], self.model.levels[k]
        delta = fitted_influence(level, self.per_row) if level else None
        return fit.influence(influence_of_sums(fit, self.per_row, delta), v)

    def drift(self, v: Array) -> Influence:
        return self._curve(0, v)

    def squared_diffusion(self, v: Array) -> Influence:
        return self._curve(1, v)

    def mean_reversion(self) -> Influence:
        sample = self.model.sample
        (present, past), constant = sample.X[:, 2:].T, Span.of(sample.weights)
        residuals = constant.residuals(sample.y + self.model.mean_reversion() * present)
        errors = errors_behind(sample, residuals, constant.extended(past))
        return constant.iv_slope(present, -errors * self.per_row, past)


@dataclass(frozen=True, eq=False, repr=False)
class VolatilityFit(GeneratedFit):
    """The result of :func:`stochastic_volatility`."""

    correct: bool

    _internal = "correct"

    @property
    def drift(self) -> Curve:
        """a(v)."""
        return self.curves["drift"]

    @property
    def squared_diffusion(self) -> Curve:
        """b(v)²."""
        return self.curves["squared diffusion"]

    @property
    def variance(self) -> Array:
        """The generated variance, per unit of time, of each window that serves as a level."""
        return self.generated

    def _notes(self) -> list[str]:
        if self.inference.stages.is_automatic("drift", "diffusion") and self.correct:
            return [
                "The level is instrumented by its past. Mean reversion within a few windows makes "
                "both curves flatter, which the bands do not allow for."
            ]
        return [
            "A curve with a numeric bandwidth, or with correct=False, is a regression on a noisy "
            "level. That distorts it by about the noise share, which the bands do not allow for."
        ]


def stochastic_volatility(
    returns: Data,
    *,
    window: int,
    interval: float = 1.0,
    correct: bool = True,
    bandwidth: AutoBandwidths = "auto",
    diffusion_bandwidth: AutoBandwidths = "auto",
    draws: int | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> VolatilityFit:
    """Estimate the drift and the diffusion of the variance of high-frequency returns.

    Parameters
    ----------
    returns : array_like
        Consecutive returns at equal intervals, oldest first, for at least 100 windows.
    window : int
        How many returns make one estimate of the variance, such as those of one day. A
        last, incomplete window is left out.
    interval : float
        The time between returns. Variances and rates are per unit of this time.
    correct : bool
        Whether to stop the noise in the generated variance from passing for mean
        reversion and for diffusion. With automatic bandwidths, each window's level is then its
        forecast from earlier windows, which serve as instruments. With a number it is the
        variance of the window before, which flattens the curve by about the noise's share of
        that level's variance. ``False`` smooths the plain changes and their squares.
    bandwidth, diffusion_bandwidth : "auto", float or Bandwidth
        Of the two local linear regressions.
    draws, rng, n_jobs
        By default the bands come from each stretch of time's influence on every stage. A number
        of ``draws`` asks for a block bootstrap of the windows instead, as in :func:`bootstrap`.

    See Also
    --------
    nplearn.textbook.stochastic_volatility
        The formula in a few lines of numpy, from lecture 15.

    Examples
    --------
    >>> from nplearn.course import designs
    >>> returns = designs.stochastic_volatility(windows=2000, window=100).data["y"]
    >>> fit = npl.stochastic_volatility(returns, window=100, interval=0.01)
    >>> bool(fit.drift(0.6) > 0 > fit.drift(1.6))  # it reverts towards 1
    True
    """
    check_count("window", window, 4)
    check_between("interval", interval, 1e-300, 1e300)
    check_option("correct", correct, (True, False))
    series = read_returns(returns, LEAST_WINDOWS * window)
    if abs(mean := series.y.mean()) > LARGEST_MEAN * series.y.std():
        raise ValueError(
            f"column {series.response!r} has a mean of {mean:.3g}, which its squares would pass "
            "off as variance. If it holds price ratios 1 + r, pass their logarithms; otherwise "
            "subtract the mean"
        )
    X, changes = increments(series.y, window, window * interval, correct)
    v, columns = X[:, 0], tuple(map(Column, COLUMNS))
    sample = replace(series, X=X, y=changes, columns=columns, weights=np.ones(len(v)), index=None)
    tuner = Tuner({"drift": bandwidth, "diffusion": diffusion_bandwidth})
    block, solver = round(len(v) ** 0.5), partial(solve, correct)
    inference = Inference.of(solver, DynamicsExpansion, sample, tuner, draws, rng, n_jobs, block)
    targets = {"drift": Target("drift"), "squared diffusion": Target("squared_diffusion")}
    curves = {
        name: inference.curve(target, fit.curve.columns, fit.curve.domain, name, fit.curve.observed)
        for (name, target), fit in zip(targets.items(), inference.model.fits, strict=True)
    }
    estimates = {"mean reversion": inference.estimate(Target("mean_reversion"), "mean reversion")}
    # A mean of `window` squared normals has variance 2 v² / window.
    noise = 2 * np.mean(v**2) / (window + 2) / v.var()
    facts = {
        "returns per window": window,
        "noise share of the level": f"{min(noise, 1):.0%}",
        "support": "[{:.3g}, {:.3g}]".format(*curves["drift"].support),
    }
    return VolatilityFit(
        "Stochastic volatility", inference, None, *sharing_refits(curves, estimates), facts, correct
    )
