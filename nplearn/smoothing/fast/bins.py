"""Replace the observations by a few bins, after which nothing depends on n."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, chunks
from nplearn.core.sample import Sample
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.scales import Scale, even_scale
from nplearn.smoothing.window import Window

HALF_A_BIN = 0.5 + 1e-5  # the excess keeps round numbers off the edges of bins
QUANTILE_ROWS = 50_000  # enough to place the percentiles that a scale is built from
MANY_ROWS = 10_000  # with more, an automatic fit in three or more dimensions takes wider bins
RESOLUTION, PAIR_RESOLUTION = 4, 2.5  # bins wanted in one automatic bandwidth


@dataclass(frozen=True, eq=False)
class Bins:
    """Groups of close observations, each standing at its members' mean.

    Standing at the mean, not on a lattice, makes binning exact for tied values and
    cancels its first-order error.
    """

    index: Array  # (n,) the bin of each observation
    nodes: Array  # (B, k)
    mass: Array  # (B,) total weight
    widths: Array | float = 0.0  # (B, k) in the variables' own units

    def __len__(self) -> int:
        return len(self.mass)

    def sums(self, values: Array) -> Array:
        """The total of ``values``, (n,) or (n, r), in each bin."""
        if values.ndim == 1:
            return _totals(self.index, values, len(self))
        return self.indicator().T @ values

    def measure(self, sample: Sample) -> tuple[Array, Array]:
        """Points and masses that average a smooth function as the sample would.

        In one column, each bin gives two points with its members' mean and variance.
        """
        shares = self.mass / self.mass.sum()
        if self.nodes.shape[1] > 1 or len(self) == len(sample):
            return self.nodes, shares
        squares = sample.weights * (sample.X[:, 0] - self.nodes[self.index, 0]) ** 2
        sd = np.sqrt(self.sums(squares) / self.mass)[:, None]
        return np.vstack([self.nodes - sd, self.nodes + sd]), np.tile(shares / 2, 2)

    def indicator(self) -> sparse.csr_array:
        """The (n, B) matrix with a one where an observation is in a bin."""
        n = len(self.index)
        return sparse.csr_array((np.ones(n), self.index, np.arange(n + 1)), (n, len(self)))

    def gram(self, w: Array) -> Any:
        """D' diag(w) D for that matrix D."""
        return sparse.diags_array(self.sums(w))


def _totals(index: Array, values: Array | None, size: int, less: float = 0.0) -> Array:
    """The sum in each bin of ``values - less``, or the count if there are no values."""
    found = np.zeros(size)
    for rows in chunks(len(index)):
        part = 1.0 if values is None else values[rows] - less if less else values[rows]
        np.add.at(found, index[rows], part)
    return found


def single_bins(sample: Sample) -> Bins:
    """No binning: a bin for each observation."""
    return Bins(np.arange(len(sample)), sample.X, np.array(sample.weights))


def bin_sample(sample: Sample, scales: tuple[Scale, ...], widths: Array, count: int = 0) -> Bins:
    """Bins of these widths on these scales, or else ``count`` bins along each range."""
    code, size, used = np.zeros(0, dtype=np.intp), 1, []
    for j, column in enumerate(sample.columns):
        x, (low, high) = sample.X[:, j], scales[j](sample.limits[j])
        width = 1.0 if column.levels else (high - low) / (count - 1) if count else widths[j]
        used.append(width)
        step = max(width, 1e-12 * (high - low), 1e-300)
        extent = int((high - low) / step + HALF_A_BIN) + 1
        numbers = np.empty(len(x), np.min_scalar_type(extent) if extent < 2**16 else np.intp)
        for rows in chunks(len(x)):
            numbers[rows] = (scales[j](x[rows]) - low) / step + HALF_A_BIN
        if extent > 4 * len(x) + 10_000:
            numbers, counts = _renumber(numbers, extent)
            extent = len(counts)
        code, counts = _renumber(
            code.astype(np.intp) * extent + numbers if j else numbers, size * extent
        )
        size = len(counts)
    index, weights = code, sample.weights if sample.is_weighted else None
    mass = counts if weights is None else _totals(index, weights, size)
    nodes = np.empty((size, len(sample.columns)), order="F")
    for j, x in enumerate(sample.X.T):
        # Offsets from the range's point nearest zero lose no digits, to an origin or to a stray.
        origin = float(np.clip(0, *sample.limits[j]))
        if weights is None:
            nodes[:, j] = origin + _totals(index, x, size, less=origin) / mass
        else:
            nodes[:, j] = origin + _totals(index, weights * (x - origin), size) / mass
        if sample.columns[j].levels:
            nodes[:, j] = nodes[:, j].round()
    slopes = np.column_stack([scale.slope(x) for scale, x in zip(scales, nodes.T, strict=True)])
    return Bins(index, nodes, mass, np.array(used) / slopes)


def _renumber(code: Array, size: int) -> tuple[Array, Array]:
    """Number the occupied bins 0, 1, ... in their order, in place, and count their rows."""
    if size > 4 * len(code) + 10_000:
        _, index, counts = np.unique(code, return_inverse=True, return_counts=True)
        return index, counts.astype(float)
    counts = _totals(code, None, size)
    number = ((counts > 0).cumsum() - 1).astype(code.dtype)
    for rows in chunks(0 if counts.all() else len(code)):
        code[rows] = number.take(code[rows])
    return code, counts[counts > 0]


def even_scales(sample: Sample) -> tuple[Scale, ...]:
    """The even scale of each continuous column."""
    X = sample.X
    if len(X) > 4 * QUANTILE_ROWS:
        # Sorting is the one step that is not linear in n, and a scale needs only rough quantiles.
        rows = np.sort(np.random.default_rng(0).integers(len(X), size=QUANTILE_ROWS))
        X = np.hstack([X.T.take(rows, axis=1), sample.limits]).T
    pairs = zip(sample.columns, X.T, strict=True)
    return tuple(Scale() if column.levels else even_scale(x) for column, x in pairs)


def coarse_bins(sample: Sample, scales: tuple[Scale, ...], count: int = 0, most: int = 750) -> Bins:
    """Bins few enough to try many bandwidths on. They depend on the data alone."""
    k = sum(not column.levels for column in sample.columns)
    if not count:
        line = _line_bins(len(sample))
        count = line if k <= 1 else min(round(6.3 * len(sample) ** (1 / 6)), 32) if k == 2 else 14
    bins = bin_sample(sample, scales, np.empty(0), count)
    while len(bins) > most and count > 2 and len(sample.columns) > 1:
        count = int(0.8 * count)
        bins = bin_sample(sample, scales, np.empty(0), count)
    return bins


def resolving_bins(sample: Sample, window: Window, coarse: Bins, most: int) -> Bins:
    """The coarse bins or, if they are too wide for the window, about ``most`` at the most."""
    scales, k = window.bandwidth.scales, len(window.columns)
    stretch = np.column_stack([s.slope(x) for s, x in zip(scales, coarse.nodes.T, strict=True)])
    widths = np.sqrt(np.average((coarse.widths * stretch) ** 2, axis=0, weights=coarse.mass))
    if k == 1 or window.is_by_level:
        usual = _line_bins(len(sample))
        count = min(int(RESOLUTION * widths[0] / window.gaussian_h[0] * usual), most)
        return coarse_bins(sample, even_scales(sample), count, most) if count > usual else coarse
    finer = np.maximum(PAIR_RESOLUTION * widths / window.gaussian_h, 1)
    finer = np.maximum(finer / max(finer.prod() * len(coarse) / most, 1) ** 0.5, 1)
    return bin_sample(sample, scales, widths / finer) if finer.max() > 1 else coarse


def _line_bins(n: int) -> int:
    return max(80, round(17 * n ** (1 / 6)))


def fine_bins(sample: Sample, window: Window, plan: Plan, per_bandwidth: Array | float = 0) -> Bins:
    """Bins so much narrower than the window that binning does not show, if the plan bins."""
    if not plan.binned:
        return single_bins(sample)
    if not np.any(per_bandwidth):
        per_bandwidth = 30 if len(window.continuous) == 1 else 5
        if plan.safeguards and len(window.continuous) > 2 and len(sample) > MANY_ROWS:
            per_bandwidth = PAIR_RESOLUTION  # or nearly every row would have a bin of its own
    placed = window.place(sample.X)
    # A window wider than the data still needs bins that resolve them.
    widths = np.minimum(window.gaussian_h, placed.std(axis=0) / 2) / per_bandwidth
    return bin_sample(sample, window.bandwidth.scales, widths)
