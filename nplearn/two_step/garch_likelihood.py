"""Gaussian quasi-likelihood estimates of h_t = ω + α ε²_{t-1} + β h_{t-1}.

They are those of the ``arch`` package, which differentiates numerically. A bootstrap needs a
thousand such fits, so here the gradient is exact: it follows the same recursion as the variance.
"""

import warnings
from functools import partial

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.recording import recorded_warnings

BACKCAST = 0.94 ** np.arange(75)  # weights on the first squares, for the day before the sample
STARTS = [
    (1 - total, a, total - a) for a in (0.01, 0.05, 0.1, 0.2) for total in (0.5, 0.7, 0.9, 0.98)
]
STATIONARY = {"type": "ineq", "fun": lambda p: 1 - p[1] - p[2], "jac": lambda p: [0, -1, -1]}


def _lagged(values: Array, first: float) -> Array:
    return np.concatenate([[first], values[:-1]])


def _variances(squares: Array, first: float, parameters: Array) -> Array:
    from scipy.signal import lfilter

    omega, alpha, beta = parameters
    return lfilter([1], [1, -beta], omega + alpha * _lagged(squares, first), zi=[beta * first])[0]


def _loss(squares: Array, first: float, parameters: Array) -> tuple[float, Array]:
    """The mean of log h + ε² / h, and its gradient."""
    from scipy.signal import lfilter

    h = _variances(squares, first, parameters)
    # A change in h_t echoes in every later h, so its whole effect is found by filtering backwards.
    effects = lfilter([1], [1, -parameters[2]], ((h - squares) / h**2)[::-1])[::-1]
    gradient = [effects.sum(), effects @ _lagged(squares, first), effects @ _lagged(h, first)]
    return float(np.mean(np.log(h) + squares / h)), np.array(gradient) / len(h)


def variance_gradients(errors: Array, h: Array, beta: float) -> Array:
    """The derivatives of each h_t in ω, α and β, of shape (n, 3)."""
    from scipy.signal import lfilter

    return lfilter([1], [1, -beta], [np.ones(len(h)), _lagged(errors**2, h[0]), _lagged(h, h[0])]).T


def fit_garch(errors: Array, start: Array | None = None) -> tuple[Array, Array, str | None]:
    """For errors of mean zero and variance near one: (ω, α, β), the variances, and any fault."""
    from scipy.optimize import minimize

    squares = errors**2
    first, level = BACKCAST @ squares[: len(BACKCAST)] / BACKCAST.sum(), squares.mean()
    loss = partial(_loss, squares, first)
    if start is None:
        start = min(np.array(STARTS) * [level, 1, 1], key=lambda p: loss(p)[0])
    else:
        # Start strictly inside the constraints, on which the last fit may have ended.
        start = np.array([max(start[0], 1e-4), *(0.99 * start[1:] + 1e-3)])
    bounds = [(1e-8 * level, 10 * level), (0, 1), (0, 1)]
    options = {"jac": True, "bounds": bounds, "constraints": STATIONARY, "tol": 1e-12}
    with recorded_warnings() as raised:
        fit = minimize(loss, start, method="SLSQP", **options)
    for warning in raised:
        # Older versions of scipy step past a bound by a rounding error, step back, and say so.
        if "Values in x were outside bounds" not in str(warning):
            warnings.warn(warning, stacklevel=1)
    return fit.x, _variances(squares, first, fit.x), None if fit.success else fit.message
