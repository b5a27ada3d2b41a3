"""Designs that keep real covariates and instruments, and simulate the rest from a known truth.

Each function calibrates one design to a real data set. It returns a function from a random
generator to a ``Trial``: one sample's estimate beside its parametric rival's. For a model that
has an expansion, that function can be asked for ``draws`` refits in its place.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, special, stats

import nplearn as npl
from tests.benchmarks.calibration import (
    heckit,
    least_squares,
    linear_terms,
    probit_index,
    regression,
    shape,
    tobit,
    two_sls,
)

DRAWS = 25  # where refits are needed; the bands allow for so few, by being 5% wider
MIDDLE = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class Trial:
    truth: float
    estimate: npl.Estimate
    rival: tuple  # its estimate, and the ends of its interval
    curve: npl.Curve
    points: np.ndarray
    true_curve: np.ndarray


def triangular(estimator, data, y, x, Z, W, curved):
    """x has its real distribution, with its skew, ties and masses, and its real first stage.

    The outcome's error has a correlation of 0.5 with the first stage's. In the curved design it
    is also a curved function of that error or, for ``nonseparable``, changes the slope.
    """
    real, W, Z = data[x].to_numpy(float), data[W], data[Z]
    index, spread = regression(special.ndtri(stats.rankdata(real) / (len(real) + 1)), W, Z)
    baseline, noise = regression(data[y], W)
    (mu, slope), size = shape(real, curved), 0.4 * noise / real.std()

    def trial(rng, draws=None):
        v, other = rng.standard_normal((2, len(real)))
        latent = index + spread * v
        X = np.quantile(real, special.ndtr(latent / latent.std()), method="lower")
        if len(np.unique(real)) > len(real) / 4:
            # Do not let a continuous variable's extremes be drawn again and again.
            X = np.quantile(real, special.ndtr(latent / latent.std()))
        own = 1 + 0.5 * v * (curved and estimator is npl.nonseparable)
        e = noise * (0.5 * v + 0.15 * curved * (v**2 - 1) + 0.87 * other)
        Y = baseline + size * own * (mu(X) - mu(real).mean()) + e
        fit = estimator(X, Y, instruments=Z, covariates=W, draws=draws, rng=rng)
        used = fit.inference.model.triangle.off_the_masses(fit.inference.sample)
        points = np.quantile(X[used], MIDDLE)
        return Trial(
            size * np.mean((own * slope(X))[used]),
            fit.average_derivative,
            two_sls(Y, X, W, Z),
            fit.structural,
            points,
            baseline.mean() + size * (mu(points) - mu(real).mean()),
        )

    return trial


def fitted_regressor(data, y, t, Z, W, curved):
    """The outcome depends on the mean of t given the instruments and the covariates."""
    W, Z = data[W], data[Z]
    (R, spread), (baseline, noise) = regression(data[t], W, Z), regression(data[y], W)
    (mu, slope), size = shape(R, curved), 0.4 * noise / R.std()

    def trial(rng, draws=None):
        v, other = rng.standard_normal((2, len(R)))
        T, Y = R + spread * v, baseline + size * mu(R) + noise * (0.5 * v + 0.87 * other)
        fit = npl.two_stage(T, Y, instruments=Z, covariates=W, draws=draws, rng=rng)
        rows = np.argsort(R)[(MIDDLE * len(R)).astype(int)]
        points = np.column_stack([R, fit.curve.observed[:, 1:]])[rows]
        truth, curve = size * slope(R).mean(), (baseline + size * mu(R))[rows]
        return Trial(truth, fit.average_derivative, two_sls(Y, T, W, Z), fit.curve, points, curve)

    return trial


def treatment(data, y, d, Z, W, curved):
    """The real probit decides treatment. The gain is constant, or falls with resistance."""
    W, Z = data[W], data[Z]
    (own, moved), (baseline, noise) = probit_index(data[d], W, Z), regression(data[y], W)

    def mte(v):
        return noise * (1.5 * (1 - v) ** 2 if curved else 0.5 + 0 * v)

    def mean_gain(low, high):
        v = np.linspace(low, high, 201)
        return np.sum(np.trapezoid(mte(v), v, axis=0)) / np.sum(high - low)

    def trial(rng, draws=None):
        v, other = rng.standard_normal((2, len(own)))
        D = v <= own + moved
        Y = baseline + D * mte(special.ndtr(v)) + noise * (0.87 * other - 0.5 * v)
        fit = npl.marginal_treatment_effect(D, Y, instruments=Z, covariates=W, draws=draws, rng=rng)
        ends = fit.mte.support
        if np.isnan(ends[0]):  # a binary instrument's compliers
            ends = special.ndtr(own + moved.min()), special.ndtr(own + moved.max())
        points = np.quantile(fit.propensity, MIDDLE)
        estimate = fit.estimates["ATE on support"]
        return Trial(mean_gain(*ends), estimate, two_sls(Y, D, W, Z), fit.mte, points, mte(points))

    return trial


def _change(curve, real, mu, size, rival, centre):
    """The trial for a curve's mean slope between the quartiles of its argument."""
    low, high = np.quantile(real, [0.25, 0.75])
    points, rival = np.quantile(real, MIDDLE), (high - low) * np.array(rival)
    truth, true_curve = size * (mu(high) - mu(low)), size * (mu(points) - centre)
    return Trial(truth, curve.difference(low, high), rival, curve, points, true_curve)


def selection(data, y, d, Z, W, curved):
    """The real probit decides who is seen. In the curved design the errors are not normal."""
    X, Z, real, seen = data[W], data[Z], data[W[0]].to_numpy(float), data[d] == 1
    index, (mu, _) = sum(probit_index(seen, X, Z)), shape(real, curved)
    others = linear_terms(X[W[1:]])
    baseline = others @ np.linalg.lstsq(others[seen], data[y][seen])[0]
    noise = data[y][seen].std()
    size = 0.4 * noise / real.std()

    def trial(rng, draws=None):
        v, other = rng.standard_normal((2, len(index)))
        D, e = v <= index, noise * (0.8 * other - 0.6 * v + 0.2 * curved * (v**2 - 1))
        Y = (baseline + size * mu(real) + e).to_numpy()
        fit = npl.sample_selection(X, Y, selected=D, instruments=Z, draws=draws, rng=rng)
        rival = heckit(Y, D, X, Z, W[0])
        return _change(fit.components[W[0]], real, mu, size, rival, mu(real[D]).mean())

    return trial


def censoring(data, y, limit, W, curved):
    """A Tobit fitted to the real data. In the curved design the errors are skewed too."""
    X, real = data[W], data[W[0]].to_numpy(float)
    low, high = limit[0], np.inf if limit[1] is None else limit[1]
    slopes, _, noise = tobit(data[y], X, low, high)
    (mu, _), size = shape(real, curved), slopes[W[0]]
    latent = linear_terms(X) @ slopes + size * (mu(real) - mu(real).mean() - real + real.mean())

    def trial(rng, draws=None):
        e = (rng.gamma(6, size=len(X)) - 6) / 6**0.5 if curved else rng.standard_normal(len(X))
        Y = np.clip(latent + noise * e, low, high)
        fit = npl.censored_regression(X, Y, limit=limit, draws=draws, rng=rng)
        slope, error = (values[W[0]] for values in tobit(Y, X, low, high)[:2])
        rival = slope, slope - 1.96 * error, slope + 1.96 * error
        median = np.quantile(real, 0.5, method="lower")
        return _change(fit.profiles[W[0]], real, mu, size, rival, mu(median))

    return trial


def clustered(data, y, groups, W, curved):
    """The real clusters, with half of the errors' variance common to each."""
    X, real, labels = data[W], data[W[0]].to_numpy(float), pd.factorize(data[groups])[0]
    others = linear_terms(X[W[1:]])
    baseline, noise = others @ np.linalg.lstsq(others, data[y])[0], regression(data[y], X)[1]
    (mu, _), size = shape(real, curved), noise / real.std()

    def trial(rng):
        e = rng.standard_normal(len(X)) + rng.standard_normal(labels.max() + 1)[labels]
        Y = baseline + size * mu(real) + noise * e / 2**0.5
        curve = npl.smooth_backfitting(X, Y, groups=labels).components[W[0]]
        rival = least_squares(Y, X, W[0], cov_type="cluster", cov_kwds={"groups": labels})
        return _change(curve, real, mu, size, rival, mu(real).mean())

    return trial


def time_series(data, W, curved):
    """A trend along the real dates, with autoregressive errors whose correlation is 0.7."""
    X, days = data[["date", *W]], (data["date"] - pd.Timestamp(0)).dt.days.to_numpy(float)
    (mu, _), size = shape(days, curved), 1 / days.std()
    baseline = ((X[W] - X[W].mean()) / X[W].std()).sum(axis=1) / 2

    def trial(rng):
        e = signal.lfilter([0.51**0.5], [1, -0.7], rng.standard_normal(len(X) + 50))[50:]
        Y = baseline + size * mu(days) + e
        curve = npl.smooth_backfitting(X, Y).components["date"]
        lags = {"maxlags": round(4 * (len(X) / 100) ** (2 / 9))}
        rival = least_squares(Y, X.assign(date=days), "date", cov_type="HAC", cov_kwds=lags)
        return _change(curve, days, mu, size, rival, mu(days).mean())

    return trial
