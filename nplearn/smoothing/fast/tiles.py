"""Groups of points that lie close together, each with the data that its kernels can feel.

A window that is narrow beside the range gives most of the data no weight. Leaving those out keeps
the time linear in the number of points.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nplearn.core.arrays import BLOCK_ENTRIES, Array, chunks
from nplearn.smoothing.fast.lattice import FEWEST_PAIRS, Lattice
from nplearn.smoothing.window import FLOOR_REACH, Window

Tiles = Iterator[tuple[Array, Array]]  # the row numbers of some points, and those of their data

FIT_REACH = 10.0  # in bandwidths; a Gaussian weight there is 2e-22, and is lost in rounding
FEW_PAIRS = 30_000  # of a point and a bin; a smaller tile would save less than it costs to set up


def _halved(points: Array, data: Array, reach: Array, widest: Any, fewest: int) -> Tiles:
    """Halve the points' range until a group is at most ``widest``, or has few pairs.

    The arrays have a row for each column. ``reach`` may differ by column, or by point.
    """
    starts, ends = points - reach, points + reach
    pending = [(np.arange(points.shape[1]), np.arange(data.shape[1]))]
    while pending:
        group, felt = pending.pop()
        own, others = points.take(group, axis=1), data.take(felt, axis=1)
        start, end = starts.take(group, axis=1).min(axis=1), ends.take(group, axis=1).max(axis=1)
        felt = felt[((others >= start[:, None]) & (others <= end[:, None])).all(axis=0)]
        low, high = own.min(axis=1), own.max(axis=1)
        j = np.argmax(widths := (high - low) / widest)
        if len(group) * len(felt) < fewest or widths[j] <= 1:
            yield group, felt
        else:
            lower = own[j] < low[j] / 2 + high[j] / 2
            pending += [(group[lower], felt), (group[~lower], felt)]


def for_lattices(window: Window, points: Array, data: Array) -> Tiles:
    """Tiles that each fit on a lattice, or have so few data that direct sums are quick."""
    steps = (window.gaussian_h / (4 if window.kernel.power else 2))[window.continuous]
    reach = (window.h * (1 if window.kernel.power else FLOOR_REACH))[window.continuous] / steps
    room = Lattice(window, data).most_knots - 12  # a lattice has a few knots beyond each end
    x, nodes = ((rows[:, window.continuous] / steps).T.copy() for rows in (points, data))
    if np.ptp(nodes, axis=1).max() <= room:
        return iter([(np.arange(len(points)), np.arange(len(data)))])
    return _halved(x, nodes, reach[:, None], np.maximum(room - 2 * reach, 40), FEWEST_PAIRS)


def for_local_fits(window: Window, points: Array, data: Array) -> Tiles:
    """Small tiles, on whose data a local fit is what it would be on all of them."""
    h, origin = window.h[window.continuous], np.median(data[:, window.continuous], axis=0)
    x, nodes = ((rows[:, window.continuous] - origin) / h for rows in (points, data))
    x = np.nan_to_num(x).clip(-1e100, 1e100)  # so that every point falls in some tile
    # Where the closest data belong to another category, much smaller weights can matter.
    usual = 1 if window.kernel.power else FIT_REACH if len(h) == len(window.h) else FLOOR_REACH
    # A fit depends only on the ratios of its weights, so the reach counts from the nearest datum.
    reach = 1.001 * np.hypot(usual, KDTree(nodes).query(x)[0])
    for group, felt in _halved(x.T.copy(), nodes.T.copy(), reach, usual / 2, FEW_PAIRS):
        for part in chunks(len(group), max(BLOCK_ENTRIES // (4 * len(felt)), 1)):
            yield group[part], felt
