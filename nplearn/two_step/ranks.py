"""Two estimates of the conditional rank F(X | Z, W), and the scale on which it is smoothed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from nplearn.core.arrays import Array
from nplearn.core.sample import Sample
from nplearn.core.splines import Splines, spline_basis
from nplearn.smoothing.distribution import fit_distribution, mid_ranks
from nplearn.two_step.first_stage import FirstStage
from nplearn.two_step.probit import linear_probit
from nplearn.two_step.stages import Stages

KNOTS = 11
THRESHOLDS = 15
FEWEST_BEYOND = 15  # rows on each side of a threshold
SLOPE_SPREAD = 0.4  # how much a slope on a column of unit size may vary between thresholds


@dataclass(frozen=True, eq=False)
class RankScale:
    """A smooth quantile function of some residuals, interpolated in normal scores.

    Ranks squeeze the tails, where a control function is then too steep to fit. What it misses
    goes to the structural function, the more so the weaker the instruments. So a rank is
    taken back to about the residual that has it, which leaves the model the same.
    """

    edge: float
    quantiles: Any

    @classmethod
    def of(cls, residuals: Array) -> "RankScale":
        edge = 0.5 / len(residuals)
        scores = np.linspace(1, -1, KNOTS) * special.ndtri(edge)
        return cls(edge, PchipInterpolator(scores, np.quantile(residuals, special.ndtr(scores))))

    @classmethod
    def normal(cls, n: int) -> "RankScale":
        """The scale of normal scores, for ranks that come with no residuals."""
        return cls(0.1 / n, np.asarray)

    def __call__(self, ranks: Array) -> Array:
        return self.quantiles(special.ndtri(np.clip(ranks, self.edge, 1 - self.edge)))


def normal_scores(sample: Sample) -> Array:
    """The regressor x, column 0, moved to the scale on which it is normally distributed."""
    return special.ndtri(mid_ranks(sample.X[:, 0]))


def from_normal_scores(sample: Sample, scores: Array) -> Array:
    """The values of x that have these normal scores."""
    return np.interp(scores, np.sort(normal_scores(sample)), np.sort(sample.X[:, 0]))


def rank_of_residual(sample: Sample, first: FirstStage, stages: Stages) -> Array:
    """A kernel estimate. X and its residual share a rank, and the residual's law varies less."""
    given = sample.select(sample.roles["instruments"] + sample.roles["covariates"])
    if len(given.columns) > 2:
        given = sample.select([]).adding(sample.X[:, 0] - first.generated, "fitted")
    residuals = given.explaining(first.generated, "residual")
    distribution = fit_distribution(residuals, 1, stages.bandwidth("rank"))
    stages.twins["rank"] = distribution.bandwidth
    return distribution.ranks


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


def _shape(sample: Sample, straight: Array, curved: Array, thresholds: Array) -> str:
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


def rank_by_regression(sample: Sample, first: FirstStage, stages: Stages) -> tuple[Array, Array]:
    """Each row's rank, and the x that has that rank when the instruments are average.

    This is distribution regression: a probit of 1{X ≤ t} at each of several thresholds t, on
    the two parts of a first stage for the normal score of x. A row's rank comes from
    interpolating its probit indices at its own x, which suits any first stage that increases in
    its error. Tied values get the middle of the ranks that they share.
    """
    splines = Splines.suiting(first.instrument_index, 6, first=3)
    moved = splines(first.instrument_index)
    average = splines(np.array([splines.centre])).repeat(len(sample), axis=0)
    covariates, thresholds = spline_basis(first.covariate_index, 6, first=3), _thresholds(sample)
    straight, curved = (_terms(moved, covariates, bends) for bends in (False, True))
    shape = stages.choose("probits", lambda: _shape(sample, straight, curved, thresholds))
    bends = shape == "curved"
    B = curved if bends else straight
    fits = _steadied(*_probits(sample, B, thresholds))
    coefficients = (_common_slope(*fits)[0] if shape == "common" else fits[0]).T
    # Separate probits can cross, and sorting makes each row's a distribution function again.
    indices = np.sort(B @ coefficients, axis=1)
    at_average = np.sort(_terms(average, covariates, bends) @ coefficients, axis=1)

    knots = special.ndtri((sample.X[:, :1] <= thresholds).mean(axis=0))
    scores = normal_scores(sample)
    rate = np.median(indices[:, -1] - indices[:, 0]) / (knots[-1] - knots[0])
    own = _interpolate(scores, knots, indices, rate)
    unmoved = _interpolate(own, at_average, knots, 1 / rate)
    return special.ndtr(own), from_normal_scores(sample, unmoved)
