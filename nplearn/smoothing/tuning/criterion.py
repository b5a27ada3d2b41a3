"""A corrected Akaike criterion on binned data, for many bandwidths at once."""

from dataclasses import dataclass

import numpy as np

from nplearn.core.arrays import Array, chunks
from nplearn.core.noise import Noise, SerialNoise
from nplearn.core.sample import Sample
from nplearn.core.serial import SerialErrors
from nplearn.smoothing.fast.bins import Bins
from nplearn.smoothing.tuning.trials import Trials

DF_WEIGHT = 1.4  # plain AIC undersmooths now and then; each degree of freedom costs more


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the criterion needs to know about a response."""

    sums: Array  # (B,) or, for several responses, (B, r)
    squares: float  # the weighted sum of squares
    noise: Array  # the covariance of the sums per unit of variance: (B,) or (B, B)
    n: int
    other_df: float = 0.0  # spent on the rest of the model
    variance: float | None = None  # of an error with weight one, if it is known

    def score(self, trials: Trials, tied: bool = False) -> Array:
        """The criterion of each candidate."""
        mass = trials.base.bins.mass
        sums = self.sums.reshape(len(mass), -1).T
        fit, df = trials.fits(sums), trials.trace(mass)
        rss = self.squares + (fit * (mass * fit - 2 * sums[:, None])).sum(axis=(0, 2))
        cost = trials.trace(self.noise)
        if self.variance:
            scores = rss / self.variance + 2 * DF_WEIGHT * cost
        else:
            room = np.maximum(self.n - df - self.other_df - 2, 1e-3)
            scores = self.n * np.log(np.maximum(rss, 1e-12 * self.squares + 1e-300))
            scores += 2 * DF_WEIGHT * (cost + self.other_df) * self.n / room
        if tied and df[scores.argmin()] > 0.5 * df.max():
            # When rows share values of x and ask for nearly the roughest curve on offer,
            # they more often share their errors too than show a real shape.
            scores += 0.5 * np.maximum(df - 3 * self.n**0.2, 0) ** 2
        return scores


def noises_of(
    sample: Sample,
    all_bins: list[Bins],
    residuals: Array | None,
    process: SerialErrors | None = None,
) -> list[Array]:
    """How noisy the bins' sums are, given the weights, the residuals and how they are related."""
    weights = sample.weights**2 if sample.is_weighted else None
    expected = [
        bins.mass if weights is None else bins.sums(weights / sample.precision) for bins in all_bins
    ]
    if residuals is None or not (variance := sample.mean_square(residuals)):
        return expected
    if process or sample.groups is not None:
        noise = SerialNoise(sample, residuals, process) if process else Noise(sample, residuals)
        return [noise.covariance(bins.indicator()) / variance for bins in all_bins]
    # Bins far noisier than the rest pay for it, so that the fit does not chase outliers.
    observed = [np.zeros(len(bins)) for bins in all_bins]
    for rows in chunks(len(sample)):
        squares = residuals[rows] ** 2 if weights is None else residuals[rows] ** 2 * weights[rows]
        for total, bins in zip(observed, all_bins, strict=True):
            np.add.at(total, bins.index[rows], squares)
    pairs = zip(expected, observed, strict=True)
    return [np.maximum(usual, seen / variance - 2 * usual) for usual, seen in pairs]
