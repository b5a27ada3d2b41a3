"""Kernel sums Σ_b K(x, X_b) v_b at many points x, in time that is linear in the points and bins.

Each bin shares its value among the nearest knots of a regular lattice, by cubic B-splines. A
product kernel then blurs the lattice one axis at a time, and each point reads the result through
B-splines again. The two B-splines blur a little themselves, so the kernel between them is narrowed
to leave the variance as it was. The outcome is an exact sum for a kernel that is still positive,
and that differs from a Gaussian by about a thousandth of its peak.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, Function, chunks
from nplearn.smoothing.kernels import discrete_kernel
from nplearn.smoothing.window import Window

MOST_COLUMNS = 3  # continuous ones. A point touches 4 knots in each, so 64 in three.
MOST_KNOTS, MOST_ALONG_AN_AXIS = 1_000_000, 2_000
REACH = 6.0  # in Gaussian bandwidths; farther away the kernel is as good as zero
POINTS_AT_ONCE = 20_000
# Pairs of a point and a bin. The B-splines round off a compact kernel's corners, which changes it
# by a few percent. So it takes the lattice only when direct sums would take seconds.
FEWEST_PAIRS, FEWEST_PAIRS_IF_COMPACT = 150_000, 100_000_000
# From 1, t, t² and t³ to the four cubic B-splines that are positive at a fraction t of a step.
B_SPLINES = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True, eq=False)
class Axis:
    """The knots of one column. Those of a category are its levels."""

    knots: Array
    blur: Array  # the kernel between each pair of knots
    is_discrete: bool
    held: tuple[float, float]  # data beyond these ends are left off the lattice ...
    sound: tuple[float, float]  # ... and so only the sums between these are complete

    @classmethod
    def of(cls, window: Window, j: int, data: Array, most: int) -> "Axis":
        if levels := window.columns[j].levels:
            blur = discrete_kernel(window.columns[j], window.h[j], window.discrete)
            return cls(np.arange(len(levels)), blur, True, (0, len(levels)), (0, len(levels)))
        kernel, h, gaussian_h = window.kernel, window.h[j], window.gaussian_h[j]
        step = gaussian_h / (4 if kernel.power else 2)
        least, greatest = data.min() - gaussian_h, data.max() + gaussian_h
        # Long tails would need too many knots, so the lattice may hold only the bulk.
        width = min(greatest - least, (most - 4) * step)
        low = np.clip(np.median(data) - width / 2, least, max(greatest - width, least))
        high, margin = low + width, REACH * gaussian_h
        sound = low + margin * (low > data.min()), high - margin * (high < data.max())
        steps = step * np.arange(-1, int(width / step) + 4)
        narrowed = np.sqrt(h**2 - 2 * step**2 / 3 / kernel.second_moment)
        blur = kernel.shape((steps[:, None] - steps) / narrowed) * h / narrowed
        return cls(low + steps, blur * (blur > 1e-30), False, (low, high), sound)

    def shares(self, x: Array) -> tuple[Array, Array]:
        """The knots that each x touches, and its share in each."""
        if self.is_discrete:
            return x.astype(np.int32)[:, None], np.ones((len(x), 1))
        low, high = self.held
        fraction, whole = np.modf((x.clip(low, high) - low) / (self.knots[1] - self.knots[0]))
        shares = np.vander(fraction, 4, increasing=True) @ B_SPLINES
        shares[(x < low) | (x > high)] = 0
        return whole.astype(np.int32)[:, None] + np.arange(4, dtype=np.int32), shares


@dataclass(frozen=True, eq=False)
class Lattice:
    """A window's kernel on a lattice around some data. Data and points are on its scales."""

    window: Window
    data: Array

    @cached_property
    def most_knots(self) -> int:
        """Along each continuous axis."""
        levels = np.prod([len(column.levels) or 1 for column in self.window.columns], dtype=float)
        return int(min((MOST_KNOTS / levels) ** (1 / self._continuous), MOST_ALONG_AN_AXIS))

    @property
    def _continuous(self) -> int:
        return len(self.window.continuous)

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis.of(self.window, j, x, self.most_knots) for j, x in enumerate(self.data.T)]

    @property
    def shape(self) -> list[int]:
        return [len(axis.knots) for axis in self.axes]

    def pays(self, points: int, values: int) -> bool:
        """Whether it is clearly quicker than direct sums, for so many columns of values."""
        pairs, touched = points * len(self.data), (points + len(self.data)) * 4**self._continuous
        fewest = FEWEST_PAIRS_IF_COMPACT if self.window.kernel.power else FEWEST_PAIRS
        if pairs < fewest or not 1 <= self._continuous <= MOST_COLUMNS or self.most_knots < 50:
            return False
        blurring = np.prod(self.shape, dtype=float) * (5 + sum(self.shape) / 10)
        # Both sides are rough times in nanoseconds.
        return bool(pairs * (15 + values / 10) > touched * (20 + 2 * values) + blurring * values)

    def covers(self, points: Array) -> Array:
        """At which points its sums are complete."""
        low, high = np.transpose([axis.sound for axis in self.axes])
        return ((points >= low) & (points <= high)).all(axis=1)

    def _shares(self, points: Array) -> sparse.csr_array:
        """A row for each point, with its share in each knot."""
        count = len(points)
        knots, shares = np.zeros((count, 1), np.int32), np.ones((count, 1))
        for axis, x in zip(self.axes, points.T, strict=True):
            own_knots, own_shares = axis.shares(x)
            knots = (knots[:, :, None] * len(axis.knots) + own_knots[:, None]).reshape(count, -1)
            shares = (shares[:, :, None] * own_shares[:, None]).reshape(count, -1)
        starts = np.arange(count + 1, dtype=np.int32) * knots.shape[1]
        return sparse.csr_array((shares.ravel(), knots.ravel(), starts), (count, self.size))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def blurred(self, sources: Array, values: Array) -> Array:
        """The table from which ``read`` gives the kernel sums of each column of values."""
        table = np.zeros((self.size, values.shape[1]))
        for rows in chunks(len(sources), max(POINTS_AT_ONCE, self.size // 10)):
            table += self._shares(sources[rows]).T @ values[rows]
        for j, axis in enumerate(self.axes):
            table = axis.blur @ table.reshape(int(np.prod(self.shape[:j])), len(axis.knots), -1)
        return table.reshape(self.size, -1)

    def read(self, table: Array, points: Array) -> Array:
        """The sums at the points."""
        parts = chunks(len(points), POINTS_AT_ONCE)
        return np.vstack([self._shares(points[rows]) @ table for rows in parts])


def filled_in(found: Array, directly: Function, points: Array) -> Array:
    """Results from a lattice, with direct sums wherever it left a NaN."""
    if (left := np.isnan(found.reshape(len(found), -1)[:, 0])).any():
        found[left] = directly(points[left])
    return found
