"""The covariance of weighted sums of the errors: independent, clustered or serially correlated.

A matrix D has a column for each sum and a row for each observation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, Function, chunks, dense, totalling
from nplearn.core.influence import Errors, Influence
from nplearn.core.least_squares import Span
from nplearn.core.sample import Sample
from nplearn.core.scores import cluster_scores, degrees_of_freedom, error_proxies, largest_clusters
from nplearn.core.serial import SerialErrors, period_means
from nplearn.core.spread import matrix_root

SMALL_LEVERAGE = 0.1  # below this a first-order correction is right to 1%
STRETCH = 20_000  # periods filtered at once, which bounds the memory


def sandwich(filling: Any, large: Any, weights: Array) -> Array:
    """A root of the covariance of some weighted sums of sums.

    ``large`` has a row of sums for each large cluster, or is None. ``filling`` is the covariance
    of the sums over all the other rows.
    """
    root = matrix_root(weights @ (filling @ weights.T))
    return root if large is None else np.hstack([weights @ large.T, root])


@dataclass(frozen=True, eq=False)
class ByParts:
    """The matrix S'S of some scores S, which has too many columns for it to be formed."""

    scores: Any

    def __matmul__(self, weights: Array) -> Array:
        weights = np.ascontiguousarray(weights)
        parts = (self.scores[rows] for rows in chunks(self.scores.shape[0]))
        return sum((part.T @ (part @ weights) for part in parts), np.zeros(weights.shape))


@dataclass(frozen=True, eq=False)
class Noise:
    """Errors that are independent between rows or, if the sample has them, between clusters."""

    sample: Sample
    errors: Array  # estimates of them

    @cached_property
    def large(self) -> Array:
        return largest_clusters(self.sample.groups)

    @property
    def is_independent(self) -> bool:
        return self.sample.groups is None

    @property
    def facts(self) -> dict[str, str]:
        """Any line that a summary should add."""
        return {}

    def df(self, edf: float | None = None) -> float:
        return degrees_of_freedom(self.sample, edf)

    def scores(self, D: Any) -> Any:
        """What each independent unit adds to each sum."""
        return cluster_scores(self.sample, self.errors) @ D

    def covariance(self, D: Any) -> Array:
        scores = self.scores(D)
        return dense(scores.T @ scores)

    def _root(self, D: Any) -> Function:
        scores = self.scores(D)
        small, large = scores, None
        if self.large.size:
            small = scores[np.setdiff1d(np.arange(scores.shape[0]), self.large)]
            large = scores[self.large]
        return partial(sandwich, ByParts(small) if self.sample.effects else small.T @ small, large)

    def influence(self, D: Any) -> Influence:
        """The influence of the weighted sums of the errors, D' diag(w) ε."""
        return Influence(D.shape[1], Errors(self._root(D), self.df, len(self.large)))

    def influence_in(self, bins: Any) -> Influence:
        """The same for the sums in some bins, which have an ``indicator`` matrix D."""
        if not self.is_independent:
            return self.influence(bins.indicator())
        # The bins can give D' diag(v) D without forming D, which is as large as the data.
        filling = bins.gram((self.sample.weights * self.errors) ** 2)
        return Influence(filling.shape[0], Errors(partial(sandwich, filling, None), self.df, 0))


@dataclass(frozen=True, eq=False)
class SerialNoise(Noise):
    """Errors whose mean in each period is a filtered series of independent shocks.

    A weighted sum of the errors is then a sum of the shocks, with the weights filtered backwards
    in time. Each shock is estimated, so the variance may change along the series.
    """

    process: SerialErrors

    @property
    def is_independent(self) -> bool:
        return False

    @property
    def facts(self) -> dict[str, str]:
        return {"serial correlation": self.process.description}

    def df(self, edf: float | None = None) -> float:
        # The process is estimated too, and that counts for more the longer its memory.
        return max(1 / (1 / super().df(edf) + 3 / self.process.effective_periods), 2)

    @cached_property
    def _parts(self) -> tuple[Array, Any, Any]:
        """The shocks, the matrix that totals weights by period, and the rows' own scores."""
        from scipy.signal import lfilter

        periods = self.process.clock.periods
        means = period_means(self.process.clock, self.errors)
        shocks = lfilter(self.process.ar, self.process.ma, self.process.errors)
        # The first errors have no past to be judged against, so they get a typical shock.
        shocks[:2] = np.sqrt(np.mean(shocks[2:] ** 2))
        totals = totalling(periods, self.sample.weights)
        shared = np.flatnonzero(np.bincount(periods)[periods] > 1)
        return shocks, totals, cluster_scores(self.sample, self.errors - means[periods])[shared]

    def _scores_in_parts(self, D: Any, rows: Any) -> Iterator[Array]:
        """The scores of ``rows @ D.T``, a stretch of time at a time, to bound the memory."""
        from scipy.signal import lfilter

        shocks, totals, own = self._parts
        totals, state = totals @ D, np.zeros((2, rows.shape[0]))
        for part in chunks(len(shocks), STRETCH)[::-1]:
            weights = dense(totals[part] @ rows.T)[::-1]
            filtered, state = lfilter(self.process.ma, self.process.ar, weights, 0, state)
            yield shocks[part, None] * filtered[::-1]
        # The series had a past, whose shocks still echo in its first periods.
        memory = min(5 * round(len(shocks) / self.process.effective_periods), 5_000)
        past = np.zeros((memory, rows.shape[0]))
        yield shocks[0] * lfilter(self.process.ma, self.process.ar, past, 0, state)[0]
        for part in chunks(own.shape[0], STRETCH):
            yield dense(own[part] @ D @ rows.T)

    def scores(self, D: Any) -> Any:
        return np.vstack(list(self._scores_in_parts(D, sparse.eye_array(D.shape[1]))))

    def covariance(self, D: Any, rows: Any = None) -> Array:
        rows = sparse.eye_array(D.shape[1]) if rows is None else rows
        return np.sum([part.T @ part for part in self._scores_in_parts(D, rows)], axis=0)

    def _root_of_sums(self, D: Any, weights: Array) -> Array:
        return matrix_root(self.covariance(D, weights))

    def _root(self, D: Any) -> Function:
        return partial(self._root_of_sums, D)


def errors_behind(sample: Sample, residuals: Array, span: Span) -> Array:
    """Estimates of the errors, from the residuals of a regression on the span."""
    if span.effects:
        residuals = span.effects.restored(residuals, sample.groups)
    if sample.groups is None:
        return error_proxies(sample, residuals, span.leverage)
    return left_out_residuals(sample, residuals, span)


def left_out_residuals(sample: Sample, residuals: Array, span: Span) -> Array:
    """Each cluster's residuals from a fit on the other clusters, for the cluster jackknife (CR3).

    A fit absorbs much of a large cluster's common error, and of any cluster's if a covariate is
    constant within it. Plain residuals then understate the variance badly. For least squares
    on ``span``, which stands for the fit, leaving out a cluster multiplies its residuals by
    the inverse of I - H, where H is its block of the hat matrix.
    """
    assert sample.groups is not None
    groups, root, n = sample.groups, np.sqrt(sample.weights), len(sample)
    Q, r = root[:, None] * np.column_stack([np.full(n, n**-0.5), span.Q]), root * residuals
    members = totalling(groups, np.ones(n))
    # Where H is small, that inverse is about I + H.
    adjusted = r + np.einsum("ik,ik->i", Q, (members @ (Q * r[:, None]))[groups])
    absorbed = []
    for cluster in np.flatnonzero(members @ np.einsum("ik,ik->i", Q, Q) > SMALL_LEVERAGE):
        rows = members.indices[members.indptr[cluster] : members.indptr[cluster + 1]]
        leverages, directions = np.linalg.eigh(Q[rows].T @ Q[rows])
        U, whole = Q[rows] @ directions, leverages > 1 - 1e-6
        adjusted[rows] = r[rows] + U[:, ~whole] @ (r[rows] @ U / (1 - leverages * ~whole))[~whole]
        if whole.any():
            absorbed.append((rows, U[:, whole]))
    # A cluster with a dummy of its own leaves no trace of its common error, so it is given the
    # other clusters' typical one.
    common = members @ (root * adjusted) / (members @ sample.weights)
    seen = np.setdiff1d(np.arange(len(common)), [groups[rows[0]] for rows, _ in absorbed])
    typical = np.sqrt(np.mean(common[seen] ** 2)) if seen.size else 0.0
    for rows, U in absorbed:
        if (size := np.linalg.norm(shared := U.T @ root[rows])) > 1e-6:
            adjusted[rows] += U @ shared * max(typical, np.sqrt(np.mean(r**2)) / size)
    # The jackknife's own factor is (G - 1) / G, and the scores will bring G / (G - 1).
    return adjusted / root * (1 - 1 / len(common))
