"""A local polynomial fit at many points, from kernel sums on a lattice.

The fit at x needs sums of K times the monomials of X - x. Those depend on x, so the lattice sums
the monomials of X about one fixed centre instead. The binomial theorem then moves them to each x.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from nplearn.core.arrays import Array, chunks
from nplearn.smoothing.fast.lattice import POINTS_AT_ONCE, Lattice
from nplearn.smoothing.polynomial import (
    Exponent,
    exponents,
    inverse_moments,
    moved,
    products,
    weighted_monomials,
)

MOST_ENTRIES = 10_000_000  # in one table of sums; more responses than fit are taken in turns
LARGEST_MONOMIAL = 1e12  # moving the sums cancels as many digits as this has, of the 16 there are


@dataclass(frozen=True, eq=False)
class LatticeFit:
    """The work of a ``Smoother`` whose bins are the lattice's data.

    Its results are NaN at any point that the lattice cannot serve, for the smoother to fill in.
    """

    lattice: Lattice
    mass: Array
    units: Array
    degree: int
    ridge: Array

    @property
    def basis(self) -> list[Exponent]:
        return exponents(len(self.units), self.degree)

    @cached_property
    def _centre(self) -> Array:
        return np.median(self.lattice.data, axis=0)

    def _about_the_centre(self, points: Array) -> Array:
        return ((points - self._centre)[:, self.lattice.window.continuous] / self.units).T

    def _monomials(self, degree: int) -> Array:
        """Those of the bins, with a column for each."""
        u = self._about_the_centre(self.lattice.data)
        return weighted_monomials(np.ones(u.shape[1]), [*u], degree).T.copy()

    @cached_property
    def _moments(self) -> Array:
        values = self.mass[:, None] * self._monomials(2 * self.degree)
        return self.lattice.blurred(self.lattice.data, values)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._about_the_centre(self.lattice.data).T * self._per_bandwidth)

    @property
    def _per_bandwidth(self) -> Array:
        return self.units / self.lattice.window.h[self.lattice.window.continuous]

    def _inverses(self, points: Array, rows: int | None = None) -> Array:
        """The inverse of the moment matrix at each point, or its first rows: (rows, P, g)."""
        sums, shifts = self.lattice.read(self._moments, points).T, self._about_the_centre(points)
        # With no ridge, a fit to a few rows turns on the kernel's far tail, and needs it exactly.
        served = self.lattice.covers(points) & (sums[0] > (1e-4 if self.ridge.any() else 10))
        served &= (np.abs(shifts) < LARGEST_MONOMIAL ** (0.5 / max(self.degree, 1))).all(axis=0)
        scale = np.where(served, 1.0, np.nan)
        if self.degree > 1 and self.ridge.any() and not self.lattice.window.kernel.power:
            # The ridge is measured against the nearest bin's weight, as in Window.weights.
            nearest = self._tree.query(shifts.T[served] * self._per_bandwidth)[0]
            scale[served] = np.exp(nearest**2 / 2)
        moments = moved(np.multiply(sums, scale, order="C"), shifts * served, 2 * self.degree)
        where = products(len(self.units), self.degree)
        return inverse_moments(moments, where, self.ridge, rows) * scale

    def _operators(self, points: Array, rows: int | None = None) -> Array:
        """At each point, the matrix from the response's sums about the centre to the local θ."""
        identities = np.eye(len(self.basis))[:, :, None].repeat(len(points), axis=2)
        moves = moved(identities, self._about_the_centre(points), self.degree)
        return np.einsum("rpg,pqg->rqg", self._inverses(points, rows), moves).transpose(2, 0, 1)

    def _turns(self, count: int) -> list[slice]:
        rows = max(self.lattice.size, len(self.mass), POINTS_AT_ONCE)
        return chunks(count, max(MOST_ENTRIES // (rows * len(self.basis)), 1))

    def coefficients(self, points: Array, sums: Array) -> Array:
        """θ at each point, (g, P) or, for r responses, (g, P, r)."""
        responses, z = sums.reshape(len(sums), -1), self._monomials(self.degree)
        theta = np.empty((len(points), len(self.basis), responses.shape[1]))
        for some in self._turns(responses.shape[1]):
            values = (z[:, :, None] * responses[:, None, some]).reshape(len(z), -1)
            table = self.lattice.blurred(self.lattice.data, values)
            for rows in chunks(len(points), POINTS_AT_ONCE):
                right = self.lattice.read(table, points[rows]).reshape(theta[rows, :, some].shape)
                theta[rows, :, some] = self._operators(points[rows]) @ right
        return theta.reshape(*theta.shape[:2], *sums.shape[1:])

    def own_weight(self) -> Array:
        """The leverage at each bin, if the kernel there is one."""
        parts = chunks(len(self.mass), POINTS_AT_ONCE)
        return np.concatenate([self._inverses(self.lattice.data[rows], 1)[0, 0] for rows in parts])

    def first_rows(self, points: Array) -> Array:
        """The part of the operators that gives the fit itself, (g, P)."""
        parts = chunks(len(points), POINTS_AT_ONCE)
        return np.vstack([self._operators(points[rows], 1)[:, 0] for rows in parts])

    def pull_back(self, weights: Array, points: Array, first_rows: Array) -> Array:
        """Turn weights on the fit at some points into weights on the bins' sums."""
        z, pulled = self._monomials(self.degree), np.empty((len(weights), len(self.mass)))
        for some in self._turns(len(weights)):
            values = (first_rows[:, :, None] * weights[some].T[:, None]).reshape(len(points), -1)
            sums = self.lattice.read(self.lattice.blurred(points, values), self.lattice.data)
            pulled[some] = np.einsum("bp,bpm->mb", z, sums.reshape(*z.shape, -1))
        return pulled
