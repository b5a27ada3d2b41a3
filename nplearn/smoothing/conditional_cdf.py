"""The conditional distribution function, with automatic settings that suit it.

A window in X mixes distributions whose centres differ, and so spreads the estimate out. With
three covariates no bandwidth cures that, and a true 0.10 can read 0.30. But the centre is a
regression, which is far easier to estimate than a whole distribution, so we fit it first.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_between, check_count
from nplearn.core.curve import Curve
from nplearn.core.options import AutoBandwidths, KernelName, Missing
from nplearn.core.sample import Sample, read_sample
from nplearn.smoothing.bandwidth import is_automatic
from nplearn.smoothing.distribution import (
    ConditionalDistribution,
    decile_indicators,
    fit_distribution,
)
from nplearn.smoothing.kernels import Kernel, kernel_named
from nplearn.smoothing.local_fit import LocalFit
from nplearn.smoothing.plan import AUTOMATIC
from nplearn.smoothing.regression import check_column_count, choose_window
from nplearn.smoothing.scales import ORIGINAL, Scale, even_scale
from nplearn.smoothing.smoother import Smoother

LARGEST_ATOM = 0.05  # a y with more of its rows than this on one value counts as discrete


@dataclass(frozen=True, eq=False, repr=False)
class _Shifted(ConditionalDistribution):
    """F(y | x) as the distribution of the residuals, which share a centre, at y less the mean."""

    regression: LocalFit = field(kw_only=True)
    scale: Scale = field(kw_only=True)  # of y, on which its tails are even

    def _thresholds(self, y: Any, points: Array) -> Array:
        return self.scale(y) - self.regression.curve.evaluate(points)

    def _values(self, y: Any, points: Array) -> Array:
        return self._at(self._thresholds(y, points), points, tie=1.0)

    def _curve(self, y: float, label: str) -> Curve:
        function, spread = partial(self._values, y), partial(self._spread, y)
        own = self.regression.curve
        return replace(own, function=function, label=label, gradient=None, uncertainty=spread)

    def _quantiles(self, tau: Array | float, points: Array) -> Array:
        of_residuals = super()._quantiles(tau, points)
        return self.scale.inverse(self.regression.curve.evaluate(points) + of_residuals)

    def _corrected(self) -> tuple[Smoother, float]:
        """Local quadratics in a narrow window.

        An error in the regression moves the residuals near a point as it moves the threshold at
        that point. So it cancels, provided that our window is no wider than the regression's.
        """
        rivals = [smoother.less_biased() for smoother in (self.smoother, self.regression.smoother)]
        return min(rivals, key=lambda rival: rival.window.h.prod()), self.regression.edf


@dataclass(frozen=True, eq=False, repr=False)
class _ByIndex(ConditionalDistribution):
    """F(y | x) as the distribution of y given its fitted mean. Bands do not assume that."""

    regression: LocalFit = field(kw_only=True)
    by_index: ConditionalDistribution = field(kw_only=True)

    def _index(self, points: Array) -> Array:
        return self.regression.curve.evaluate(points)[:, None].clip(*self.by_index.sample.limits[0])

    def _values(self, y: Any, points: Array) -> Array:
        return self.by_index._values(np.broadcast_to(y, len(points)), self._index(points))

    def _quantiles(self, tau: Array | float, points: Array) -> Array:
        return self.by_index._quantiles(tau, self._index(points))

    def _curve(self, y: float, label: str) -> Curve:
        return replace(super()._curve(y, label), function=partial(self._values, y))

    @cached_property
    def ranks(self) -> Array:
        return self.by_index.ranks


def _regression(sample: Sample, kernel: Kernel) -> LocalFit | None:
    """The regression of y on X, unless it is too flat to matter."""
    y = sample.y - sample.mean(sample.y)
    if not y.any():
        return None
    degree = 2 if sum(not column.levels for column in sample.columns) <= 3 else 1
    window = choose_window(sample, y, degree, kernel)
    fit = LocalFit(sample, Smoother.on(sample, window, degree, AUTOMATIC, per_bandwidth=3))
    explained = 1 - sample.mean_square(fit.residuals) / sample.mean_square(y)
    return fit if explained > 0.05 + 2 * fit.edf / len(sample) else None


def _left_out_error(distribution: ConditionalDistribution) -> float:
    """The cross-validated squared error of its probabilities at the deciles of y."""
    sample, smoother = distribution.sample, distribution.smoother
    below, bins = decile_indicators(sample.y), smoother.bins
    sums = bins.sums(sample.weights[:, None] * below)
    fitted = smoother.values(sums, bins.nodes)
    leverage = (sample.weights * smoother.own_weight()[bins.index]).clip(0, 0.5)
    return float(sample.mean(((below - fitted[bins.index]) ** 2).sum(axis=1) / (1 - leverage) ** 2))


def conditional_cdf(
    X: Data,
    y: Data,
    *,
    degree: int = 0,
    bandwidth: AutoBandwidths = "auto",
    smoothing: float = 0.0,
    kernel: KernelName = "gaussian",
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> ConditionalDistribution:
    """Estimate F(y | x) by smoothing the indicator 1{Y_i ≤ y} on X_i.

    Parameters
    ----------
    degree : {0, 1}
        Degree 0 gives a proper distribution function. Degree 1 has less bias, but is
        clipped to [0, 1] and need not increase.
    bandwidth : "auto", float, sequence or mapping
        For X. ``"auto"`` suits the indicators at the nine deciles of y together. If the
        mean of y moves with X, it also uses a regression: for a continuous y it smooths the
        distribution of the residuals, and for a discrete one it may condition on the fitted mean
        alone. A number gives the plain formula.
    smoothing : float
        If positive, the indicator becomes the kernel's distribution function with this
        bandwidth, in the units of y.
    X, y, kernel, weights, groups, missing
        As in :func:`local_polynomial`.

    See Also
    --------
    nplearn.textbook.conditional_ranks
        The formula in a few lines of numpy, from lecture 12.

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
    fit = partial(fit_distribution, degree=degree, kernel=K, smoothing=smoothing)
    if not is_automatic(bandwidth):
        return fit(sample, bandwidth=bandwidth)
    check_column_count(sample)
    # Subtracting a regression would smear a value that many rows share.
    discrete = np.unique(sample.y, return_counts=True)[1].max() > max(LARGEST_ATOM * len(sample), 3)
    scale = even_scale(sample.y) if np.ptp(sample.y) else ORIGINAL
    needless = discrete and len(sample.columns) == 1
    regression = None if needless else _regression(sample.explaining(scale(sample.y), "y"), K)
    if regression is None:
        return fit(sample, bandwidth=bandwidth)
    if not discrete:
        residuals = regression.residuals / np.sqrt(1 - regression.leverage.clip(0, 0.5))
        own = fit(sample.explaining(residuals, sample.response), bandwidth=bandwidth)
        return _Shifted(own.sample, own.smoother, smoothing, regression=regression, scale=scale)
    plain = fit(sample, bandwidth=bandwidth)
    by_index = fit(sample.select([]).adding(regression.fitted, "fitted mean"))
    if _left_out_error(plain) < _left_out_error(by_index) * (1 + regression.edf / len(sample)):
        return plain
    return _ByIndex(sample, plain.smoother, smoothing, regression=regression, by_index=by_index)
