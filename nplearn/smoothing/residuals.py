"""From the residuals of a fit to the noise on which its bands are built."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nplearn.core.arrays import Array, totalling
from nplearn.core.least_squares import Span
from nplearn.core.noise import Noise, SerialNoise, errors_behind
from nplearn.core.sample import Sample
from nplearn.core.scores import error_proxies
from nplearn.core.serial import SerialErrors
from nplearn.core.splines import spline_basis
from nplearn.smoothing.polynomial import exponents

MOST_SHAPES = 60  # more would add time, and almost nothing to any cluster's leverage
MOST_ADDED = 2.0  # to a cluster's residuals by the jackknife, as a multiple of their usual size


def shapes(X: Array, edf: float) -> Array:
    """About the smooth functions of X that a kernel fit with these degrees of freedom can take."""
    count, degree = int(np.clip(np.ceil(edf - 0.2), 1, MOST_SHAPES)), 1
    while len(exponents(X.shape[1], degree)) <= count:
        degree += 1
    bases = [np.column_stack([np.ones(len(x)), spline_basis(x, degree)]) for x in X.T]
    powers = exponents(len(bases), degree)[1 : count + 1]
    return np.column_stack(
        [
            np.prod([basis[:, p] for basis, p in zip(bases, e, strict=True)], axis=0)
            for e in powers
            if all(p < basis.shape[1] for basis, p in zip(bases, e, strict=True))
        ]
    )


def with_the_trend(sample: Sample, residuals: Array, j: int | None) -> Array:
    """A kernel regression's residuals, with its fit put back if that is of column j alone."""
    return sample.y if j is not None and len(sample.columns) == 1 else residuals


def _within_reason(sample: Sample, residuals: Array, errors: Array) -> Array:
    """The jackknife's errors, with a limit on what it adds to any cluster's residuals.

    It works on splines that stand for the smoother. If one cluster holds a whole tail of a column,
    the splines without it shoot off there, as the smoother itself never would.
    """
    assert sample.groups is not None
    totals = partial(np.bincount, sample.groups)
    usual = totals(sample.weights / sample.precision) * sample.mean_square(residuals)
    most = MOST_ADDED**2 * np.maximum(usual, totals(sample.weights * residuals**2))
    added = totals(sample.weights * (errors - residuals) ** 2)
    share = np.sqrt(most / np.maximum(added, most + 1e-300))
    return residuals + share[sample.groups] * (errors - residuals)


def _with_hidden_errors(sample: Sample, residuals: Array, errors: Array, span: Span) -> Array:
    """The errors, with each cluster's common error raised to at least what the fit could hide.

    Where one cluster fills a window, its common error supplies nearly all the variance. That is a
    single draw, and if it happened to look small the band would be far too narrow. The fit takes
    in a known share of such an error, so the cluster gets at least that share of a typical one.
    For most clusters the share is small, and nothing changes.
    """
    assert sample.groups is not None
    groups, weights, n = sample.groups, sample.weights, len(sample)
    members = totalling(groups, weights)
    sizes = members.sum(axis=1)
    hidden_share = sizes / n + ((members @ span.Q) ** 2).sum(axis=1) / sizes

    # A cluster's mean residual also holds the rows' own errors, whose variance is taken off.
    means = members @ residuals / sizes
    within = weights @ (residuals - means[groups]) ** 2 / max(n - len(sizes), 1)
    from_the_rows = within * (members @ (weights / sample.precision)) / sizes**2
    typical = np.sqrt(max(np.mean(means**2 - from_the_rows), 0))

    common = members @ errors / sizes
    raised = np.copysign(np.maximum(np.abs(common), hidden_share * typical), common)
    return errors + (raised - common)[groups]


def estimate_noise(
    sample: Sample,
    residuals: Array,
    leverage: Array,
    terms: Sequence[tuple[Array, float]],
    linear: Array,
    process: SerialErrors | None,
) -> Noise:
    """``terms`` has the columns and the degrees of freedom of each smooth term."""
    if sample.groups is not None:
        columns = [linear, *(shapes(X, edf) for X, edf in terms)]
        span = Span.of(sample.weights, *columns, effects=sample.effects)
        errors = errors_behind(sample, residuals, span)
        # A fit with no curve keeps the exact jackknife of least squares.
        if any(edf > 1.2 for _, edf in terms):
            errors = _within_reason(sample, residuals, errors)
            errors = _with_hidden_errors(sample, residuals, errors, span)
        return Noise(sample, errors)
    if sample.effects:
        residuals = sample.effects.restored(residuals, None)
    errors = error_proxies(sample, residuals, leverage)
    return SerialNoise(sample, errors, process) if process else Noise(sample, errors)
