"""The fits of one smoother at several bandwidths, without forming any smoother matrix W.

The fit at a node x needs sums of K times the monomials of X - x. We sum the monomials of X about
one centre instead, which is a single matrix product for each bandwidth, and move the sums to each
node by the binomial theorem. That cancels a few digits, which the criterion can spare, since no
candidate is under a five-hundredth of the range.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nplearn.core.arrays import Array, blocks
from nplearn.smoothing.polynomial import inverse_moments, moved, products, weighted_monomials
from nplearn.smoothing.smoother import Smoother

CACHED_ENTRIES = 30_000  # of one kernel matrix, which is then squared without leaving the cache


@dataclass(eq=False)
class Trials:
    """The smoother ``base``, with each of C values h as the bandwidth of column j."""

    base: Smoother
    j: int
    h: Array
    # The first row of the inverse moment matrix, (P, C, B). It does not depend on the response,
    # so the first call of ``fits`` finds it for all the later ones.
    _first_row: Array = field(init=False, default_factory=lambda: np.empty(0))

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """The variables u of the polynomial at the nodes, and the slopes of the scales in u."""
        base, window = self.base, self.base.window
        u, slopes = np.ones((2, len(base.units), len(base.bins)))
        for k, j in enumerate(window.continuous):
            x, scale = base.placed[:, j], window.bandwidth.scales[j]
            if scale.window_only:
                x = base.bins.nodes[:, j]
                slopes[k] = scale.slope(x)
            # Most digits would be lost where the window is narrowest, so the centre is near there.
            centre = x @ slopes[k] ** 2 / (slopes[k] @ slopes[k])
            u[k] = (x - centre) / base.units[k]
        return u, slopes

    @cached_property
    def _monomials(self) -> Array:
        """Those of u up to twice the degree, (E, B)."""
        ones = np.ones(len(self.base.bins))
        return weighted_monomials(ones, [*self._axes[0]], 2 * self.base.degree)

    def _ridge(self) -> Array:
        """The base's ridge is meant for monomials in each candidate's own units, (P, C, B)."""
        base, window = self.base, self.base.window
        h = np.where(np.arange(len(window.h)) == self.j, self.h[:, None], window.h)
        units = np.minimum(h / window.kernel.stretch, base.span / 4)[:, window.continuous]
        ratios = (units / base.units).T[:, :, None] / self._axes[1][:, None]
        ones = np.ones((len(h), len(base.bins)))
        return base.ridge[:, None, None] * weighted_monomials(ones, [*ratios**2], base.degree)

    def _kernel_sums(self, values: Array, factors: Array | None = None) -> Array:
        """Σ_b K[i, b] values[m, b], of shape (m, C, B). ``factors[i, b]`` multiply the kernel."""
        window, nodes = self.base.window, self.base.placed
        sums = np.empty((len(values), len(self.h), len(nodes)))
        for own in blocks(len(nodes), len(nodes), CACHED_ENTRIES):
            kernels = window.trial_weights(self.j, self.h, nodes, nodes[own])  # K is symmetric
            for K, out in zip(kernels, sums[:, :, own].swapaxes(0, 1), strict=True):
                np.matmul(values, K if factors is None else K * factors[own].T, out=out)
        return sums

    def _intercepts(self, sums: Array) -> Array:
        """The local fits, from their sums about the centre, (P, r, C, B)."""
        local = moved(sums, self._axes[0], self.base.degree)
        return np.einsum("pcb,prcb->rcb", self._first_row, local)

    def fits(self, sums: Array) -> Array:
        """W times each of r rows of sums, for each candidate: (r, C, B)."""
        base, z, P = self.base, self._monomials, len(self.base.basis)
        values = (z[:P, None] * sums).reshape(-1, z.shape[1])
        if self._first_row.size:
            found = self._kernel_sums(values)
        else:
            both = self._kernel_sums(np.concatenate([z * base.bins.mass, values]))
            moments, found = moved(both[: len(z)], self._axes[0], 2 * base.degree), both[len(z) :]
            where = products(len(base.units), base.degree)
            (self._first_row,) = inverse_moments(moments, where, self._ridge(), 1)
        return self._intercepts(found.reshape(P, len(sums), *found.shape[1:]))

    @cached_property
    def _diagonals(self) -> Array:
        """Those of the candidates' W, (C, B). The kernel at a node's own place is seldom not 1."""
        window, node = self.base.window, self.base.placed[:1]
        if len(window.continuous) == len(window.columns):
            return self._first_row[0]
        own = [K.item() for K in window.trial_weights(self.j, self.h, node, node)]
        return self._first_row[0] * np.array(own)[:, None]

    def trace(self, matrix: Array) -> Array:
        """The trace of each W times a symmetric matrix, or a diagonal one. Call ``fits`` first."""
        if matrix.ndim == 1:
            return self._diagonals @ matrix
        sums = self._kernel_sums(self._monomials[: len(self.base.basis)], matrix)
        return self._intercepts(sums[:, None])[0].sum(axis=1)
