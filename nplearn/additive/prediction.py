"""Intervals for the mean response at new rows, and for a new observation there."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from nplearn.additive.correction import Correction
from nplearn.additive.families import POISSON
from nplearn.additive.links import Response, fit_with_link
from nplearn.additive.new_rows import NewRows
from nplearn.additive.solution import Solution
from nplearn.core.arrays import Array, chunks
from nplearn.core.cautions import check_option
from nplearn.core.curve import MAX_BAND_POINTS
from nplearn.core.recording import recorded_warnings

Kind = Literal["mean", "observation"]
ROWS_AT_ONCE = 100  # the work grows as the cube of this, and the overhead as its inverse
ERROR_QUANTILES = 1_000  # so many stand for the distribution of the errors


class Interval(NamedTuple):
    """Lower and upper limits, one of each for every row."""

    lower: Array
    upper: Array


def _index_interval(solution: Solution, correction: Correction, X: Array, level: float) -> Interval:
    """The band of the whole index at rows X, stretched where need be to hold the estimate."""
    terms = solution.terms
    if terms.sample.effects:
        raise ValueError(
            "a fit with absorbed fixed effects has no intervals for predictions, since it keeps no "
            "standard errors for the effects. Use a component's band or difference, or enter the "
            "factor as a category"
        )
    if len(X) > MAX_BAND_POINTS:
        raise ValueError(f"intervals take at most {MAX_BAND_POINTS:,} rows, got {len(X):,}")
    held = np.ones(len(X), bool)
    for own in solution.components:
        own.domain.caution(own.term.arguments(X), own.term.sample.columns)
        held &= own.domain.holds(own.term.arguments(X))
    limits, rows = np.full((2, len(X)), np.nan), np.flatnonzero(held)
    coefficients = correction.coefficients()
    edf = max((1 + own.edf for own in solution.components), default=None)
    for part in (rows[some] for some in chunks(len(rows), ROWS_AT_ONCE)):
        weights = terms.centred_design(terms.sample.names, X[part]) @ coefficients
        for a, own in enumerate(solution.components):
            points = own.domain.clip(own.term.arguments(X[part]))
            weights += correction.component(a, points, own.measure)
        limits[:, part] = correction.plus_the_mean(weights, edf).interval(level)
    index = solution.index(X)
    return Interval(np.minimum(limits[0], index), np.maximum(limits[1], index))


def _continuous_observation(
    solution: Solution, X: Array, mean: Array, std_error: Array, level: float
) -> Interval:
    """Quantiles of a new error plus that of the fit, assuming y = m(x) + σ(x) ε.

    The logarithm of σ is additive in the same terms as m, and ε may have any distribution.
    """
    sample, errors = solution.terms.sample, solution.noise.errors
    sizes = replace(sample, y=np.abs(errors))
    # Where the fit is exact the sizes are all zero, which is no cause for a warning here.
    with recorded_warnings():
        log_size = fit_with_link(POISSON, solution.terms.on(sizes))
    standard = errors / np.exp(log_size.fitted)
    shares = (np.arange(ERROR_QUANTILES) + 0.5) / ERROR_QUANTILES
    weights = np.array(sample.weights)
    epsilon = np.quantile(standard, shares, weights=weights, method="inverted_cdf")
    sigma = np.exp(log_size.index(X))
    # The quantiles of σ ε plus a normal error depend only on the ratio of their two scales.
    ratios, tails = np.r_[0, np.geomspace(0.05, 1e3, 25)], [(1 - level) / 2, (1 + level) / 2]
    normal = special.ndtri((np.arange(200) + 0.5) / 200)
    table = [np.quantile(np.add.outer(epsilon, ratio * normal), tails) for ratio in ratios]
    table[0] = np.quantile(standard, tails, weights=weights, method="inverted_cdf")
    lower, upper = (np.interp(std_error / sigma, ratios, q) for q in np.transpose(table))
    return Interval(mean + sigma * lower, mean + sigma * upper)


def _count_observation(
    response: Response, fitted: Array, mean: Array, std_error: Array, level: float
) -> Interval:
    """Negative binomial quantiles, with the sample's overdispersion and the error of the index."""
    from scipy import stats

    sample = response.sample
    if (sample.y % 1).any():
        raise ValueError(f"kind='observation' needs counts, and {sample.response!r} has fractions")
    # The variance is μ + α μ². The Poisson distribution is the limit as α goes to zero.
    excess = sample.mean(((sample.y - fitted) ** 2 - sample.y) / np.maximum(fitted, 1e-300))
    alpha = max(excess / sample.mean(fitted), 1e-9) + std_error**2
    count = stats.nbinom(1 / alpha, 1 / (1 + alpha * mean))
    return Interval(count.ppf((1 - level) / 2), count.ppf((1 + level) / 2))


def interval_at(
    solution: Solution,
    correction: Correction,
    response: Response,
    new: NewRows,
    level: float,
    kind: Kind,
) -> Interval:
    """The work of ``AdditiveFit.predict_interval``."""
    check_option("kind", kind, Kind)
    family, X = response.family, new.points
    if kind == "observation" and family.is_binary:
        raise ValueError("a new binary observation is 0 or 1, and has no interval; use kind='mean'")
    lower, upper = _index_interval(solution, correction, X, level)
    if kind == "mean":
        return Interval(family.mean(lower + new.offset), family.mean(upper + new.offset))
    mean = family.mean(solution.index(X) + new.offset)
    std_error = (upper - lower) / (2 * special.ndtri((1 + level) / 2))
    if family.name == "poisson":
        return _count_observation(response, response.mean(solution.fitted), mean, std_error, level)
    return _continuous_observation(solution, X, mean, std_error, level)
