"""The independent units of a sample, on which the variance of a two-step estimate rests."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array
from nplearn.core.influence import Errors, Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.sample import Sample
from nplearn.core.scores import degrees_of_freedom, largest_clusters
from nplearn.core.serial import serial_errors
from nplearn.core.splines import spline_basis
from nplearn.core.spread import matrix_root

# Sums of independent units are independent too. So more units than this are pooled, which bounds
# the memory, and adds a random error of half a percent to a standard error.
MOST_POOLS = 20_000


def _rough_residuals(sample: Sample, left_in: int | None) -> Array:
    """The residuals of y from a series regression on every column of the model but one."""
    terms = [
        column.expand(x)[1] if column.levels else spline_basis(x, 5)
        for j, (column, x) in enumerate(zip(sample.columns, sample.X.T, strict=True))
        if j != left_in
    ]
    return Span.of(sample.weights, *terms).residuals(sample.y)


def _root(large: int, psi: Array) -> Array:
    """From each pool's influence to a root of the covariance, with the large clusters first."""
    small = psi[:, large:]
    return np.hstack([psi[:, :large], matrix_root(small @ small.T)])


@dataclass(frozen=True, eq=False)
class RowErrors(Influence):
    """For each row, a random number of mean zero and variance one, which a cluster shares.

    A stage's residuals times these have the covariance of that stage's errors, and of its errors
    with any other stage's.
    """

    unseen: Influence = field(kw_only=True)  # a second set of such numbers, independent of these

    def of_first_stage(self, sample: Sample, residuals: Array, errors: Array) -> Influence:
        """The first stage's errors: its residuals, plus the part of each that the fit absorbed.

        ``errors`` give the size of the two together. We know the absorbed part's size but not its
        sign, so it gets random numbers of its own, and is uncorrelated with any later stage.
        With clusters the jackknife recovers the sign too.
        """
        if sample.groups is not None:
            return errors * self
        return residuals * self + np.sqrt(np.maximum(errors**2 - residuals**2, 0)) * self.unseen


@dataclass(frozen=True, eq=False)
class Units:
    """A sample whose ``groups``, or else whose rows, are independent."""

    sample: Sample
    name: str

    @classmethod
    def of(cls, sample: Sample) -> "Units":
        """Rows, the user's clusters or, under serial correlation, stretches of time."""
        if sample.groups is not None:
            return cls(sample, "cluster")
        if (process := serial_errors(sample, partial(_rough_residuals, sample))) is None:
            return cls(sample, "row")
        count = int(np.clip(process.effective_periods / 10, 8, 50))
        stretches = process.clock.periods * count // process.length
        return cls(replace(sample, groups=stretches), f"stretch of {process.clock.name}")

    @classmethod
    def in_stretches(cls, series: Sample) -> "Units":
        """About √n stretches of a time series, which grow both longer and more numerous with n."""
        count = round(len(series) ** 0.5)
        stretches = np.arange(len(series)) * count // len(series)
        return cls(replace(series, groups=stretches), f"of {count} stretches of time")

    def __len__(self) -> int:
        groups = self.sample.groups
        return len(self.sample) if groups is None else int(groups.max()) + 1

    @cached_property
    def large(self) -> Array:
        """The clusters that are treated one by one."""
        return largest_clusters(self.sample.groups)

    def df(self, edf: float | None = None) -> float:
        return degrees_of_freedom(self.sample, edf)

    def per_row(self) -> RowErrors:
        """The errors from which every expansion on this sample starts."""
        n, groups, large = len(self.sample), self.sample.groups, len(self.large)
        pool = large + np.arange(len(self)) % MOST_POOLS
        pool[self.large] = np.arange(large)
        pools, count = pool if groups is None else pool[groups], pool.max() + 1
        # G units give a variance that is too small by the factor (G - 1) / G.
        ones = np.full(n, np.sqrt(len(self) / (len(self) - 1)))
        origin = Influence(2 * count, Errors(partial(_root, large), self.df, large))
        own, other = (
            sparse.csr_array((ones, pools + start, np.arange(n + 1)), (n, origin.size))
            for start in (0, count)
        )
        return RowErrors(n, origin.errors, ((own, origin),), unseen=other @ origin)


def sampling_error(sample: Sample, values: Array, per_row: Influence) -> Influence:
    """The influence of a sample's mean of some known values, on the population's."""
    constant = Span.of(sample.weights)
    return sample.mean(errors_behind(sample, constant.residuals(values), constant) * per_row)
