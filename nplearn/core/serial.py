"""Serial correlation in the errors, told apart from a smooth trend before any smoothing.

A criterion that takes errors as independent mistakes their slow swings for signal, and the
residuals of such a fit then look independent. So we work with the series' cosine transform.
A smooth trend sits in the first few frequencies, while correlated errors make the power fall
steadily over all the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from nplearn.core.arrays import Array, all_combinations
from nplearn.core.clocks import Clock, clocks
from nplearn.core.sample import Sample

EVIDENCE = 2.0  # a one-sided test at about 2%; the process must then still earn its parameters
FREQUENCY_BINS = 150  # a spectrum is smooth, so nearby frequencies can be pooled


@dataclass(frozen=True, eq=False)
class SerialErrors:
    """An ARMA(2, 1) process for the mean error of each period: ar(L) e = ma(L) shock."""

    clock: Clock
    ar: Array
    ma: Array
    errors: Array  # the series less its trend, which no choice of bandwidth has touched

    @property
    def length(self) -> int:
        return int(self.clock.periods.max()) + 1

    @cached_property
    def _power(self) -> Array:
        return _spectra(self.ar[None], self.ma[None], np.linspace(0, np.pi, 2001))[0]

    @property
    def effective_periods(self) -> float:
        """How many independent periods would give as precise a mean."""
        return float(self.length * min(self._power.mean() / self._power[0], 1))

    @property
    def description(self) -> str:
        correlation = np.average(np.cos(np.linspace(0, np.pi, 2001)), weights=self._power)
        return f"along {self.clock.name}, {correlation:.2f} at lag 1"


def _spectra(ar: Array, ma: Array, frequencies: Array) -> Array:
    """The power of each process, a row, at each frequency."""
    waves = np.exp(-1j * np.arange(3)[:, None] * frequencies)
    return np.abs(ma @ waves[:2]) ** 2 / np.abs(ar @ waves) ** 2


def _beyond(series: Array, first: int) -> Array:
    """The cosine coefficients from frequency ``first`` on.

    A trend that has a slope at either end leaks into every frequency, as a line and a parabola
    do, so whatever looks like those two is taken out.
    """
    t = np.linspace(-1, 1, len(series))
    coefficients, *leaks = fft.dct([series, t, t**2], norm="ortho")[:, first:]
    for leak in leaks:  # one is odd and one even, so they are orthogonal
        coefficients = coefficients - leak * (leak @ coefficients) / (leak @ leak)
    return coefficients


def _evidence(series: Array) -> float:
    """A t-ratio for the fall of the power over frequencies too high for any likely trend."""
    T = len(series)
    first = min(max(T // 16, 15), T // 6)
    power = _beyond(series, first) ** 2
    if power.mean() <= 1e-8 * series.var():
        return 0.0  # there is no noise to speak of
    cosines = np.cos(np.pi * np.arange(first, T) / T)
    cosines -= cosines.mean()
    return float(cosines @ power / power.mean() / np.sqrt(2 * cosines @ cosines))


def _candidates(T: int) -> tuple[Array, Array, Array]:
    """A grid of stationary processes, white noise among them, and their numbers of parameters."""
    first = 1 - np.geomspace(1, min(8 / T, 0.1), 32)  # the partial autocorrelations
    second = np.array([-0.8, -0.6, -0.4, -0.2, 0, 0.15, 0.3])
    moving = np.array([-0.96, -0.93, -0.9, -0.85, -0.8, -0.7, -0.6, -0.4, -0.2, 0, 0.3, 0.6, 0.9])
    grid = all_combinations([first, second, moving])
    (a, b, theta), one = grid.T, np.ones(len(grid))
    return np.c_[one, -a * (1 - b), -b], np.c_[one, theta], (grid != 0).sum(axis=1)


def _fit(clock: Clock, series: Array) -> SerialErrors | None:
    """Choose the process and the trend's last frequency together, by Whittle's likelihood.

    Each parameter of either costs log T, as in Schwarz's criterion.
    """
    T = len(series)
    ar, ma, parameters = _candidates(T)
    edges = np.unique(np.r_[np.geomspace(1, T, FREQUENCY_BINS), np.linspace(1, T, 40)].astype(int))
    counts = np.diff(edges)
    spectra = _spectra(ar, ma, np.pi * (edges[:-1] + (counts - 1) / 2) / T)
    # A process that lacked slow swings would hand all of the errors' own to the trend.
    slow = spectra[:, 0] >= 0.8 * spectra.max(axis=1)
    ar, ma, parameters, spectra = ar[slow], ma[slow], parameters[slow], spectra[slow]
    log_determinants, precisions = np.log(spectra) @ counts, 1 / spectra
    # Unless time is a covariate there is no trend, and slow swings are errors like any others.
    ladder = np.geomspace(3, T / 3, 16) if clock.column is not None else np.ones(1)
    scores = []
    for start in (starts := np.unique(np.searchsorted(edges, ladder))):
        first = edges[start]
        power = np.add.reduceat(_beyond(series, first) ** 2, edges[start:-1] - first)
        variances = precisions[:, start:] @ power / (T - first)
        scores.append(T * np.log(variances) + log_determinants + np.log(T) * (first + parameters))
    # Of processes that fit about equally we prefer the persistent, as too narrow a band is the
    # worse mistake. The data say little about the lowest frequencies, which decide its width.
    persistence = np.log(spectra[:, 0] / (spectra @ counts / T)).clip(0)
    best = (np.min(scores, axis=0) - 2 * persistence).argmin()
    if not parameters[best]:
        return None
    first = edges[starts[np.argmin(np.array(scores)[:, best])]]
    errors = fft.idct(np.r_[np.zeros(first), _beyond(series, first)], norm="ortho")
    return SerialErrors(clock, ar[best], ma[best], errors * np.sqrt(T / (T - first)))


def period_means(clock: Clock, values: Array) -> Array:
    return np.bincount(clock.periods, values) / np.bincount(clock.periods)


def serial_errors(sample: Sample, residuals: Callable[[int | None], Array]) -> SerialErrors | None:
    """The errors' process along whichever clock shows one most clearly, if any does.

    ``residuals(j)`` are a fit's, with any term of its own that column j has put back in.
    """
    series = {clock: period_means(clock, residuals(clock.column)) for clock in clocks(sample)}
    evidence = {clock: _evidence(values) for clock, values in series.items()}
    clock = max(evidence, key=evidence.__getitem__, default=None)
    return _fit(clock, series[clock]) if clock and evidence[clock] > EVIDENCE else None
