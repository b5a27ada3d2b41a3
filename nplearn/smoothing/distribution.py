"""The conditional distribution function, and the conditional rank."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, Data, Function, by_blocks
from nplearn.core.cautions import SupportWarning, check_between, check_count, check_option, warn
from nplearn.core.curve import Curve
from nplearn.core.inputs import encode_points
from nplearn.core.noise import Noise
from nplearn.core.sample import Sample, read_sample
from nplearn.core.spread import Spread
from nplearn.smoothing.bandwidth import Bandwidth, is_automatic, read_bandwidth
from nplearn.smoothing.binning import EXACT_ROWS, fine_cells
from nplearn.smoothing.kernels import KERNELS, Kernel, kernel_named
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.regression import choose_window
from nplearn.smoothing.scales import Scale, even_scale
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

Y_BINS = 200
LARGEST_ATOM = 0.05  # a y with more of its rows than this on one value counts as discrete


def mid_ranks(values: Array, mass: Array | None = None) -> Array:
    """The share of the sample below each value, with ties counting half."""
    index = np.unique(values, return_inverse=True)[1]
    tied = np.bincount(index, mass)
    return ((tied.cumsum() - tied / 2) / tied.sum())[index]


@dataclass(frozen=True, eq=False)
class Location:
    """A regression of y, on a scale that evens out its tails."""

    scale: Scale
    fit: LocalFit

    def beyond(self, y: Array, points: Array) -> Array:
        """How far each y lies above the regression at its point."""
        return self.scale(y) - self.fit.curve.evaluate(points)


def _location(sample: Sample, kernel: Kernel) -> Location | None:
    """The regression to be taken out of y before its distribution is smoothed, if that helps.

    A window in X mixes distributions whose centres differ, which spreads the estimate. Residuals
    share a centre, so their distribution can be smoothed over a wide window. This would smear a
    value that many rows share, and gains nothing if the regression is flat.
    """
    if np.unique(sample.y, return_counts=True)[1].max() > max(LARGEST_ATOM * len(sample), 3):
        return None
    scale = even_scale(sample.y)
    scaled = sample.explaining(scale(sample.y), sample.response)
    y = scaled.y - scaled.mean(scaled.y)
    degree = 2 if sum(not column.levels for column in sample.columns) <= 3 else 1
    fit = LocalFit.of(scaled, choose_window(scaled, y, degree, kernel), degree, per_reach=3)
    explained = 1 - sample.mean_square(fit.residuals) / sample.mean_square(y)
    return Location(scale, fit) if explained > 0.05 + 2 * fit.edf / len(sample) else None


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalDistribution:
    """F(y | x), as :func:`conditional_cdf` returns it. Call it with ``(y, X)``."""

    sample: Sample
    smoother: Smoother
    smoothing: float = 0.0
    location: Location | None = None  # if set, the sample's y are the residuals from it

    def __repr__(self) -> str:
        return f"<ConditionalDistribution of {self.sample.response!r}, {self.bandwidth}>"

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the conditioning variables."""
        return self.smoother.bandwidth

    def __call__(self, y: Data, X: Data) -> Array:
        points = encode_points(X, self.sample.columns)
        domain = self.smoother.domain(*self.sample.limits.T, margin=1)
        domain.caution(points, self.sample.names)
        values, rows = np.broadcast_arrays(np.asarray(y, dtype=float), np.arange(len(points)))
        F = self._values(values.ravel(), domain.clip(points)[rows.ravel()])
        if count := np.isnan(F).sum():
            warn(
                f"NaN at {count} points: y is NaN, or the kernel window holds no data",
                SupportWarning,
            )
        return F.reshape(values.shape)

    def at(self, y: float) -> Curve:
        """P(Y ≤ y | X = x) as a :class:`Curve` of x, with bands."""
        check_between("y", y, -np.inf, np.inf)
        label = f"P({self.sample.response} ≤ {y:g})"
        if self.location:
            sample, domain = self.sample, self.location.fit.curve.domain
            function, spread = partial(self._values, np.array(y)), partial(self._spread, y)
            return Curve(function, sample.columns, domain, label, None, spread, sample.X)
        below = self._below(np.array([y]), tie=1.0)[0]
        curve = LocalFit(self.sample.explaining(below, label), self.smoother).curve
        return replace(curve, function=partial(_as_probability, curve.function), gradient=None)

    def _values(self, y: Array, points: Array) -> Array:
        return self._at(self.location.beyond(y, points) if self.location else y, points, tie=1.0)

    def _spread(self, y: float, points: Array) -> Spread:
        """The band of a shifted distribution, from local quadratics in a narrow window.

        An error in the location moves the residuals near a point as it moves the threshold at
        that point. So it cancels, provided that our window is no wider than the location's.
        """
        assert self.location
        sample, twin = self.sample, self.location.fit.smoother.less_biased()
        own = self.smoother.less_biased()
        smoother = own if own.window.h.prod() < twin.window.h.prod() else twin
        thresholds = self.location.beyond(np.array(y), points)
        # Rows in one cell that lie between the same thresholds act alike, and are pooled.
        side = (
            mid_ranks(sample.y) * Y_BINS
            if self.smoothing
            else np.sort(thresholds).searchsorted(sample.y)
        )
        code = smoother.cells.index.astype(np.intp) * (int(side.max()) + 1) + side.astype(np.intp)
        _, members, pool = np.unique(code, return_index=True, return_inverse=True)
        D = sparse.csr_array((np.ones(len(pool)), (np.arange(len(pool)), pool)))
        rows = smoother.rows(points)[:, smoother.cells.index[members]]
        below = self._below(thresholds, 1.0, members)
        scores = rows * (below - self._at(thresholds, points, tie=1.0)[:, None])
        noise = Noise(sample, np.ones(len(sample)))
        centre = (rows * below) @ (sample.weights @ D)
        return noise.spread(centre, noise.sandwich(D)(scores), self.location.fit.edf)

    def _below(self, y: Array, tie: float, rows: Any = slice(None)) -> Array:
        """1{Y_i ≤ y} or its smooth version, with a row for each y."""
        excess = y[:, None] - self.sample.y[rows]
        if self.smoothing:
            return self.smoother.window.kernel.cdf(excess / self.smoothing)
        return np.heaviside(excess, tie)

    def _at(self, y: Array, points: Array, tie: float) -> Array:
        sample, index = self.sample, self.smoother.cells.index

        def block(rows: Array) -> Array:
            below = self._below(y[rows], tie)
            return (self.smoother.rows(points[rows])[:, index] * below) @ sample.weights

        return np.clip(by_blocks(block, np.arange(len(y)), len(sample)), 0, 1)

    @cached_property
    def ranks(self) -> Array:
        """F(Y_i | X_i) for each observation. Ties count half, its own included."""
        sample, cells = self.sample, self.smoother.cells
        if self.smoothing or (len(sample) <= EXACT_ROWS and not self.bandwidth.automatic):
            return self._at(sample.y, sample.X, tie=0.5)
        # Smooth a table of cells by quantile bins of y, then interpolate within the bin.
        position = Y_BINS * mid_ranks(sample.y)
        bins = position.astype(int)
        table = sparse.coo_array(
            (sample.weights, (cells.index, bins)), (len(cells), Y_BINS)
        ).toarray()
        shares = by_blocks(lambda nodes: self.smoother.rows(nodes) @ table, cells.nodes, len(cells))
        counts = np.bincount(bins, minlength=Y_BINS)
        within = (position * len(sample) / Y_BINS - (counts.cumsum() - counts)[bins]) / counts[bins]
        F = shares.cumsum(axis=1)[cells.index, bins] - (1 - within) * shares[cells.index, bins]
        return np.clip(F, 0, 1)


def _as_probability(function: Function, points: Array) -> Array:
    return np.clip(function(points), 0, 1)


def fit_distribution(
    sample: Sample,
    degree: int,
    bandwidth: Any = "auto",
    kernel: Kernel = KERNELS["gaussian"],
    smoothing: float = 0.0,
) -> ConditionalDistribution:
    """The distribution of y as it is, with no location taken out."""
    if isinstance(bandwidth, str):
        check_option("bandwidth", bandwidth, ("auto",))
        below = (mid_ranks(sample.y)[:, None] < np.linspace(0.1, 0.9, 9)).astype(float)
        window = choose_window(sample, below - sample.mean(below), degree, kernel)
    else:
        window = Window(sample.columns, read_bandwidth(bandwidth, sample.columns), kernel)
    per_reach = 10 if len(window.continuous) == 1 else 3
    smoother = Smoother(window, fine_cells(sample, window, per_reach), degree)
    return ConditionalDistribution(sample, smoother, smoothing)


def conditional_cdf(
    X: Data,
    y: Data,
    *,
    degree: int = 0,
    bandwidth: Any = "auto",
    smoothing: float = 0.0,
    kernel: str = "gaussian",
    weights: Data = None,
    groups: Data = None,
    missing: str = "raise",
) -> ConditionalDistribution:
    """Estimate F(y | x) by smoothing the indicator 1{Y_i ≤ y} on X_i.

    Parameters
    ----------
    degree : {0, 1}
        Degree 0 gives a proper distribution function. Degree 1 has less bias, but is
        clipped to [0, 1] and need not increase.
    bandwidth : "auto", float, sequence or mapping
        For X. ``"auto"`` suits the indicators at the nine deciles of y together. If y is
        continuous and its mean moves with X, it first subtracts a regression, and smooths the
        distribution of the residuals. A number gives the formula above.
    smoothing : float
        If positive, the indicator becomes the kernel's distribution function with this
        bandwidth, in the units of y.
    X, y, kernel, weights, groups, missing
        As in :func:`local_polynomial`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(size=2000)
    >>> F = npl.conditional_cdf(x, x + rng.normal(size=2000))
    >>> F(0.5, [0.5]).round(1)  # 0.5 is the median of Y when X is 0.5
    array([0.5])
    """
    check_count("degree", degree, 0, 1)
    check_between("smoothing", smoothing, 0, np.inf)
    sample = read_sample(
        {"X": X},
        y,
        weights=weights,
        groups=groups,
        missing=missing,
        two_valued=is_automatic(bandwidth),
    )
    K = kernel_named(kernel)
    if location := _location(sample, K) if is_automatic(bandwidth) else None:
        room = np.sqrt(1 - location.fit.leverage.clip(0, 0.5))
        sample = sample.explaining(location.fit.residuals / room, sample.response)
    return replace(fit_distribution(sample, degree, bandwidth, K, smoothing), location=location)
