"""The mean of K_h(x - X_i) at some points, allowing for a support or for sharp edges."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nplearn.core.arrays import Array, by_blocks
from nplearn.smoothing.edges import Edges
from nplearn.smoothing.fast.bins import Bins
from nplearn.smoothing.fast.lattice import Lattice, filled_in
from nplearn.smoothing.fast.tiles import for_lattices
from nplearn.smoothing.window import Window

MANY_PAIRS = 2_000_000  # of a point and a bin. With fewer, the direct sums are quick enough.


@dataclass(frozen=True, eq=False)
class Kernels:
    """The kernel of each bin."""

    window: Window
    bins: Bins
    is_binned: bool = False
    box: Array | None = None  # if set, each kernel is scaled to have its whole mass in the box
    edges: dict[int, Edges] = field(default_factory=dict)  # by column

    def _in_the_box(self, points: Array) -> tuple[Array, Array]:
        """Whether each point is in the box, and the share of each bin's kernel that is."""
        window, nodes = self.window, self.bins.nodes
        inside, share = np.ones(len(points), bool), np.ones(len(nodes))
        for j in window.continuous if self.box is not None else ():
            low, high = self.box[j]  # type: ignore[index]
            below = window.kernel.cdf((np.array([[low], [high]]) - nodes[:, j]) / window.h[j])
            inside &= (points[:, j] >= low) & (points[:, j] <= high)
            share *= below[1] - below[0]
        return inside, share

    def __call__(self, points: Array) -> Array:
        """Their values, with a row for each point."""
        window, nodes = self.window, self.bins.nodes
        K = window.density(points, nodes)
        for j, edges in self.edges.items():
            K *= edges.factor(window.kernel, window.h[j], points[:, j], nodes[:, j])
        if self.box is not None:
            inside, share = self._in_the_box(points)
            K *= inside[:, None] / share
        return K

    def mean(self, points: Array) -> Array:
        """The density estimate."""
        bins, shares = self.bins, self.bins.mass / self.bins.mass.sum()
        is_large = self.is_binned and len(points) * len(bins) > MANY_PAIRS
        if is_large and not self.window.continuous:  # categories have only so many combinations
            distinct, copies = np.unique(points, return_inverse=True, axis=0)
            values = self._directly(shares, distinct)[copies.ravel()]
        elif is_large:
            values, place = np.zeros(len(points)), self.window.place
            for group, felt in for_lattices(self.window, place(points), place(bins.nodes)):
                if felt.size:
                    near = replace(self, bins=replace(bins, nodes=bins.nodes[felt]))
                    values[group] = near._quickly(shares[felt], points[group])
        else:
            values = self._directly(shares, points)
        return np.maximum(values, 0)  # a kernel that is corrected for an edge has a negative tail

    def _directly(self, shares: Array, points: Array) -> Array:
        return by_blocks(lambda x: self(x) @ shares, points, len(shares))

    def _quickly(self, shares: Array, points: Array) -> Array:
        lattice = Lattice(self.window, self.window.place(self.bins.nodes))
        if not lattice.pays(len(points), 2 ** len(self.edges)):
            return self._directly(shares, points)
        return filled_in(self._on(lattice, shares, points), partial(self._directly, shares), points)

    def _on(self, lattice: Lattice, shares: Array, points: Array) -> Array:
        """The mean from a lattice, and NaN where that is not accurate."""
        window, nodes, placed = self.window, self.bins.nodes, self.window.place(points)
        by_point, by_bin = window.constants(points, nodes)
        inside, share = self._in_the_box(points)
        # Each bin's factor is its values times the point's coefficients. An edge's factor is a
        # line, and so a weighted mean of its values at two places.
        values, coefficients = (shares * by_bin / share)[:, None], (by_point * inside)[:, None]
        for j, edges in self.edges.items():
            places = nodes[:, j].min() + np.array([0, window.h[j]])
            t = (nodes[:, [j]] - places[0]) / window.h[j]
            line = edges.factor(window.kernel, window.h[j], points[:, j], places)
            values = np.hstack([values * (1 - t), values * t])
            coefficients = np.hstack([coefficients * line[:, :1], coefficients * line[:, 1:]])
        sums = lattice.read(lattice.blurred(lattice.data, values), placed)
        # Far from every bin, only the direct sum has a small relative error.
        served = lattice.covers(placed) & (sums.sum(axis=1) > 0.1 * shares.min())
        return np.where(served, (sums * coefficients).sum(axis=1), np.nan)
