"""The conditional rank F(X | Z, W) by distribution regression.

That is a probit of 1{X ≤ t} at each of several thresholds t, on the two parts of a first stage for
the normal score of x. A row's rank comes from interpolating its probit indices at its own x,
which suits any first stage that increases in its error. Tied values get the middle of the ranks
that they share.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from nplearn.core.arrays import Array, central_difference
from nplearn.core.influence import Influence
from nplearn.core.least_squares import Span
from nplearn.core.noise import errors_behind
from nplearn.core.sample import Sample
from nplearn.core.splines import Splines, spline_basis
from nplearn.two_step.first_stage import FirstStage
from nplearn.two_step.probit import linear_probit, probit_score
from nplearn.two_step.ranks import between_knots, from_normal_scores, normal_scores
from nplearn.two_step.stages import Stages
from nplearn.two_step.units import RowErrors

Shape = Literal["common", "straight", "curved"]  # one slope, a slope at each threshold, or a curve
THRESHOLDS = 15  # enough for a broken line between them to follow a normal score
FEWEST_BEYOND = 15  # rows on each side of a threshold
SLOPE_SPREAD = 0.4  # how much a slope on a column of unit size may vary between thresholds


def _thresholds(sample: Sample) -> Array:
    """Quantiles of x, evenly spaced in normal scores, with enough rows on both sides."""
    x = sample.X[:, 0]
    edge = min(2.2, -special.ndtri(min(FEWEST_BEYOND / len(x), 0.3)))
    shares = special.ndtr(np.linspace(-edge, edge, THRESHOLDS))
    values = np.unique(np.quantile(x, shares, method="lower"))
    if values[-1] == x.max():
        # With a mass at the top, the last threshold lies just under it.
        values = np.unique(np.r_[values[:-1], x[x < x.max()].max()])
    return values


def _terms(instruments: Array, covariates: Array, bends: bool) -> Array:
    """A constant, the instruments' part of the first stage, and a curve in the covariates' part.

    With ``bends`` the instruments' part is curved too, and interacts with the other.
    """
    straight = np.hstack([np.ones((len(instruments), 1)), instruments[:, :1], covariates])
    extra = [instruments[:, 1:], instruments[:, :1] * covariates[:, :1]] if bends else []
    return np.hstack([straight, *extra])


def _probits(sample: Sample, B: Array, thresholds: Array) -> tuple[Array, Array]:
    """For each threshold t, the coefficients of a probit of 1{X ≤ t} on B, and their covariance."""
    fits = [(np.zeros(B.shape[1]), np.empty(0))]
    for t in thresholds:
        fits.append(linear_probit(B, sample.X[:, 0] <= t, sample.weights, fits[-1][0]))
    coefficients, covariances = map(np.array, zip(*fits[1:], strict=True))
    return coefficients, covariances


def _steadied(coefficients: Array, covariances: Array) -> tuple[Array, Array]:
    """The probits, with each vague slope drawn towards its mean over the thresholds.

    At an outer threshold, a region of the data may have no row beyond it. The probit's index
    there runs off to infinity, and would give wild ranks to the rows that lie next to it.
    This is the posterior under a normal prior, which leaves a well measured slope as it is.
    """
    precisions = np.linalg.inv(covariances[:, 1:, 1:])
    slopes = coefficients[:, 1:, None]
    mean = np.linalg.solve(precisions.sum(axis=0), (precisions @ slopes).sum(axis=0))
    prior = np.diag((SLOPE_SPREAD * np.maximum(np.abs(mean[:, 0]), 1)) ** 2)
    gain = covariances[:, :, 1:] @ np.linalg.inv(covariances[:, 1:, 1:] + prior)
    return coefficients + (gain @ (mean - slopes))[..., 0], covariances - gain @ covariances[:, 1:]


def _common_slope(coefficients: Array, covariances: Array) -> tuple[Array, float]:
    """The coefficients if the instruments have one slope at every threshold, and the mean χ²."""
    slopes, variances = coefficients[:, 1], covariances[:, 1, 1]
    change = np.average(slopes, weights=1 / variances) - slopes
    moved = coefficients + covariances[:, 1] * (change / variances)[:, None]
    return moved, float(np.mean(change**2 / variances))


def _shape(sample: Sample, straight: Array, curved: Array, thresholds: Array) -> Shape:
    """How freely the instruments must enter the probits.

    Every free coefficient is in effect one more instrument, and brings its bias. So each
    freedom has to show itself clearly at the average threshold.
    """
    coefficients, covariances = _probits(sample, curved, thresholds)
    k = straight.shape[1]
    extra = coefficients[:, k:]
    wald = np.sum(extra * np.linalg.solve(covariances[:, k:, k:], extra[..., None])[..., 0], axis=1)
    if wald.mean() > 2.5 * max(curved[:, k:].any(axis=0).sum(), 1):
        return "curved"
    return "straight" if _common_slope(*_probits(sample, straight, thresholds))[1] > 2 else "common"


def _interpolate(at: Array, xs: Array, ys: Array, slope: float) -> Array:
    """For each row, its broken line through (xs, ys) at one point; beyond them, at this slope."""
    xs, ys = np.broadcast_arrays(xs, ys)
    inside, rows = at.clip(xs[:, 0], xs[:, -1]), np.arange(len(at))
    right = (xs < inside[:, None]).sum(axis=1).clip(1)
    (x0, x1), (y0, y1) = ((values[rows, right - 1], values[rows, right]) for values in (xs, ys))
    return y0 + (y1 - y0) * (inside - x0) / np.maximum(x1 - x0, 1e-12) + slope * (at - inside)


@dataclass(frozen=True, eq=False)
class RegressionRank:
    """The probits, and the ranks that they give."""

    sample: Sample
    first: FirstStage
    B: Array  # the probits' columns
    at_average: Array  # those columns, had the instruments been average
    slope_unit: float  # of the instruments' part, which is the second column
    thresholds: Array
    shape: Shape

    @classmethod
    def of(cls, sample: Sample, first: FirstStage, stages: Stages) -> "RegressionRank":
        splines = Splines.suiting(first.instrument_index, 6, first=3)
        moved = splines(first.instrument_index)
        average = splines(np.array([splines.centre])).repeat(len(sample), axis=0)
        covariates = spline_basis(first.covariate_index, 6, first=3)
        straight, curved = (_terms(moved, covariates, bends) for bends in (False, True))
        thresholds = _thresholds(sample)
        shape = stages.choose("probits", lambda: _shape(sample, straight, curved, thresholds))
        B, at_average = (_terms(part, covariates, shape == "curved") for part in (moved, average))
        return cls(sample, first, B, at_average, splines.unit, thresholds, shape)

    @cached_property
    def _separate(self) -> tuple[Array, Array]:
        return _probits(self.sample, self.B, self.thresholds)

    def _pooled(self, separate: Array) -> Array:
        """From each threshold's own coefficients to the ones that are used."""
        steadied = _steadied(separate, self._separate[1])
        return _common_slope(*steadied)[0] if self.shape == "common" else steadied[0]

    @cached_property
    def _knots(self) -> Array:
        """The thresholds as normal scores of x."""
        return special.ndtri((self.sample.X[:, :1] <= self.thresholds).mean(axis=0))

    def _indices(self, B: Array) -> Array:
        # Separate probits can cross, and sorting makes each row's a distribution function again.
        return np.sort(B @ self._pooled(self._separate[0]).T, axis=1)

    @cached_property
    def _scores(self) -> tuple[Array, float]:
        """The normal score of each row's rank, and how fast it typically grows with that of x."""
        indices, knots = self._indices(self.B), self._knots
        rate = np.median(indices[:, -1] - indices[:, 0]) / (knots[-1] - knots[0])
        return _interpolate(normal_scores(self.sample), knots, indices, rate), rate

    @property
    def values(self) -> Array:
        return special.ndtr(self._scores[0])

    def unmoved(self, shift: float = 0.0) -> Array:
        """The x that has each row's rank, shifted in normal scores, at average instruments."""
        own, rate = self._scores
        scores = _interpolate(own + shift, self._indices(self.at_average), self._knots, 1 / rate)
        return from_normal_scores(self.sample, scores)

    def influence(self, per_row: RowErrors) -> Influence:
        """The error of each row's rank, in normal scores."""
        sample, B, (separate, covariances) = self.sample, self.B, self._separate
        # An error in the first stage moves every index, and each probit takes some of that back.
        slope = np.median(self._pooled(separate)[:, 1]) / self.slope_unit
        moved, span = slope * self.first.influence(per_row), Span.of(sample.weights, B[:, 1:])

        # Pooling is linear but for its prior, so differences give its matrix.
        def pool(flat: Array) -> Array:
            return self._pooled(flat.reshape(separate.shape)).reshape(1, -1)

        flat = separate.reshape(1, -1)
        pooling = np.vstack([central_difference(pool, flat, j, 1e-6) for j in range(flat.size)]).T
        changes = []
        for t, own, covariance, columns in zip(
            self.thresholds, separate, covariances, np.hsplit(pooling, len(separate)), strict=True
        ):
            score, information = probit_score(B @ own, sample.X[:, 0] <= t)
            scores = errors_behind(sample, score, span) * per_row - information * moved
            changes.append(columns @ covariance @ (B.T @ (sample.weights * scores)))
        coefficients, k = sum(changes[1:], changes[0]), B.shape[1]
        shares = enumerate(between_knots(normal_scores(sample), self._knots))
        return sum((share * (B @ coefficients[t * k : (t + 1) * k]) for t, share in shares), moved)
