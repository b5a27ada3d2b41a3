"""Tests that several estimates are all zero, from their covariance and with no resampling."""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from nplearn.core.arrays import Array, mid_ranks
from nplearn.core.estimate import HypothesisTest
from nplearn.core.spread import Spread

SHAPES = 6  # a curve is compared with polynomials up to this degree in the rank of its argument
DECAY = 0.6  # and each degree counts this much of the one before


def wald_test(null: str, spread: Spread) -> HypothesisTest:
    """The Wald test, whose statistic is an F. It is NaN with fewer clusters than estimates."""
    k = len(spread.centre)
    # The covariance is estimated, so T² has Hotelling's distribution: a multiple of an F.
    df = spread.local_df.mean()
    if df - k + 1 < 1 or not (spread.std_error > 0).all():
        return HypothesisTest(null, np.nan, np.nan)
    unit = spread.root / spread.std_error[:, None]
    T2 = np.sum(np.linalg.lstsq(unit, spread.centre / spread.std_error)[0] ** 2)
    F = float(T2 * (df - k + 1) / (df * k))
    return HypothesisTest(null, F, float(special.fdtrc(k, df - k + 1, F)))


def weighted_test(null: str, spread: Spread, emphasis: Array) -> HypothesisTest:
    """A test on a weighted mean of squared t-ratios, which spends its power where it is told to.

    The mean is about an F, with the degrees of freedom that give it the right variance.
    """
    if not (spread.std_error > 0).all():
        return HypothesisTest(null, np.nan, np.nan)
    shares = emphasis / emphasis.sum()
    F = float(shares @ (spread.centre / spread.std_error) ** 2)
    unit = spread.root * (np.sqrt(shares) / spread.std_error)[:, None]
    k = 1 / np.sum((unit @ unit.T) ** 2)
    return HypothesisTest(null, F, float(special.fdtrc(k, shares @ spread.local_df, F)))


def smooth_contrasts(points: Array, masses: Array) -> tuple[Array, Array]:
    """Rows that take a curve's values at some points to its mean, trend, bend and so on.

    The first row gives the mean, and the others give zero for a constant. Each comes with its
    emphasis, so that a smooth departure from zero counts for more than a rough one.
    """
    masses = masses / masses.sum()
    columns, degrees = np.ones((len(points), 1)), np.zeros(1)
    for x in points.T:
        own = legendre.legvander(2 * mid_ranks(x, masses) - 1, SHAPES)
        columns = (columns[:, :, None] * own[:, None]).reshape(len(x), -1)
        degrees = np.add.outer(degrees, np.arange(SHAPES + 1)).ravel()
    order = np.argsort(degrees, kind="stable")[: min((degrees <= SHAPES).sum(), len(points))]
    Q, R = np.linalg.qr(np.sqrt(masses)[:, None] * columns[:, order])
    is_new = np.abs(R.diagonal()) > 1e-6  # few distinct values allow only a few shapes
    return (np.sqrt(masses) * Q.T)[is_new], DECAY ** degrees[order][is_new]
