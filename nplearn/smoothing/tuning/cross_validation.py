"""Leave-one-out cross-validation, and the search for its minimum."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, Data, by_blocks
from nplearn.core.cautions import check_count, check_option
from nplearn.core.options import DiscreteKernel, KernelName, Missing
from nplearn.core.sample import Sample, read_sample
from nplearn.smoothing.bandwidth import Bandwidth, read_bandwidth
from nplearn.smoothing.fast.bins import single_bins
from nplearn.smoothing.fast.ruler import coarse_bins
from nplearn.smoothing.kernels import kernel_named, largest_discrete_bandwidth
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

SCAN = np.arange(-2.4, 3.7, 0.5)  # logarithms of multiples of the rule of thumb


class LeaveOneOut:
    """CV(h), the mean of (Y_i - m_{-i}(X_i))², leaving out a row or its whole cluster."""

    def __init__(self, sample: Sample, degree: int) -> None:
        self.sample, self.degree = sample, degree
        self.plan = Plan.formula(len(sample))
        self.exact = not self.plan.binned or sample.groups is not None or sample.is_weighted
        count = 300 if len(sample.columns) == 1 else 0
        self.bins = single_bins(sample) if self.exact else coarse_bins(sample, count)
        self.y = sample.y - sample.y.mean()
        self.sums = self.bins.sums(sample.weights * self.y)
        self.squares = self.bins.sums(sample.weights * self.y**2)

    def __call__(self, window: Window) -> float:
        smoother = Smoother(window, self.bins, self.degree, self.plan)
        errors = self._left_out(smoother) if self.exact else self._by_leverage(smoother)
        # An empty window leaves the criterion undefined.
        return float(np.nan_to_num(errors.sum() / len(self.y), nan=np.inf))

    def _left_out(self, smoother: Smoother) -> Array:
        n = len(self.y)
        units = np.arange(n) if self.sample.groups is None else self.sample.groups

        def block(rows: Array) -> Array:
            terms = smoother.monomials(smoother.placed[rows], 2 * self.degree)
            terms[:, units[rows, None] == units] = 0
            return smoother.coefficient_rows(terms, smoother.invert(terms, 1))[:, 0] @ self.sums

        predictions = by_blocks(block, np.arange(n), 4 * n)
        return self.sample.weights * (self.y - predictions) ** 2

    def _by_leverage(self, smoother: Smoother) -> Array:
        """Leaving a row out divides its residual by one less its leverage."""
        A = smoother.rows(self.bins.nodes)
        fit = A @ self.sums
        rss = self.squares + fit * (self.bins.mass * fit - 2 * self.sums)
        return np.maximum(rss, 0) / np.maximum(1 - A.diagonal(), 1e-4) ** 2


def _search(objective: Callable[[Any], float], k: int) -> Array:
    """The logarithms of the best multiples of k bandwidths: a scan, and then a descent."""
    from scipy import optimize

    best = SCAN[np.argmin([objective(t) for t in SCAN])]
    if k == 1:
        found = optimize.minimize_scalar(
            objective, bounds=(best - 0.5, best + 0.5), options={"xatol": 2e-5}
        )
        return np.array([found.x])
    point = np.full(k, best)
    # The criterion has local minima, so scan along each axis before each descent.
    for tolerance in (0.02, 2e-5):
        for j in range(k):
            trials = np.tile(point, (len(SCAN) + 1, 1))
            trials[1:, j] = SCAN
            point = min(trials, key=objective)
        simplex = point + 0.2 * np.eye(k + 1, k)
        options = {"initial_simplex": simplex, "xatol": tolerance, "fatol": np.inf}
        point = optimize.minimize(objective, point, method="Nelder-Mead", options=options).x
    return point


def minimise(criterion: Callable[[Window], float], start: Window, floor: Array) -> Window:
    """The best multiples of the starting bandwidths that are not below ``floor``."""
    least = np.maximum(start.h / 30, floor)
    start = start.with_h(np.maximum(start.h, least))
    most = np.array(
        [
            largest_discrete_bandwidth(column, start.discrete) if column.levels else 1e3 * h
            for column, h in zip(start.columns, start.h, strict=True)
        ]
    )

    def window_at(t: Any) -> Window:
        return start.with_h(np.clip(start.h * np.exp(t), least, most))

    t = _search(lambda t: min(criterion(window_at(t)), 1e300), len(start.h))
    window = window_at(t)
    return window.at_limits((window.h < 1.001 * least) | (t < SCAN[0] - 0.499), t > SCAN[-1])


def cross_validation(
    X: Data,
    y: Data,
    bandwidths: Any,
    *,
    degree: int | None = None,
    kernel: KernelName = "gaussian",
    discrete: DiscreteKernel = "li-racine",
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> Array:
    """The criterion that ``bandwidth="cv"`` minimises, at each of ``bandwidths``.

    It is the mean of (Y_i - m_{-i}(X_i))², where m_{-i} is fitted without row i or, with
    ``groups``, without its cluster. It is infinite where that empties a window. The
    keywords are those of :func:`local_polynomial`. A fit's own ``bandwidth`` keeps its scale and,
    unless ``degree`` is given, its degree. For a plain number the degree is 1 by default.

    See Also
    --------
    nplearn.textbook.cross_validation
        The formula in a few lines of numpy, from lecture 2.

    Examples
    --------
    >>> x = np.linspace(0, 1, 100)
    >>> y = np.sin(6 * x) + 0.3 * np.random.default_rng(0).normal(size=100)
    >>> npl.cross_validation(x, y, [0.005, 0.05, 0.5]).round(2)
    array([0.11, 0.08, 0.25])
    """
    if degree is not None:
        check_count("degree", degree, 0, 3)
    check_option("discrete", discrete, DiscreteKernel)
    sample = read_sample(
        {"X": X}, y, weights=weights, groups=groups, missing=missing, least=3, two_valued=False
    )
    # Making an array of the candidates would strip each Bandwidth of its scale.
    is_single = isinstance(bandwidths, Bandwidth | Mapping | str) or not np.iterable(bandwidths)
    criterion_for = cache(partial(LeaveOneOut, sample))

    def score(candidate: Any) -> float:
        h = read_bandwidth(candidate, sample.columns, discrete)
        own_degree = max(h.degrees or (1,)) if degree is None else degree
        return criterion_for(own_degree)(Window(sample.columns, h, kernel_named(kernel), discrete))

    candidates = np.asarray(bandwidths) if isinstance(bandwidths, pd.DataFrame) else bandwidths
    return np.array([score(h) for h in ([candidates] if is_single else candidates)])
