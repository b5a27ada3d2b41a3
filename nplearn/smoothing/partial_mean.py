"""The average of a local polynomial fit over some of its arguments.

With a product kernel, each moment of the fit at (x_g, w_j) is a sum over bins of a
factor in x times a factor in w. So all pairs (g, j) take a few matrix products.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nplearn.core.arrays import Array, blocks, by_blocks
from nplearn.smoothing.polynomial import Exponent, add, exponents, inverse_moments
from nplearn.smoothing.smoother import Smoother

FEW_OBSERVATIONS = 1.0  # less kernel weight than this, in observations, is "no data"
# Under the safeguards, imaginary observations that flatten a fit far from the data, where
# an average over the other columns has to evaluate it.
AVERAGED_RIDGE = np.array([0, 0.01, 0.1])


def _monomials(factor: Smoother, placed: Array, degree: int) -> dict[Exponent, Array]:
    terms = factor.monomials(placed, degree, rescale=False)
    return dict(zip(exponents(len(factor.units), degree), terms, strict=True))


@dataclass(frozen=True, eq=False)
class PartialMean:
    """g(x) = Σ_j q_j m(x, w_j), where x is the first ``kept`` columns of a smoother."""

    smoother: Smoother
    kept: int
    other_degree: int  # at most this degree in the columns that are averaged out

    def _factor(self, positions: list[int]) -> Smoother:
        whole = self.smoother
        bins = replace(whole.bins, nodes=whole.bins.nodes[:, positions])
        return replace(whole, window=whole.window.select(positions), bins=bins)

    @cached_property
    def own(self) -> Smoother:
        return self._factor(list(range(self.kept)))

    @cached_property
    def other(self) -> Smoother:
        return self._factor(list(range(self.kept, len(self.smoother.window.columns))))

    @cached_property
    def basis(self) -> list[Exponent]:
        k = len(self.own.units)
        everything = exponents(len(self.smoother.units), self.smoother.degree)
        return [e for e in everything if sum(e[k:]) <= self.other_degree]

    def rows(self, points: Array, nodes: Array, q: Array) -> Array:
        """Weights on the bins' sums for the average over ``nodes``.

        The masses q are (J,), or (g, J) if they vary with the point.
        """
        own, other, basis, k = self.own, self.other, self.basis, len(self.own.units)
        mass = own.bins.mass
        q = np.broadcast_to(q, (len(points), len(nodes)))
        needed = sorted({add(e, f) for e in basis for f in basis})
        where = np.array([[needed.index(add(e, f)) for f in basis] for e in basis])
        ridge = AVERAGED_RIDGE[[sum(e) for e in basis]] * own.plan.safeguards
        x_terms = _monomials(own, own.window.place(points), 2 * own.degree)
        x_weighted = {e: term * mass for e, term in x_terms.items()}
        placed = other.window.place(nodes)
        rows = np.zeros((len(points), len(mass)))
        for b in blocks(len(nodes), (len(mass) + len(points)) * len(needed), 8_000_000):
            w_terms = _monomials(other, placed[b], 2 * min(own.degree, self.other_degree))
            moments = np.array([x_weighted[e[:k]] @ w_terms[e[k:]].T for e in needed])
            (first_row,) = inverse_moments(moments, where, ridge, 1)
            for p, e in enumerate(basis):
                weight = np.where(q[:, b] == 0, 0, q[:, b] * first_row[p])
                rows += weight @ w_terms[e[k:]] * x_terms[e[:k]]
        return rows

    def counts(self, points: Array, nodes: Array) -> Array:
        """The kernel weight at each (point, node), counting a central observation as one."""
        own, other = self.own, self.other
        K_own = own.window.weights(own.window.place(points), own.placed)[0] * own.bins.mass

        def block(placed: Array) -> Array:
            return other.window.weights(placed, other.placed)[0] @ K_own.T

        return by_blocks(block, other.window.place(nodes), len(own.bins)).T

    def unsupported(self, points: Array, nodes: Array, q: Array) -> Array:
        """At each point, the share of the measure that falls where there are no data."""
        return (self.counts(points, nodes) < FEW_OBSERVATIONS) @ q
