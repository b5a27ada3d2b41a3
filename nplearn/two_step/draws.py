"""Two ways to change a sample, so that refits on it show the variance of an estimate.

Each turns a function of the sample into R, with ``R @ R.T`` the covariance of its values.
A value that is NaN in some refit is NaN in that column of R, and does not affect the other values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.least_squares import Span
from nplearn.core.parallel import apply_to_each
from nplearn.core.resampling import Resampler, resample
from nplearn.core.sample import Sample
from nplearn.core.serial import serial_errors
from nplearn.core.splines import spline_basis
from nplearn.core.spread import degrees_of_freedom, largest_clusters

Statistic = Callable[[Sample], Array]

# Weights are 1 ± this. Changes of ±1 would have the variance of the ordinary bootstrap, but
# would lose rare levels, and now and then all the strength of a modest instrument. Smaller ones
# are scaled up afterwards; at 0.6 they allow for leverage about as the HC2 sandwich does.
NUDGE = 0.6
LEFT_OUT = 1e-6  # the weight of a cluster that is left out, so that its levels still exist


def _deviations(values: Array) -> Array:
    """Each draw less the mean, scaled so that a column's sum of squares is its variance."""
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 2)
    return (values - np.nansum(values, axis=0) / counts) / np.sqrt(counts - 1)


def _rough_residuals(sample: Sample, left_in: int | None) -> Array:
    """Those of y from a series regression on every column of the model but one."""
    terms = [
        column.expand(x)[1] if column.levels else spline_basis(x, 5)
        for j, (column, x) in enumerate(zip(sample.columns, sample.X.T, strict=True))
        if j != left_in
    ]
    return Span.of(sample.weights, *terms).residuals(sample.y)


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Leave out each large cluster in turn, and give all other units random weights.

    The first is the cluster jackknife, which stays right when clusters are few or unequal.
    The second is a multiplier bootstrap.
    """

    sample: Sample
    draws: int
    groups: Array | None
    unit: str

    @classmethod
    def suiting(cls, sample: Sample, draws: int) -> "Reweighting":
        """Rows, the user's clusters or, under serial correlation, stretches of time."""
        if sample.groups is not None:
            return cls(sample, draws, sample.groups, "cluster")
        if (process := serial_errors(sample, partial(_rough_residuals, sample))) is None:
            return cls(sample, draws, None, "row")
        count = int(np.clip(process.effective_periods / 10, 8, 50))
        stretches = process.clock.periods * count // process.length
        return cls(sample, draws, stretches, f"stretch of {process.clock.name}")

    @cached_property
    def _large(self) -> Array:
        return np.empty(0, int) if self.groups is None else largest_clusters(self.groups)

    @property
    def clusters(self) -> int:
        """How many of the root's columns, the first ones, are single clusters' effects."""
        return len(self._large)

    @property
    def _units(self) -> int:
        return len(self.sample) if self.groups is None else int(self.groups.max()) + 1

    @property
    def description(self) -> str:
        random = f"{self.draws} times with a random weight on each {self.unit}"
        if self.clusters == self._units:
            return f"without each {self.unit} in turn"
        return f"without each large cluster, and {random}" if self.clusters else random

    def df(self, edf: float | None = None) -> float:
        """Degrees of freedom of a variance that is estimated from the data, and then by draws."""
        drawn = 0 if self.clusters == self._units else 1 / (self.draws - 1)
        return 1 / (1 / min(degrees_of_freedom(self.sample, edf), self._units - 1) + drawn)

    def _without(self, statistic: Statistic, cluster: int) -> Array:
        return statistic(self.sample.reweighted(np.where(self.groups == cluster, LEFT_OUT, 1)))

    def _nudged(self, statistic: Statistic, signs: Array) -> Array:
        if self.groups is not None:
            signs = np.where(np.isin(self.groups, self._large), 0, signs)
        return statistic(self.sample.reweighted(1 + NUDGE * signs))

    def root(self, statistic: Statistic, seed: int, n_jobs: int | None) -> Array:
        columns = []
        if self.clusters:
            # No cluster is numbered -1, so the first refit is of the whole sample.
            without = partial(self._without, statistic)
            whole, *refits = apply_to_each(without, [-1, *self._large], n_jobs)
            columns += [refit - whole for refit in refits]
        if self.clusters < self._units:
            signs = Resampler(len(self.sample), self.groups, wild=True)
            nudged = partial(self._nudged, statistic)
            values = np.array(resample(nudged, signs, self.draws, seed, n_jobs))
            columns += list(_deviations(values) / NUDGE)
        return np.transpose(columns) * np.sqrt(1 - 1 / self._units)


@dataclass(frozen=True, eq=False)
class Blocks:
    """The block bootstrap, for a time series whose model needs its rows in order."""

    sample: Sample
    draws: int
    length: int
    clusters = 0

    @property
    def description(self) -> str:
        return f"on {self.draws} resamples of blocks of {self.length} periods"

    def df(self, edf: float | None = None) -> float:
        # Overlapping blocks tell as much about a variance as half again as many separate ones.
        blocks = self.length / (1.5 * len(self.sample))
        return 1 / (1 / degrees_of_freedom(self.sample, edf) + blocks + 1 / (self.draws - 1))

    def _on_rows(self, statistic: Statistic, rows: Array) -> Array:
        return statistic(self.sample.take(rows))

    def root(self, statistic: Statistic, seed: int, n_jobs: int | None) -> Array:
        n = len(self.sample)
        rows = Resampler(n, block=self.length)
        values = np.array(
            resample(partial(self._on_rows, statistic), rows, self.draws, seed, n_jobs)
        )
        # Drawing from G blocks gives only (G - 1) / G of the variance.
        return _deviations(values).T / np.sqrt(1 - self.length / n)
