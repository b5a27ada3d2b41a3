"""A smooth function of one or two variables, stored as a spline so that it is cheap to call."""

from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np
from scipy.interpolate import RectBivariateSpline, make_interp_spline

from nplearn.core.arrays import Array, Function, all_combinations, chunks
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.scales import Scale
from nplearn.smoothing.window import Window

MAX_KNOTS = 3_000  # with more, making the spline would cost about as much as it saves


@dataclass(frozen=True, eq=False)
class PiecewisePolynomial:
    """A polynomial on each of some equal steps along a scale."""

    scale: Scale
    ends: Array
    coefficients: Array  # (degree + 1, steps), the highest power first

    def __call__(self, points: Array) -> Array:
        (first, last), steps = self.ends, self.coefficients.shape[1]
        values = np.empty(len(points))
        for rows in chunks(len(points)):
            # Equal steps need no search, which is most of what a general spline costs.
            position = (self.scale(points[rows, 0]) - first) * (steps / (last - first))
            with np.errstate(invalid="ignore"):  # a NaN may get any step, and still gives NaN
                step = position.clip(0, steps - 1).astype(np.intp)
            position -= step
            total = self.coefficients[0].take(step, mode="clip")
            for coefficient in self.coefficients[1:]:
                total *= position
                total += coefficient.take(step, mode="clip")
            values[rows] = total
        return values


def tabulated(
    function: Function, window: Window, plan: Plan, low: float, high: float, per_bandwidth: float
) -> Function:
    """``function`` interpolated from a few knots per bandwidth, if there are few enough."""
    scale = window.bandwidth.scales[0]
    ends = scale(np.array([low, high]))
    count = max(round(per_bandwidth * (ends[1] - ends[0]) / window.gaussian_h[0]), 40)
    if count > MAX_KNOTS:
        return function
    x = scale.inverse(np.linspace(ends[0], ends[1], count))
    values = function(x[:, None])
    known = np.isfinite(values)
    if known.sum() < 6 or not (known.all() or plan.safeguards):
        return function  # an empty window at a fixed bandwidth must stay NaN
    knots, degree = np.arange(count), 3 if window.kernel.power else 5
    spline = make_interp_spline(knots[known], values[known], degree, check_finite=False)
    taylor = [spline(knots[:-1], order) / factorial(order) for order in range(degree, -1, -1)]
    return PiecewisePolynomial(scale, ends, np.array(taylor))


@dataclass(frozen=True, eq=False)
class ByLevel:
    """A function of the first column for each level of the second."""

    functions: list[Function]

    def __call__(self, points: Array) -> Array:
        values = np.empty(len(points))
        for code, function in enumerate(self.functions):
            rows = points[:, 1] == code
            values[rows] = function(points[rows, :1])
        return values


def at_level(function: Function, code: int, x: Array) -> Array:
    return function(np.column_stack([x, np.full(len(x), code)]))


@dataclass(frozen=True, eq=False)
class Surface:
    """A spline in two variables, each on its scale."""

    window: Window
    spline: Any
    ends: Array

    def __call__(self, points: Array) -> Array:
        first, last = self.ends
        return self.spline.ev(*((self.window.place(points) - first) / (last - first)).T)


def tabulated_surface(function: Function, window: Window, low: Array, high: Array) -> Function:
    """The same for two variables and a Gaussian kernel."""
    first, last = window.place(np.array([low, high]))
    # One knot beyond each end keeps slopes right at the edge.
    counts = np.maximum(np.round(1.8 * (last - first) / window.gaussian_h), 8).astype(int)
    if counts.prod() > MAX_KNOTS:
        return function
    axes = [np.arange(-1, count + 2) / count for count in counts]
    ends = zip(window.bandwidth.scales, axes, first, last, strict=True)
    with np.errstate(over="ignore"):
        x = [scale.inverse(a + t * (b - a)) for scale, t, a, b in ends]
    if np.abs(np.concatenate(x)).max() > 1e50:
        return function  # on a scale that pulls strays in, one knot more can be out of all reach
    values = function(all_combinations(x)).reshape(len(axes[0]), -1)
    return Surface(window, RectBivariateSpline(*axes, values, kx=5, ky=5), np.array([first, last]))
