"""The kernel estimate of a conditional distribution function, and the conditional rank."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from nplearn.core.arrays import Array, Data, Function, blocks, by_blocks, dummies, mid_ranks
from nplearn.core.cautions import SupportWarning, check_between, check_option, warn
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.frames import in_one_order
from nplearn.core.inputs import encode_points
from nplearn.core.noise import Noise
from nplearn.core.precision import at_the_precision_of
from nplearn.core.public import Public
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.smoothing.bandwidth import Bandwidth, read_bandwidth
from nplearn.smoothing.fast.between_knots import BetweenKnots
from nplearn.smoothing.kernels import GAUSSIAN, Kernel
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.quantiles import Woodruff, check_share, invert, with_wide_slopes
from nplearn.smoothing.regression import choose_window
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

Y_BINS = 200  # quantile groups of y, within which a binned rank is interpolated
QUANTILE_KNOTS = 8_000  # with more rows, a binned fit's quantiles are taken from so many values
MANY_PAIRS = 20_000_000  # of a point and a row. With more, a binned F is interpolated in y.
FEW_POINTS = 2_000  # as in a plot or a band, whose quantiles are never interpolated


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalDistribution(Public):
    """F(y | x), as :func:`conditional_cdf` returns it. Call it with ``(y, X)``."""

    sample: Sample
    smoother: Smoother
    smoothing: float = 0.0  #: The bandwidth in y; at zero, F is a step function of y.

    _internal = "sample smoother regression scale by_index"

    def __repr__(self) -> str:
        return f"<ConditionalDistribution of {self.sample.response!r}, {self.bandwidth}>"

    @property
    def bandwidth(self) -> Bandwidth:
        """The bandwidths of the conditioning variables."""
        return self.smoother.bandwidth

    def __call__(self, y: Data, X: Data) -> Array:
        y, X = in_one_order(y, X)
        points = encode_points(X, self.sample.columns)
        domain = self.smoother.domain(*self.sample.limits.T, margin=1)
        domain.caution(points, self.sample.columns)
        y = at_the_precision_of(self.sample.y, np.ma.asarray(y, dtype=float).filled(np.nan))
        values, rows = np.broadcast_arrays(y, np.arange(len(points)))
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
        label = f"P({self.sample.response} <= {y:g})"
        return self._curve(float(at_the_precision_of(self.sample.y, y)), label)

    def quantile(self, tau: float) -> Curve:
        """The ``tau`` quantile of Y given X = x as a :class:`Curve` of x, with bands.

        It is the least y at which F(y | x) reaches ``tau``, so quantile curves never cross.
        It is NaN beyond the data. If the spread of Y changes with x, a fit with ``degree=1``
        follows the outer quantiles more closely.
        """
        check_share(tau)
        sample, reason = self.sample, "a quantile is not extrapolated beyond the data"
        curve = Curve(
            function=partial(self._quantiles, tau),
            columns=sample.columns,
            domain=Domain.around(sample.X, reason),
            label=f"{tau:g} quantile of {sample.response}",
            uncertainty=partial(self._quantile_spread, tau),
            observed=sample.X,
        )
        return with_wide_slopes(curve)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.sample.y)

    def _table(self, count: int) -> tuple[Array, sparse.csr_array]:
        """At most ``count`` values of y, and each bin's weight above one value and up to the next.

        The values lie closer in the tails, where F has the smallest standard error.
        """
        sample, bins, knots = self.sample, self.smoother.bins, self._sorted
        if count < len(sample):
            shares = np.sin(np.linspace(0, np.pi / 2, count)) ** 2
            knots = knots[np.round(shares * (len(sample) - 1)).astype(int)]
        knots = np.unique(knots)
        cells = bins.index, knots.searchsorted(sample.y)
        return knots, sparse.csr_array((sample.weights, cells), (len(bins), len(knots)))

    def _is_large(self, points: Array) -> bool:
        """Whether there are so many points that F should be interpolated in y."""
        most = max(MANY_PAIRS, 10 * Y_BINS * len(self.smoother.bins))
        is_binned_step = self.smoother.plan.binned and not self.smoothing
        return is_binned_step and len(points) * len(self.sample) > most

    def _between_knots(self) -> BetweenKnots:
        # A numeric bandwidth smooths y itself, not residuals. The distribution at one x may then
        # be a small part of the whole, and needs more knots if there is room for them.
        room = 0 if self.smoother.plan.safeguards else MANY_PAIRS // len(self.smoother.bins)
        count = min(max(room, Y_BINS), 4 * Y_BINS)
        return BetweenKnots.of(self.smoother, self._sorted, *self._table(count))

    def _quantiles(self, tau: Array | float, points: Array) -> Array:
        """``tau`` is one number, or one or more rows with a value for each point."""
        tau = np.broadcast_to(tau, np.broadcast_shapes(np.shape(tau), (len(points),)))
        if len(points) > FEW_POINTS and self._is_large(points):
            return self._between_knots().quantiles(tau, points)
        sample, index = self.sample, self.smoother.bins.index
        y, table = self._table(QUANTILE_KNOTS if self.smoother.plan.binned else len(sample))
        if self.smoothing:
            spread_out = np.add.outer(
                np.quantile(sample.y, np.linspace(0, 1, 201)), self.smoothing * np.arange(-3, 4)
            )
            y = np.sort(spread_out.ravel())

        def block(some: Array) -> Array:
            rows = self.smoother.rows(points[some])
            if not self.smoothing:
                return invert(y, (rows @ table).cumsum(axis=1), tau[..., some]).T
            weights = rows[:, index] * sample.weights
            parts = (weights @ self._below(y[b], 1.0).T for b in blocks(len(y), len(sample)))
            return invert(y, np.hstack(list(parts)), tau[..., some]).T

        return by_blocks(block, np.arange(len(points)), len(sample) // 8).T

    def _quantile_spread(self, tau: float, points: Array) -> Spread:
        y = self._quantiles(tau, points)
        of_F = self._spread(y, points)
        bias = self._values(y, points) - of_F.centre
        # In a tail the sandwich rests on a few rows, and is now and then far too small. But at
        # the quantile each row's indicator has the variance τ(1 - τ), which gives a floor.
        smoother = self._corrected()[0]
        squares = smoother.rows(points) ** 2 @ smoother.bins.sums(self.sample.weights**2)
        stretch = np.maximum(np.sqrt(tau * (1 - tau) * squares) / of_F.std_error, 1)
        of_F = replace(of_F, root=of_F.root * stretch[:, None])
        return Woodruff.of(partial(self._quantiles, points=points), tau + bias, of_F)

    def _thresholds(self, y: Any, points: Array) -> Array:
        """What the sample's response is compared with, for F at y and these points."""
        return np.broadcast_to(y, len(points))

    @cached_property
    def _edf(self) -> float:
        return LocalFit(self.sample, self.smoother).edf

    def _corrected(self) -> tuple[Smoother, float]:
        """The smoother behind a band, and the degrees of freedom of the fit."""
        return self.smoother.less_biased(), self._edf

    def _spread(self, y: Any, points: Array) -> Spread:
        """The band of F(y | x), where y may differ from point to point."""
        sample, thresholds = self.sample, self._thresholds(y, points)
        smoother, edf = self._corrected()
        # Rows in one bin that lie between the same thresholds act alike, and are pooled.
        between = np.sort(thresholds).searchsorted(sample.y)
        between = (mid_ranks(sample.y) * Y_BINS).astype(int) if self.smoothing else between
        code = smoother.bins.index.astype(np.intp) * (between.max() + 1) + between
        _, members, pool = np.unique(code, return_index=True, return_inverse=True)
        D = dummies([(pool, len(members))])
        rows = smoother.rows(points)[:, smoother.bins.index[members]]
        below = self._below(thresholds, 1.0, members)
        noise = Noise(sample, np.ones(len(sample)))
        influence = (rows * (below - self._values(y, points)[:, None])) @ noise.influence(D)
        spread = influence.spread((rows * below) @ (sample.weights @ D), edf)
        # Where every row is on one side, one more on the other side must stay possible.
        return replace(spread, root=np.column_stack([spread.root, np.abs(rows).max(axis=1) / 2]))

    def to_frame(self, y: ArrayLike, level: float | None = 0.95) -> pd.DataFrame:
        """``at(y).to_frame()`` for each of some thresholds y, stacked in one table."""
        thresholds = np.ravel(y).tolist()
        tables = [self.at(threshold).to_frame(level=level) for threshold in thresholds]
        table = pd.concat(tables, keys=thresholds, names=["threshold"])
        return table.reset_index(0, allow_duplicates=True).reset_index(drop=True)

    def _curve(self, y: float, label: str) -> Curve:
        below = self._below(np.array([y]), tie=1.0)[0]
        curve = LocalFit(self.sample.explaining(below, label), self.smoother).curve
        probability = partial(_as_probability, curve.function)
        return replace(curve, function=probability, gradient=None, possible=(0, 1))

    def _values(self, y: Array, points: Array) -> Array:
        return self._at(y, points, tie=1.0)

    def _below(self, y: Array, tie: float, rows: Any = slice(None)) -> Array:
        """1{Y_i ≤ y} or its smooth version, with a row for each y."""
        excess = y[:, None] - self.sample.y[rows]
        if self.smoothing:
            return self.smoother.window.kernel.cdf(excess / self.smoothing)
        return np.heaviside(excess, tie)

    def _at(self, y: Array, points: Array, tie: float) -> Array:
        sample, index = self.sample, self.smoother.bins.index
        if self._is_large(points):
            return np.clip(self._between_knots().values(y, points), 0, 1)

        def block(rows: Array) -> Array:
            below = self._below(y[rows], tie)
            return (self.smoother.rows(points[rows])[:, index] * below) @ sample.weights

        return np.clip(by_blocks(block, np.arange(len(y)), len(sample)), 0, 1)

    @cached_property
    def ranks(self) -> Array:
        """F(Y_i | X_i) for each observation. Ties count half, its own included."""
        sample, bins = self.sample, self.smoother.bins
        if self.smoothing or not self.smoother.plan.binned:
            return self._at(sample.y, sample.X, tie=0.5)
        # Smooth a table of bins by quantile bins of y, then interpolate within the bin.
        position = Y_BINS * mid_ranks(sample.y)
        y_bin = position.astype(int)
        table = sparse.coo_array(
            (sample.weights, (bins.index, y_bin)), (len(bins), Y_BINS)
        ).toarray()
        shares = self.smoother.values(table, bins.nodes)
        counts = np.bincount(y_bin, minlength=Y_BINS)
        within = (position * len(sample) / Y_BINS - (counts.cumsum() - counts)[y_bin]) / counts[
            y_bin
        ]
        F = shares.cumsum(axis=1)[bins.index, y_bin] - (1 - within) * shares[bins.index, y_bin]
        return np.clip(F, 0, 1)


def _as_probability(function: Function, points: Array) -> Array:
    return np.clip(function(points), 0, 1)


def decile_indicators(y: Array) -> Array:
    """Whether each y lies below each of the nine deciles."""
    return (mid_ranks(y)[:, None] < np.linspace(0.1, 0.9, 9)).astype(float)


def fit_distribution(
    sample: Sample,
    degree: int,
    bandwidth: Any = "auto",
    kernel: Kernel = GAUSSIAN,
    smoothing: float = 0.0,
) -> ConditionalDistribution:
    """The kernel estimate on checked data."""
    if isinstance(bandwidth, str):
        check_option("bandwidth", bandwidth, ("auto",))
        below = decile_indicators(sample.y)
        window = choose_window(sample, below - sample.mean(below), degree, kernel)
    else:
        window = Window(sample.columns, read_bandwidth(bandwidth, sample.columns), kernel)
    per_bandwidth = 10 if len(window.continuous) == 1 else 3
    smoother = Smoother.on(sample, window, degree, Plan.of(bandwidth, len(sample)), per_bandwidth)
    return ConditionalDistribution(sample, smoother, smoothing)
