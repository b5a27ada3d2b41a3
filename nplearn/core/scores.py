"""What each independent unit of a sample adds to a sum of errors, and how many units there are."""

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, totalling
from nplearn.core.sample import Sample

FEW_CLUSTERS = 100  # up to here, a single cluster can supply much of a variance


def error_proxies(sample: Sample, residuals: Array, leverage: Array) -> Array:
    """Stand-ins for the errors: residuals, with what the fit absorbed put back.

    A residual has variance near (1 - leverage) times the error's. Adding the
    missing part, where dividing would be 0/0, keeps bands wide at a lone point.
    """
    leverage = np.clip(leverage, 0, 1)
    variance = sample.mean(residuals**2) / max(1 - sample.mean(leverage), 0.05)
    return np.copysign(np.sqrt(residuals**2 + leverage * variance / sample.precision), residuals)


def cluster_scores(sample: Sample, errors: Array) -> sparse.csr_array:
    """The matrix that sums weighted errors within each independent unit."""
    units = np.arange(len(sample)) if sample.groups is None else sample.groups
    count = units.max() + 1
    scores = sample.weights * errors * np.sqrt(count / (count - 1))
    return totalling(units, scores)


def unit_scores(sample: Sample, errors: Array, columns: Array) -> Array:
    """That matrix times some dense columns. Without clusters it only scales their rows."""
    if sample.groups is not None:
        return cluster_scores(sample, errors) @ columns
    return columns * (sample.weights * errors * np.sqrt(len(sample) / (len(sample) - 1)))[:, None]


def largest_clusters(groups: Array | None) -> Array:
    """Those to be treated one by one: all if they are few, or else any with 1% of the rows."""
    if groups is None:
        return np.empty(0, int)
    sizes = np.bincount(groups)
    return np.flatnonzero((len(sizes) <= FEW_CLUSTERS) | (sizes > len(groups) / FEW_CLUSTERS))


def degrees_of_freedom(sample: Sample, edf: float | None = None) -> float:
    """One less than the number of independent units; fewer for a curve of ``edf`` parameters.

    A curve's variance at a point is estimated from the observations near it, and its
    bias correction has a little under twice as many parameters to share them among.
    """
    units = len(sample) - 1 if sample.groups is None else sample.groups.max()
    local = 0 if edf is None else 1.8 * max(edf, 3) / len(sample)
    return float(max(1 / (1 / units + local), 2))
