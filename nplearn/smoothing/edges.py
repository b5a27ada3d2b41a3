"""Sharp edges of a density, such as zero for a duration, and the kernel that suits them.

Near an edge part of the window lies where there can be no data, so the plain estimate is
too low: at the edge itself, by half. The cure is the one that a local line brings to a
regression. We multiply the kernel by a line, chosen at each point so that over the part of
the window that is left it still has mass one and mean zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from nplearn.core.arrays import Array
from nplearn.smoothing.kernels import Kernel

# The true edge lies within this many typical gaps of the last observation, 98 times in 100.
GAPS_BEYOND = 4


@dataclass(frozen=True)
class Edges:
    """Where one variable's density ends; infinite on a side where it tails away.

    ``low`` and ``high`` are our best guesses. The estimate is zero only outside ``outer``, which
    allows for their being guesses.
    """

    low: float
    high: float
    outer: tuple[float, float]

    @classmethod
    def within(cls, low: float, high: float, found: "Edges | None", h: float) -> "Edges":
        """The ends of a stated support, but for any that lies well beyond an edge in the data."""
        stated = cls(low, high, (low, high))
        lower = found if found and found.outer[0] > low + h else stated
        upper = found if found and found.outer[1] < high - h else stated
        return cls(lower.low, upper.high, (lower.outer[0], upper.outer[1]))

    def factor(self, kernel: Kernel, h: float, x: Array, data: Array) -> Array:
        """The line, with a row for each point x and a column for each observation."""
        grid = np.linspace(-1, 1, 2001) * (1 if kernel.power else 8)
        centre = x.clip(*self.outer)
        ends = (np.array([[self.low], [self.high]]) - centre) / h
        # The kernel's first three moments over the part of the window that is left.
        areas = cumulative_trapezoid(grid ** np.arange(3)[:, None] * kernel(grid), grid, initial=0)
        m0, m1, m2 = (np.diff(np.interp(ends, grid, area), axis=0).T for area in areas)
        line = (m2 - m1 * (data - x[:, None]) / h) / np.maximum(m0 * m2 - m1**2, 1e-12)
        return line * (x == centre)[:, None]


def _lower_edge(x: Array, h: float) -> tuple[float, float]:
    """The edge at the least of x, and the outer limit for it, given a Gaussian bandwidth.

    In a tail, the bandwidth next to the last observation holds only a few others, and the one
    after that holds several times as many. At an edge both are full.
    """
    least = x.min()
    near = x[x <= least + h]
    following = (x <= least + 2 * h).sum() - len(near)
    if not (len(near) >= 20 or len(near) >= max(6, 0.6 * following)):
        return -np.inf, -np.inf
    if (near == least).sum() > 2:
        # Rounded values stand for intervals, so the edge is half a step farther out.
        edge = least - (x[x > least].min() - least) / 2
        return edge, edge
    gap = h / len(near)
    return least - gap, least - min(GAPS_BEYOND * gap, h / 2)


def find_edges(x: Array, h: float) -> Edges | None:
    """The sharp edges that these values show, if any."""
    (low, lowest), (high, highest) = _lower_edge(x, h), _lower_edge(-x, h)
    return Edges(low, -high, (lowest, -highest)) if max(low, high) > -np.inf else None
