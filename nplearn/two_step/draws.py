"""Two ways to change a sample, so that refits on it show the variance of an estimate.

Each turns a function of the sample into R, with ``R @ R.T`` the covariance of its values.
A value that is NaN in some refit is NaN in that column of R, and does not affect the other values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.parallel import apply_to_each
from nplearn.core.resampling import Resampler, resample
from nplearn.core.sample import Sample
from nplearn.core.scores import degrees_of_freedom
from nplearn.two_step.units import Units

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


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Leave out each large cluster in turn, and give all other units random weights.

    The first is the cluster jackknife, which stays right when clusters are few or unequal.
    The second is a multiplier bootstrap.
    """

    units: Units
    draws: int

    @property
    def clusters(self) -> int:
        """How many of the root's columns, the first ones, are single clusters' effects."""
        return len(self.units.large)

    @property
    def description(self) -> str:
        random = f"{self.draws} times with a random weight on each {self.units.name}"
        if self.clusters == len(self.units):
            return f"without each {self.units.name} in turn"
        return f"without each large cluster, and {random}" if self.clusters else random

    def df(self, edf: float | None = None) -> float:
        """Degrees of freedom of a variance that is estimated from the data, and then by draws."""
        drawn = 0 if self.clusters == len(self.units) else 1 / (self.draws - 1)
        return 1 / (1 / self.units.df(edf) + drawn)

    def _without(self, statistic: Statistic, cluster: int | None) -> Array:
        sample = self.units.sample
        return statistic(sample.reweighted(np.where(sample.groups == cluster, LEFT_OUT, 1)))

    def _nudged(self, statistic: Statistic, signs: Array) -> Array:
        sample = self.units.sample
        if sample.groups is not None:
            signs = np.where(np.isin(sample.groups, self.units.large), 0, signs)
        return statistic(sample.reweighted(1 + NUDGE * signs))

    def root(self, statistic: Statistic, seed: int, n_jobs: int | None) -> Array:
        sample, columns = self.units.sample, []
        if self.clusters:
            without = partial(self._without, statistic)
            whole, *refits = apply_to_each(without, [None, *self.units.large], n_jobs)
            columns += [refit - whole for refit in refits]
        if self.clusters < len(self.units):
            signs = Resampler(len(sample), sample.groups, wild=True)
            nudged = partial(self._nudged, statistic)
            values = np.array(resample(nudged, signs, self.draws, seed, n_jobs))
            columns += list(_deviations(values) / NUDGE)
        return np.transpose(columns) * np.sqrt(1 - 1 / len(self.units))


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
