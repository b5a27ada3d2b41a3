"""Sampling uncertainty: a centre and a covariance, and the bands that follow."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from nplearn.core.arrays import Array

SIMULATIONS = 10_000  # these give the critical value of a uniform band to about 0.5%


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
        return Spread(rows @ self.centre, rows @ self.root, self.df, self.clusters)

    def around(self, values: Array) -> "Spread":
        """The spread centred on the plain estimates, with their estimated bias as one more error.

        Each standard error is then a root mean squared error. For a normal estimate with any
        bias, 1.96 of those on each side cover at least 95% of the time.
        """
        return replace(self, centre=values, root=np.column_stack([self.root, self.centre - values]))

    def interpolated(self, knots: Array, x: Array) -> "Spread":
        """The spread at x, from this one at increasing knots."""
        own, rest = np.split(np.nan_to_num(self.root), [self.clusters], axis=1)
        columns = [np.interp(x, knots, c) for c in (*own.T, *matrix_root(rest @ rest.T).T)]
        root = np.reshape(columns, (-1, len(x))).T
        return Spread(np.interp(x, knots, self.centre), root, self.df, self.clusters)

    def interval(self, level: float, uniform: bool = False) -> tuple[Array, Array]:
        """Lower and upper limits, at each point or at all points together."""
        half = self.multiplier(level, uniform) * self.std_error
        return self.centre - half, self.centre + half

    def multiplier(self, level: float, uniform: bool) -> Array:
        """How many standard errors those limits lie from the centre."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level}")
        tail = (1 + level) / 2
        if uniform:
            # The same tail probability under t as the largest |z| has under the normal.
            tail = max(tail, special.ndtr(self.largest_deviation(level)))
        return special.stdtrit(self.local_df, tail)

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
