"""The local polynomial smoother, as weights on the sums of y in bins.

At a point x it minimises Σ K_h(X_i - x) (Y_i - θ'z_i)², where z_i holds the monomials
of X_i - x. Every estimator in nplearn is built from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import factorial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nplearn.core.arrays import Array, Function, blocks, by_blocks, central_difference, progress_bar
from nplearn.core.domain import Domain
from nplearn.core.influence import Influence
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.fast.bins import Bins, SomeBins, fine_bins
from nplearn.smoothing.fast.lattice import Lattice, filled_in
from nplearn.smoothing.fast.lattice_fit import LatticeFit
from nplearn.smoothing.fast.tabulation import ByLevel, at_level, tabulated, tabulated_surface
from nplearn.smoothing.fast.tiles import for_local_fits
from nplearn.smoothing.plan import AUTOMATIC, Plan
from nplearn.smoothing.polynomial import (
    Exponent,
    exponents,
    inverse_moments,
    products,
    weighted_monomials,
)
from nplearn.smoothing.window import Window

# Under the safeguards, this many imaginary observations say that the constant,
# slope, curvature and third derivative are zero. They tame the fit where data are thin.
RIDGE = np.array([0, 1e-7, 3, 3])
# A plan's stiffness is for the curvature. The slope's small share of it only keeps a few
# isolated rows from being fitted exactly.
STIFFNESS = np.array([0, 0.01, 1, 1])
# The bias correction of a local quadratic has this share of its bandwidth, and any correction at
# most this share of the range. Wider ones leave enough bias to spoil the bands' coverage.
CORRECTION_SHRINK, CORRECTION_WIDEST = 0.55, 0.16
SLOPE_STEP = 1e-3  # in standard deviations of the column, for the slope of a fitted curve
MANY_PAIRS = 5_000_000  # of a point and a bin; with more, each point looks only at the bins near it


@dataclass(frozen=True, eq=False)
class Smoother:
    """A window, the bins that it looks at, the degree of the local fit, and its plan."""

    window: Window
    bins: Bins
    degree: int
    plan: Plan
    boost: Array | float = 1.0  # multiplies each bin's kernel, as at a boundary

    @classmethod
    def on(
        cls, sample: Sample, window: Window, degree: int, plan: Plan, per_bandwidth: float = 0
    ) -> "Smoother":
        """The smoother on fine bins of a sample, or on its rows."""
        return cls(window, fine_bins(sample, window, plan, per_bandwidth), degree, plan)

    @cached_property
    def placed(self) -> Array:
        return self.bins.placed_by(self.window).nodes

    @cached_property
    def span(self) -> Array:
        """The range of the nodes on each scale."""
        return self.bins.placed_by(self.window).span

    @cached_property
    def units(self) -> Array:
        """Monomials are taken in these units, which keeps their moments near one."""
        return np.minimum(self.window.gaussian_h, self.span / 4)[self.window.continuous]

    @property
    def basis(self) -> list[Exponent]:
        return exponents(len(self.units), self.degree)

    @cached_property
    def ridge(self) -> Array:
        """The imaginary observations on each coefficient."""
        degrees = [sum(e) for e in self.basis]
        stiffness = self.plan.stiffness * STIFFNESS[degrees] * (self.degree > 1)
        return (RIDGE[degrees] + stiffness) * self.plan.safeguards

    @property
    def bandwidth(self) -> Bandwidth:
        """The window's bandwidth, which remembers the degree if it was automatic."""
        bandwidth = self.window.bandwidth
        degrees = (self.degree,) * len(bandwidth) if self.plan.safeguards else None
        return replace(bandwidth, degrees=degrees)

    def offsets(self, placed: Array) -> list[Array]:
        """X - x in ``units`` for each continuous column, each of shape (g, B)."""
        offsets = []
        for j, unit in zip(self.window.continuous, self.units, strict=True):
            scale, x = self.window.bandwidth.scales[j], placed[:, j, None]
            if scale.window_only:
                x = scale.inverse(x)
                offsets.append((self.bins.nodes[:, j] - x) * (scale.slope(x) / unit))
            else:
                offsets.append((self.placed[:, j] - x) * (1 / unit))
        return offsets

    def monomials(self, placed: Array, degree: int, rescale: bool = True) -> Array:
        """K_h(X - x) times each of the E monomials of X - x, shape (E, g, B)."""
        K = self.window.weights(placed, self.placed, rescale)[0]
        K *= self.boost
        return weighted_monomials(K, self.offsets(placed), degree)

    def invert(self, terms: Array, rows: int | None = None) -> Array:
        """The inverse moment matrices of weighted monomials, or their first rows: (g, rows, P)."""
        where = products(len(self.units), self.degree)
        ridge = self.ridge * (np.add.reduce(self.boost, None) / np.size(self.boost))
        return inverse_moments(terms @ self.bins.mass, where, ridge, rows).transpose(2, 0, 1)

    def coefficient_rows(self, terms: Array, inverse: Array) -> Array:
        """The weights, (g, r, B), of the local coefficients that r rows of the inverses give."""
        return np.ascontiguousarray(inverse) @ terms[: len(self.basis)].swapaxes(0, 1)

    def rows(self, points: Array, p: int = 0) -> Array:
        """The (g, B) matrix that takes the bins' sums of y to the fit at ``points``."""

        def block(placed: Array) -> Array:
            terms = self.monomials(placed, 2 * self.degree)
            return self.coefficient_rows(terms, self.invert(terms, p + 1)[:, p:])[:, 0]

        return by_blocks(block, self.window.place(points), 4 * len(self.bins))

    @cached_property
    def _lattice_fit(self) -> LatticeFit:
        lattice = Lattice(self.window, self.placed)
        return LatticeFit(lattice, self.bins.mass, self.units, self.degree, self.ridge)

    def _lattice_pays(self, points: int, responses: int = 1) -> bool:
        """Whether so many points are better served by a lattice. A curve has a spline instead."""
        is_plain = np.ndim(self.boost) == 0 and not any(
            scale.window_only for scale in self.window.bandwidth.scales
        )
        if not (self.plan.binned and len(self.window.columns) > 1 and is_plain):
            return False
        if len(self.units) == 1:
            # Direct sums are then quick enough for a few points. With two columns they have no
            # limit, so a compact kernel need never have its corners rounded by the lattice.
            is_compact_pair = self.window.kernel.power and len(self.window.columns) == 2
            if is_compact_pair or points * len(self.bins) <= MANY_PAIRS:
                return False
        return self._lattice_fit.lattice.pays(points, responses * len(self.basis))

    def coefficients(self, points: Array, sums: Array) -> Array:
        """All local coefficients θ, shape (g, P), with one more axis for several responses."""
        placed = self.window.place(points)

        def block(near: Smoother, felt: Any, some: Array) -> Array:
            terms = near.monomials(placed[some], 2 * self.degree)
            right = terms[: len(self.basis)] @ sums[felt]
            return np.einsum("gpq,qg...->gp...", near.invert(terms), right)

        every, directly = np.arange(len(points)), partial(self._directly, block, placed)
        if self._lattice_pays(len(points), sums.size // len(sums)):
            return filled_in(self._lattice_fit.coefficients(placed, sums), directly, every)
        return directly(every)

    def _directly(self, block: Callable[..., Array], placed: Array, which: Array) -> Array:
        """A result for each of some placed points, from direct sums a block at a time.

        ``block`` takes a smoother on some of the bins, which bins those are, and the points' rows.
        """
        bins, on_all = self.bins, partial(block, self, slice(None))
        is_large = self.plan.binned and len(which) * len(bins) > MANY_PAIRS
        if is_large and not self.window.continuous:  # categories have only so many combinations
            _, first, copies = np.unique(
                placed[which], return_index=True, return_inverse=True, axis=0
            )
            return by_blocks(on_all, which[first], 4 * len(bins))[copies.ravel()]
        if not is_large or len(self.window.columns) > 2 or np.ndim(self.boost):
            return by_blocks(on_all, which, 4 * len(bins))
        order, parts = [], []
        tiles = for_local_fits(self.window, placed[which], self.placed)
        for group, felt in progress_bar(tiles, None, "kernel sums"):
            few = SomeBins(np.empty(0), bins.nodes[felt], bins.mass[felt], span=self.span)
            parts.append(block(replace(self, bins=few), felt, which[group]))
            order.append(group)
        return np.concatenate(parts)[np.concatenate(order).argsort()]

    def values(self, sums: Array, points: Array) -> Array:
        """The fit at ``points``."""
        return self.coefficients(points, sums)[:, 0]

    def function(self, sums: Array, domain: Domain) -> Function:
        """The fit as a function; a binned fit in one or two dimensions is tabulated once."""
        function = partial(self.values, sums)
        knots = 16 if self.window.kernel.power else 6
        spline = partial(tabulated, window=self.window, plan=self.plan, per_bandwidth=knots)
        if self.plan.binned and len(self.window.columns) == len(self.units) == 1:
            low, high = domain.low - domain.margin, domain.high + domain.margin
            return spline(function, low=low[0], high=high[0])
        if self.plan.binned and domain.ranges is not None:
            return ByLevel(
                [
                    spline(partial(at_level, function, code), low=low, high=high)
                    for code, (low, high) in enumerate(domain.ranges)
                ]
            )
        if (
            self.plan.safeguards
            and len(self.window.columns) == len(self.units) == 2
            and not self.window.kernel.power
        ):
            return tabulated_surface(function, self.window, domain.low, domain.high)
        return function

    def gradient(self, sums: Array, points: Array) -> Array:
        """Local slopes, (g, k); for degree 0, the derivative of the fitted curve."""
        continuous = self.window.continuous
        slopes = np.zeros(points.shape)
        if self.degree:
            theta = self.coefficients(points, sums)
            slopes[:, continuous] = theta[:, 1 : 1 + len(continuous)] / self.units
        else:
            placed = self.window.place(points)

            def block(near: Smoother, felt: Any, some: Array) -> Array:
                K, u = self.window.weights(placed[some], near.placed, rescale=True)
                K, mass = K * self.boost, near.bins.mass
                total = np.where(K @ mass > 0, K @ mass, np.nan)
                residuals = sums[felt] - (K @ sums[felt] / total)[:, None] * mass
                pulls = [(K * self.window.kernel.log_slope(v) * residuals).sum(axis=1) for v in u]
                return -np.transpose(pulls).reshape(len(K), -1) / total[:, None]

            found = self._directly(block, placed, np.arange(len(points)))
            slopes[:, continuous] = found / self.window.h[continuous]
        for j in continuous:
            slopes[:, j] *= self.window.bandwidth.scales[j].slope(points[:, j])
        return slopes

    def curve_slope(self, function: Callable[[Array], Any], j: int, points: Array) -> Any:
        """The derivative along column j of the fit's ``values``, its ``rows`` or the like.

        For a local quadratic its bias is of smaller order than the local slope's.
        """
        spread = np.sqrt(np.cov(self.bins.nodes[:, j], aweights=self.bins.mass, ddof=0))
        return central_difference(function, points, j, SLOPE_STEP * float(spread))

    def influence(self, sums: Influence, points: Array, along: int | None = None) -> Influence:
        """From the influence of the sums to that of the fit, or of its slope along a column."""
        if along is not None:
            return self.curve_slope(partial(self.influence, sums), along, points)
        placed = self.window.place(points)
        first_rows = cache(lambda: self._lattice_fit.first_rows(placed))

        def transpose(weights: Array) -> Array:
            total, left = np.zeros((len(weights), sums.size)), np.arange(len(points))
            if self._lattice_pays(len(points), len(weights)):
                left = np.flatnonzero(np.isnan(first_rows()[:, 0]))
                total += self._lattice_fit.pull_back(weights, placed, np.nan_to_num(first_rows()))
            for b in blocks(len(left), 4 * len(self.bins)) if len(left) else ():
                total += weights[:, left[b]] @ self.rows(points[left[b]])
            return total

        return sums.through(transpose, len(points))

    def nearest(self, points: Array) -> Array:
        """The bin that is nearest to each point, which can stand for it in a sum over many."""
        return KDTree(self.placed / self.span).query(self.window.place(points) / self.span)[1]

    def higher_derivative(self, sums: Array, points: Array, order: int) -> Array:
        """In one dimension, order! times that local coefficient."""
        per_unit = self.window.bandwidth.scales[0].slope(points[:, 0]) / self.units
        return factorial(order) * self.coefficients(points, sums)[:, order] * per_unit**order

    def own_weight(self) -> Array:
        """The weight of a unit of mass in the fit at its own bin: its leverage."""
        bins = np.arange(len(self.bins))

        def block(near: Smoother, felt: Any, some: Array) -> Array:
            terms = near.monomials(self.placed[some], 2 * self.degree)
            own = bins[felt].searchsorted(some)
            return near.invert(terms, 1)[:, 0, 0] * terms[0, np.arange(len(some)), own]

        directly = partial(self._directly, block, self.placed)
        if self._lattice_pays(len(bins)) and self.window.discrete == "li-racine":
            return filled_in(self._lattice_fit.own_weight(), directly, bins)
        return directly(bins)

    def less_biased(self) -> "Smoother":
        """The robust bias correction of lecture 10: a higher degree, or a narrower window."""
        h, continuous = self.window.h.copy(), self.window.continuous
        widest = CORRECTION_WIDEST * self.span * self.window.kernel.stretch
        h[continuous] = np.minimum(h * (CORRECTION_SHRINK if self.degree >= 2 else 1), widest)[
            continuous
        ]
        degree = max(self.degree, 2)
        degrees = (degree,) * len(h)
        bandwidth = replace(self.window.bandwidth, values=h, degrees=degrees)
        return Smoother(replace(self.window, bandwidth=bandwidth), self.bins, degree, AUTOMATIC)

    def domain(self, low: Array, high: Array, *, margin: float = 0.0) -> Domain:
        """The box with the wide gaps in the data cut out; ``margin`` is in bandwidths."""
        h = np.where([c.levels != () for c in self.window.columns], 0, self.window.gaussian_h)
        automatic = self.plan.safeguards
        gaps = np.empty((0, 2))
        # At a fixed compact bandwidth an empty window is reported, not bridged.
        if len(h) == 1 and h[0] and (automatic or not self.window.kernel.power):
            order = np.argsort(self.bins.nodes[:, 0])
            x, spacing = self.bins.nodes[order, 0], np.diff(self.placed[order, 0])
            wide = spacing > 0.2 * self.span[0]
            if automatic:
                wide |= spacing > (2 if self.window.kernel.power else 4) * h[0]
            else:
                wide &= spacing > 8 * h[0]
            # A bin's members lie within one width of its node.
            width = np.broadcast_to(self.bins.widths, self.bins.nodes.shape)[order, 0]
            inset = (
                np.minimum([width[:-1], width[1:]], np.diff(x) / 4)
                if automatic
                else np.full(2, 3 * h[0])
            )
            gaps = np.column_stack([x[:-1] + inset[0], x[1:] - inset[1]])[wide]
        return Domain(low, high, gaps, 0.0 if automatic else margin * h)
