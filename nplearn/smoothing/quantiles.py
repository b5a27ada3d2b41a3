"""From an estimated distribution function to its quantiles, which never cross."""

from collections.abc import Callable
from dataclasses import replace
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


def woodruff(quantile: Callable[[Array], Array], tau: Array, of_F: Spread) -> Spread:
    """A quantile's spread from that of F there, whose 95% limits are mapped through ``quantile``.

    No density is estimated, and ties in y do no harm. ``tau`` is corrected for F's bias.
    """
    error = np.maximum(of_F.std_error, 1e-300)
    low, high = quantile(np.array([tau - Z * error, tau + Z * error]))
    stretch = (high - low) / (2 * Z * error)
    return replace(of_F, centre=(low + high) / 2, root=of_F.root * stretch[:, None])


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
