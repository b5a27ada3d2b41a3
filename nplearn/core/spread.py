"""Sampling uncertainty: a centre and a covariance, and the bands that follow."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from nplearn.core.arrays import Array
from nplearn.core.sample import Sample

SIMULATIONS = 10_000  # these give the critical value of a uniform band to about 0.5%
FEW_CLUSTERS = 100  # up to here, a single cluster can supply much of a variance


@dataclass(frozen=True, eq=False)
class Spread:
    """Estimates with little bias, and their covariance ``root @ root.T``.

    ``centre`` is the bias-corrected estimate, so it need not be the
    point estimate. ``df`` is the most that the t distribution of the quantiles may have.
    Each of the first ``clusters`` columns of the root is one cluster's effect.
    """

    centre: Array  # (g,)
    root: Array  # (g, r)
    df: float = np.inf
    clusters: int = 0

    @property
    def std_error(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @property
    def local_df(self) -> Array:
        """Degrees of freedom at each point: few, where few clusters supply the variance.

        This is Satterthwaite's approximation. The square of a normal effect s has variance
        2 σ⁴, and s⁴ / 3 estimates σ⁴.
        """
        shares = (self.root[:, : self.clusters] / (self.std_error[:, None] + 1e-300)) ** 2
        return np.fmin(min(self.df, 1e8), 3 / np.maximum((shares**2).sum(axis=1), 1e-8))

    def combined(self, rows: Array) -> "Spread":
        """The spread of some linear combinations of the estimates."""
        return replace(self, centre=rows @ self.centre, root=rows @ self.root)

    def interpolated(self, knots: Array, x: Array) -> "Spread":
        """The spread at x, from this one at increasing knots."""
        own, rest = np.split(np.nan_to_num(self.root), [self.clusters], axis=1)
        columns = [np.interp(x, knots, c) for c in (*own.T, *matrix_root(rest @ rest.T).T)]
        root = np.reshape(columns, (-1, len(x))).T
        return replace(self, centre=np.interp(x, knots, self.centre), root=root)

    def interval(self, level: float, uniform: bool = False) -> tuple[Array, Array]:
        """Lower and upper limits, at each point or at all points together."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level}")
        tail = (1 + level) / 2
        if uniform:
            # The same tail probability under t as the largest |z| has under the normal.
            tail = max(tail, special.ndtr(self.largest_deviation(level)))
        half = special.stdtrit(self.local_df, tail) * self.std_error
        return self.centre - half, self.centre + half

    def largest_deviation(self, level: float) -> float:
        """A quantile of the largest standardised error over the points."""
        usable = self.std_error > 0
        if not usable.any():
            return 0.0
        unit = self.root[usable] / self.std_error[usable, None]
        left, singular, _ = np.linalg.svd(unit, full_matrices=False)
        factor = (left * singular)[:, singular > 1e-4 * singular[0]]
        # Fix the signs that the SVD leaves open, so that a band is reproducible.
        factor *= np.sign(np.sqrt(np.arange(1, len(factor) + 1)) @ factor)
        z = np.random.default_rng(0).standard_normal((factor.shape[1], SIMULATIONS))
        largest = [np.abs(factor @ part).max(axis=0) for part in np.split(z, 20, axis=1)]
        return float(np.quantile(largest, level))


def matrix_root(covariance: Array) -> Array:
    """R with ``R @ R.T`` equal to a covariance matrix, which may be singular."""
    size = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / size / size[:, None])
    keep = values > 1e-12 * values.max(initial=0)
    return size[:, None] * vectors[:, keep] * np.sqrt(values[keep])


def error_proxies(sample: Sample, residuals: Array, leverage: Array) -> Array:
    """Stand-ins for the errors: residuals, with what the fit absorbed put back.

    A residual has variance near (1 - leverage) times the error's. Adding the
    missing part, where dividing would be 0/0, keeps bands wide at a lone point.
    """
    leverage = np.clip(leverage, 0, 1)
    variance = sample.mean(residuals**2) / max(1 - sample.mean(leverage), 0.05)
    return np.copysign(np.sqrt(residuals**2 + leverage * variance), residuals)


def cluster_scores(sample: Sample, errors: Array) -> sparse.csr_array:
    """The matrix that sums weighted errors within each independent unit."""
    n = len(sample)
    units = np.arange(n) if sample.groups is None else sample.groups
    count = units.max() + 1
    scores = sample.weights * errors * np.sqrt(count / (count - 1))
    return sparse.csr_array((scores, (units, np.arange(n))))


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
