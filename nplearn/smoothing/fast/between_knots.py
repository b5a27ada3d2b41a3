"""A conditional distribution at very many points, from its values at a few knots in y.

Between two knots, F(y | x) is taken to rise as the whole sample's distribution does.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, chunks
from nplearn.smoothing.smoother import Smoother


@dataclass(frozen=True, eq=False)
class BetweenKnots:
    """The first knot lies under all the data. A place is a knot's number, plus a fraction."""

    smoother: Smoother
    ordered: Array  # the sample's y
    counts: Array  # of the rows at or under each knot
    below: Array  # (B, knots) each bin's weight at or under each knot

    @classmethod
    def of(
        cls, smoother: Smoother, ordered: Array, knots: Array, table: sparse.csr_array
    ) -> "BetweenKnots":
        """``table`` has each bin's weight above one knot and up to the next."""
        below = np.column_stack([np.zeros(table.shape[0]), table.toarray().cumsum(axis=1)])
        return cls(smoother, ordered, np.r_[0, ordered.searchsorted(knots, "right")], below)

    def _at_the_knots(self, points: Array) -> Iterator[tuple[slice, Array]]:
        for rows in chunks(len(points)):
            yield rows, self.smoother.values(self.below, points[rows])

    def values(self, y: Array, points: Array) -> Array:
        """F at each pair of a y and a point."""
        places = np.arange(len(self.counts))
        place = np.interp(self.ordered.searchsorted(y, "right"), self.counts, places)
        left, found = place.astype(int).clip(max=len(places) - 2), np.empty(len(y))
        for rows, F in self._at_the_knots(points):
            low, high = np.take_along_axis(F, left[rows, None] + [0, 1], axis=1).T
            found[rows] = low + (place - left)[rows] * (high - low)
        return np.where(np.isnan(y), np.nan, found)

    def quantiles(self, tau: Array, points: Array) -> Array:
        """The least y at which that reaches τ, whose last axis runs over the points."""
        places, place = np.arange(len(self.counts)), np.empty(tau.shape)
        for rows, F in self._at_the_knots(points):
            F.sort(axis=1)  # a local line's F need not increase, and quantiles must not cross
            wanted = tau[..., rows] - 1e-12
            left = (F[:, 1:-1] < wanted[..., None]).sum(axis=-1)
            low, high = (F[np.arange(len(F)), knot] for knot in (left, left + 1))
            place[..., rows] = left + ((wanted - low) / np.maximum(high - low, 1e-300)).clip(0, 1)
        count = np.ceil(np.interp(np.nan_to_num(place), places, self.counts)).astype(int)
        return np.where(np.isnan(place), np.nan, self.ordered.take(count - 1, mode="clip"))
