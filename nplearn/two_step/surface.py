"""Averages of a full kernel regression, and where the data support them."""

from dataclasses import replace

import numpy as np
from scipy import special
from scipy.spatial import ConvexHull

from nplearn.core.arrays import Array, Function, by_blocks, mid_ranks
from nplearn.core.influence import Influence
from nplearn.core.sample import Sample
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.partial_mean import PartialMean

NEIGHBOURHOOD = 0.5  # in robust standard deviations
HULL_ROWS = 1_000  # a convex hull of many more takes long, and gains nothing
FEWEST = 10  # with fewer neighbours than this, nothing counts as supported


def partial_mean_rows(
    fit: LocalFit, kept: list[int], points: Array, nodes: Array, q: Array
) -> Function:
    """A function from the numbers of some of the points to their weights on the fit's sums."""
    whole = fit.smoother
    order = kept + [j for j in range(len(whole.window.columns)) if j not in kept]
    bins = replace(whole.bins, nodes=whole.bins.nodes[:, order])
    reordered = replace(whole, window=whole.window.select(order), bins=bins)
    mean = PartialMean(reordered, len(kept), whole.degree)
    q = np.broadcast_to(q, (len(points), len(nodes)))
    return lambda some: mean.rows(points[some], nodes, q[some])


def partial_mean(fit: LocalFit, kept: list[int], points: Array, nodes: Array, q: Array) -> Array:
    """Σ_j q_j m(x, w_j), where x holds the ``kept`` columns and w the others."""
    rows = partial_mean_rows(fit, kept, points, nodes, q)
    centred = by_blocks(
        lambda some: rows(some) @ fit.sums, np.arange(len(points)), len(fit.sums) // 4
    )
    return fit.mean * q.sum(axis=-1) + centred


def partial_mean_influence(
    fit: LocalFit, sums: Influence, kept: list[int], points: Array, nodes: Array, q: Array
) -> Influence:
    """The influence of that average, given that of the fit's sums."""
    rows = partial_mean_rows(fit, kept, points, nodes, q)
    return np.nan_to_num(by_blocks(rows, np.arange(len(points)), sums.size // 4)) @ sums


def quantile_groups(sample: Sample, values: Array, count: int) -> tuple[Array, Array, Array]:
    """The means and shares of up to ``count`` groups by rank, and each row's group."""
    # A fitted index has ties wherever the data do, but for rounding errors. If those decided the
    # ranks, the groups would change with the order of the rows and from machine to machine.
    tied = np.round(values / (np.ptp(values) or 1), 10)
    tiles = (count * mid_ranks(tied, sample.weights)).astype(int)
    group = np.unique(tiles, return_inverse=True)[1]
    mass = np.bincount(group, sample.weights)
    return np.bincount(group, sample.weights * values) / mass, mass / mass.sum(), group


def range_near(points: Array, X: Array, v: Array) -> tuple[Array, Array]:
    """The least and greatest v, a rank or a probability, that occur at each point.

    We take the observations within half a standard deviation in every column, and cut
    the convex hull of their (X, Φ⁻¹(v)) at the point. Their plain range would count the
    trend of v across that window as support.
    """
    low, high = np.quantile(X, [0.1, 0.9], axis=0)
    unit = np.where(high > low, (high - low) / 2.56, X.std(axis=0))
    scores = special.ndtri(np.clip(v, 1e-3, 1 - 1e-3))
    limits = np.full((len(points), 2), v.mean())
    order, reach = np.argsort(X[:, 0]), NEIGHBOURHOOD * (1 + 1e-6)
    X, all_scores = X[order], scores[order]
    strips = X[:, 0].searchsorted(points[:, :1] + np.array([-reach, reach]) * unit[0])
    for k, (point, (start, stop)) in enumerate(zip(points, strips, strict=True)):
        offsets, scores = (X[start:stop] - point) / unit, all_scores[start:stop]
        near = np.abs(offsets).max(axis=1) <= reach
        if near.sum() >= FEWEST:
            least, most = _cut(*_outermost(offsets[near], scores[near]))
            limits[k] = special.ndtr([least, most] if least < most else scores[near].mean())
    return limits[:, 0], limits[:, 1]


def _outermost(offsets: Array, scores: Array) -> tuple[Array, Array]:
    """Of very many rows, those farthest above and below their trend, and a sample of the rest."""
    if len(scores) <= 5 * HULL_ROWS:
        return offsets, scores
    kept = np.arange(0, len(scores), len(scores) // HULL_ROWS)
    slopes = np.linalg.lstsq(offsets[kept] - offsets[kept].mean(axis=0), scores[kept])[0]
    order = np.argpartition(scores - offsets @ slopes, [HULL_ROWS, -HULL_ROWS])
    kept = np.r_[kept, order[:HULL_ROWS], order[-HULL_ROWS:]]
    return offsets[kept], scores[kept]


def _cut(offsets: Array, scores: Array) -> tuple[float, float]:
    """The range of the scores in their convex hull where the offsets are zero."""
    offsets = offsets[:, np.ptp(offsets, axis=0) > 1e-6]
    if not offsets.size:
        return scores.min(), scores.max()
    # A point on the edge of tied data is moved just inside; QJ copes with flat clouds.
    offsets = offsets - 1e-4 * offsets.mean(axis=0)
    slope, constant = (
        ConvexHull(np.column_stack([offsets, scores]), qhull_options="QJ").equations[:, -2:].T
    )
    if ((np.abs(slope) < 1e-6) & (constant > 0)).any():
        return np.inf, -np.inf
    below, above = slope < -1e-6, slope > 1e-6
    return (-constant[below] / slope[below]).max(), (-constant[above] / slope[above]).min()


def longest_run(x: Array, good: Array) -> tuple[Array, Array]:
    """The ends of the longest stretch of x on which ``good`` holds; NaN if there is none."""
    edges = np.flatnonzero(np.diff(np.r_[0, good, 0])).reshape(-1, 2)
    first, stop = max(edges, key=np.ptp, default=(0, 0))
    if stop == first or x[stop - 1] == x[first]:
        return np.array([np.nan]), np.array([np.nan])
    return x[[first]], x[[stop - 1]]
