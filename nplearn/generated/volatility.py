"""Stochastic volatility: the drift a and diffusion b in dv = a(v) dt + b(v) dW.

The variance v is generated from squared returns in windows, and its changes are then
smoothed on its level.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Data, Seed
from nplearn.core.cautions import check_between, check_count, check_option
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.sample import Sample
from nplearn.generated.refits import Refits
from nplearn.generated.result import GeneratedFit
from nplearn.generated.series import read_series
from nplearn.generated.stages import Stages
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.local_fit import LocalFit

LEAST_WINDOWS = 100


def increments(
    returns: Array, window: int, step: float, correct: bool
) -> tuple[Array, Array, Array]:
    """A variance, and signals of the drift and squared diffusion at it."""
    squares = (returns[: len(returns) // window * window] ** 2).reshape(-1, window) * window / step
    v = squares.mean(axis=1)
    if not correct:
        return v[:-1], np.diff(v) / step, np.diff(v) ** 2 / step
    # Alternate returns give two estimates with independent noise, so the product of
    # their changes has none. Means over windows move two thirds as much as v does.
    odd, even = (np.diff(squares[:, ::2].mean(axis=1)), np.diff(squares[:, 1::2].mean(axis=1)))
    # The level comes from the window before, whose noise is not in the change.
    return v[:-2], np.diff(v)[1:] / step, 1.5 * (odd * even)[1:] / step


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The two regressions on the generated variance."""

    generated: Array
    fits: tuple[LocalFit, LocalFit]
    floor: float  # of the squared diffusion
    first: None = None

    @property
    def bandwidth(self) -> Bandwidth:
        return self.fits[0].bandwidth

    def drift(self, v: Array) -> Array:
        return self.fits[0].curve.evaluate(v)

    def squared_diffusion(self, v: Array) -> Array:
        return np.maximum(self.fits[1].curve.evaluate(v), self.floor)

    def mean_reversion(self) -> float:
        """Minus the slope of a straight line through the drift."""
        sample = self.fits[0].sample
        return float(-np.polyfit(self.generated, sample.y, 1)[0])


def solve(sample: Sample, stages: Stages) -> Dynamics:
    level, v = sample.select([0]), sample.X[:, 0]

    def smooth(stage: str, signal: Array, power: int) -> LocalFit:
        # The signals grow noisier with v, and the noisiest must not decide the fit.
        weights = (v + np.median(v)) ** -power
        weighted = replace(level, y=signal, weights=weights / weights.mean())
        return stages.local(stage, weighted, 1, precision=True)

    drift, diffusion = (smooth("drift", sample.y, 2), smooth("diffusion", sample.X[:, 1], 4))
    # Cutting the bootstrap's draws off at zero would narrow the band just where it is too low.
    return Dynamics(v, (drift, diffusion), -np.inf if stages.is_twin else 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class VolatilityFit(GeneratedFit):
    """The result of :func:`stochastic_volatility`."""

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
        return [
            "Noise in the level flattens both curves, and so does any mean reversion within a "
            "few windows. The bands allow for neither."
        ]


def stochastic_volatility(
    returns: Data,
    *,
    window: int,
    interval: float = 1.0,
    correct: bool = True,
    bandwidth: Any = "auto",
    diffusion_bandwidth: Any = "auto",
    draws: int = 200,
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
        reversion and for diffusion. Either way it flattens the curves by about its share
        of the level's variance, which the summary gives. ``False`` smooths the plain
        changes and their squares.
    bandwidth, diffusion_bandwidth : "auto", float or Bandwidth
        Of the two local linear regressions.
    draws, rng, n_jobs
        Of a block bootstrap of the windows, as in :func:`bootstrap`.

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
    series = read_series(returns, LEAST_WINDOWS * window)
    v, drift, diffusion = increments(series.y, window, window * interval, correct)
    columns = (Column("variance"), Column("squared change"))
    sample = replace(
        series,
        X=np.column_stack([v, diffusion]),
        y=drift,
        columns=columns,
        weights=np.ones(len(v)),
        index=None,
    )
    stages = Stages({"drift": bandwidth, "diffusion": diffusion_bandwidth})
    refits = Refits(solve, sample, stages, draws, rng, n_jobs, block=round(len(v) ** 0.5))
    own = refits.solved.fits[0].curve
    curves = {
        name: refits.curve(target, own.columns, own.domain, name, own.observed)
        for name, target in {
            "drift": Dynamics.drift,
            "squared diffusion": Dynamics.squared_diffusion,
        }.items()
    }
    estimates = {"mean reversion": refits.estimate(Dynamics.mean_reversion, "mean reversion")}
    # A mean of `window` squared normals has variance 2 v² / window.
    noise = 2 * np.mean(v**2) / (window + 2) / v.var()
    facts = {
        "returns per window": window,
        "noise share of the level": f"{min(noise, 1):.0%}",
        "support": "[{:.3g}, {:.3g}]".format(*own.support),
    }
    return VolatilityFit("Stochastic volatility", refits, None, curves, estimates, facts)
