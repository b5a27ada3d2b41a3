"""From an estimated distribution function to its quantiles, which never cross."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from nplearn.core.arrays import Array, Function
from nplearn.core.cautions import check_between
from nplearn.core.curve import Curve
from nplearn.core.spread import Spread

Z = special.ndtri(0.975)
SLOPE_STEP = 0.02  # of the range; a sample quantile moves in jumps, so a slope needs a wide step


def check_share(tau: float) -> None:
    check_between("tau", tau, 0.001, 0.999)


def invert(values: Array, F: Array, tau: Array | float) -> Array:
    """For each row of F, taken at some increasing values, the least value at which it reaches τ.

    Counting the places where F is below τ is the same as first sorting F. So it mends an F that
    does not increase, and a higher τ can never give a lower quantile.
    """
    below = (np.asarray(tau)[..., None] - 1e-12 > F).sum(axis=-1)
    return np.where(np.isnan(F[..., -1]), np.nan, values.take(below, mode="clip"))


@dataclass(frozen=True, eq=False)
class Woodruff(Spread):
    """A quantile's spread, whose limits are those of F mapped through the quantile function.

    That is Woodruff's method. No density is estimated, ties in y do no harm, and in a tail the
    band is lopsided, as it should be. The centre and the root describe its 95% limits.
    """

    # From a number of standard errors of F to the lower and upper limits, where there are data.
    limits: Function = field(kw_only=True)

    @classmethod
    def of(cls, quantile: Function, tau: Array, of_F: Spread) -> "Woodruff":
        """``tau`` is already corrected for the bias of F."""
        error = np.maximum(of_F.std_error, 1e-300)
        limits = partial(_mapped, quantile, tau, error)
        low, high = limits(Z)
        root = of_F.root * ((high - low) / (2 * Z * error))[:, None]
        # A quantile that sits on a point mass has no error, but F still needs its multiplier.
        root = np.where(root.any(axis=1, keepdims=True), root, 1e-100 * of_F.root)
        return cls((low + high) / 2, root, of_F.df, of_F.clusters, limits=limits)

    def interval(self, level: float, uniform: bool = False) -> tuple[Array, Array]:
        limits, known = np.full((2, len(self.centre)), np.nan), ~np.isnan(self.std_error)
        limits[:, known] = self.limits(self.multiplier(level, uniform)[known])
        return limits[0], limits[1]


def _mapped(quantile: Function, tau: Array, error: Array, multiplier: Array) -> Array:
    """Limits at the points whose error is known."""
    known = ~np.isnan(error)
    reach = np.zeros(len(error))
    reach[known] = multiplier * error[known]
    limits = quantile(np.array([tau - reach, tau + reach]))
    return limits if np.ndim(multiplier) == 0 else limits[:, known]


def _wide_slopes(function: Function, low: Array, high: Array, free: Array, points: Array) -> Array:
    slopes = np.zeros(points.shape)
    for j in free:
        step = SLOPE_STEP * (high - low) * (np.arange(len(low)) == j)
        up, down = (points + step).clip(low, high), (points - step).clip(low, high)
        slopes[:, j] = (function(up) - function(down)) / (up - down)[:, j]
    return slopes


def with_wide_slopes(curve: Curve) -> Curve:
    """A quantile curve whose derivative looks past its small jumps."""
    free = np.flatnonzero([not column.levels for column in curve.columns])
    low, high = curve.domain.low, curve.domain.high
    return replace(curve, gradient=partial(_wide_slopes, curve.function, low, high, free))
