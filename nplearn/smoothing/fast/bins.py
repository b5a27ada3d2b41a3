"""Replace the observations by a few bins, after which nothing depends on n."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, Function, chunks, dummies
from nplearn.core.sample import Sample
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.scales import Scale
from nplearn.smoothing.window import Window

HALF_A_BIN = 0.5 + 1e-5  # the excess keeps round numbers off the edges of bins
MANY_ROWS = 10_000  # with more, an automatic fit in three or more dimensions takes wider bins
RESOLUTION, PAIR_RESOLUTION = 4, 2.5  # bins wanted in one automatic bandwidth


class Placed(NamedTuple):
    """The nodes of some bins on the scales of a window, and their range along each."""

    nodes: Array
    span: Array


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

    def placed_by(self, window: Window) -> Placed:
        """A search makes many smoothers on the same bins and scales, so this is remembered."""
        if (found := self._placed.get(scales := window.bandwidth.scales)) is None:
            nodes = window.place(self.nodes)
            span = np.maximum(nodes.max(axis=0) - nodes.min(axis=0), 1e-300)
            found = self._placed[scales] = Placed(nodes, span)
        return found

    @cached_property
    def _placed(self) -> dict[tuple[Scale, ...], Placed]:
        return {}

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
        return dummies([(self.index, len(self))])

    def gram(self, w: Array) -> Any:
        """D' diag(w) D for that matrix D."""
        return sparse.diags_array(self.sums(w))


@dataclass(frozen=True, eq=False)
class SomeBins(Bins):
    """A few of some bins, which keep the span of them all, and so the units of a fit."""

    span: Any = None

    def placed_by(self, window: Window) -> Placed:
        return super().placed_by(window)._replace(span=self.span)


def _totals(
    index: Array, values: Array | None, size: int, less: float = 0.0, weights: Array | None = None
) -> Array:
    """The weighted sum in each bin of ``values - less``, or the count if there are no values."""
    found = np.zeros(size)
    for rows in chunks(len(index)):
        part = 1.0 if values is None else values[rows] - less if less else values[rows]
        own_bin = index[rows].astype(np.intp, copy=False)  # or ``at`` converts them, more slowly
        np.add.at(found, own_bin, part if weights is None else part * weights[rows])
    return found


def single_bins(sample: Sample) -> Bins:
    """No binning: a bin for each observation."""
    return Bins(np.arange(len(sample)), sample.X, np.array(sample.weights))


class Cut(NamedTuple):
    """A column cut into equal intervals along its scale."""

    numbers: Array  # of each row's interval
    extent: int  # how many intervals there are
    width: float

    @classmethod
    def of(cls, x: Array, scale: Function, ends: Array, width: float) -> "Cut":
        """The first interval is centred on one of the ``ends``, and the last holds the other."""
        low, high = ends
        per_step = 1 / max(width, 1e-12 * (high - low), 1e-300)
        extent = int((high - low) * per_step + HALF_A_BIN) + 1
        numbers = np.empty(len(x), np.min_scalar_type(extent) if extent < 2**16 else np.intp)
        for rows in chunks(len(x)):
            position = scale(x[rows]) - low
            position *= per_step
            position += HALF_A_BIN
            numbers[rows] = position
        return cls(numbers, extent, width)

    def widened(self, factor: float) -> "Cut":
        """Each of these intervals joins the wider one that holds its middle."""
        wider = Cut.of(self.numbers, np.asarray, np.array([0.0, self.extent - 1]), factor)
        return wider._replace(width=self.width * factor)


def cut_columns(sample: Sample, scales: tuple[Scale, ...], widths: Array) -> list[Cut]:
    """Each column cut at its width; a discrete one into its levels."""
    parts = zip(sample.columns, sample.X.T, sample.limits, scales, widths, strict=True)
    return [
        Cut.of(x, scale, scale(limits), 1.0 if column.levels else width)
        for column, x, limits, scale, width in parts
    ]


def bin_sample(sample: Sample, scales: tuple[Scale, ...], widths: Array) -> Bins:
    """Bins of these widths on these scales."""
    return Grouping.of(cut_columns(sample, scales, widths)).bins(sample, scales)


class Grouping(NamedTuple):
    """The rows, grouped by the combination of intervals in which they lie."""

    numbers: Array  # of each row's group
    counts: Array
    widths: Array  # of each column's intervals

    @classmethod
    def of(cls, cuts: list[Cut]) -> "Grouping":
        code, size = np.zeros(0, dtype=np.intp), 1
        for j, (numbers, extent, _) in enumerate(cuts):
            if extent > 4 * len(numbers) + 10_000:
                numbers, counts = _renumber(numbers, extent)
                extent = len(counts)
            code, counts = _renumber(
                code.astype(np.intp) * extent + numbers if j else numbers, size * extent
            )
            size = len(counts)
        return cls(code, counts, np.array([cut.width for cut in cuts]))

    def bins(self, sample: Sample, scales: tuple[Scale, ...]) -> Bins:
        """Each group with its weight and its mean in this sample."""
        index, size = self.numbers, len(self.counts)
        weights = sample.weights if sample.is_weighted else None
        mass = self.counts if weights is None else _totals(index, weights, size)
        nodes = np.empty((size, len(sample.columns)), order="F")
        for j, x in enumerate(sample.X.T):
            # Offsets from the range's point nearest zero lose no digits, to an origin or a stray.
            origin = min(max(0.0, sample.limits[j, 0]), sample.limits[j, 1])
            nodes[:, j] = origin + _totals(index, x, size, origin, weights) / mass
            if sample.columns[j].levels:
                nodes[:, j] = nodes[:, j].round()
        slopes = np.array([scale.slope(x) for scale, x in zip(scales, nodes.T, strict=True)]).T
        return Bins(index, nodes, mass, self.widths / slopes)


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
