"""A corrected Akaike criterion on binned data, for many bandwidths at once."""

from dataclasses import dataclass

import numpy as np

from nplearn.core.arrays import Array, blocks, chunks
from nplearn.core.noise import Noise, SerialNoise
from nplearn.core.sample import Sample
from nplearn.core.serial import SerialErrors
from nplearn.smoothing.fast.bins import Bins
from nplearn.smoothing.polynomial import exponents, inverse_moments, weighted_monomials
from nplearn.smoothing.smoother import Smoother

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

    def score(self, base: Smoother, j: int, h: Array, tied: bool = False) -> Array:
        """The criterion of ``base`` with each of h as the bandwidth of column j."""
        mass = base.bins.mass
        sums = self.sums.reshape(len(mass), -1)
        clustered = self.noise.ndim == 2
        own, fits = trial_fits(base, j, h, [*sums.T, *([self.noise] if clustered else [])])
        fit = fits[: sums.shape[1]]
        rss = self.squares + (fit * (mass[:, None] * fit - 2 * sums.T[:, :, None])).sum(axis=(0, 1))
        df = mass @ own
        cost = fits[-1].sum(axis=0) if clustered else self.noise @ own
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


def trial_fits(base: Smoother, j: int, h: Array, responses: list[Array]) -> tuple[Array, Array]:
    """Leverages (B, C) and fits (r, B, C) at the nodes, for C bandwidths of column j.

    A response is the bins' sums, (B,), or has its own sums for each node, (B, B).
    Only the kernel changes with h, so at each node one matrix product gives the moments
    of every candidate, and no smoother matrix is formed.
    """
    window, nodes, basis = base.window, base.placed, base.basis
    powers, B = exponents(len(base.units), 2 * base.degree), len(nodes)
    factors = [(e, base.bins.mass) for e in powers] + [(e, y) for y in responses for e in basis]
    totals, peak = np.empty((B, len(h), len(factors))), np.empty((B, len(h)))
    for rows in blocks(B, B * (len(h) + 2 * len(powers) + 2 * len(factors))):
        K = window.trial_weights(j, h, nodes[rows], nodes)
        z = weighted_monomials(np.ones(1), base.offsets(nodes[rows]), 2 * base.degree)
        columns = np.empty((len(factors), len(K), B))
        for column, (e, y) in zip(columns, factors, strict=True):
            np.multiply(z[e], y if y.ndim == 1 else y[rows], out=column)
        totals[rows] = K @ columns.transpose(1, 2, 0)
        peak[rows] = K[np.arange(len(K)), :, np.arange(B)[rows]]

    # The ridge is meant for monomials in each candidate's own units.
    gaussian_h = (
        np.where(np.arange(len(window.h)) == j, h[:, None], window.h) / window.kernel.stretch
    )
    stretch = base.units / np.minimum(gaussian_h, base.span / 4)[:, window.continuous]
    totals *= (stretch[:, None] ** np.array([e for e, _ in factors])).prod(axis=2)
    totals = np.ascontiguousarray(totals.transpose(2, 0, 1))
    moments = dict(zip(powers, totals, strict=False))
    first_row = inverse_moments(moments, basis, base.ridge)[:, :, 0]
    right = totals[len(powers) :].reshape(len(responses), len(basis), B, len(h))
    return peak * first_row[:, :, 0], np.einsum("bcp,rpbc->rbc", first_row, right)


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
