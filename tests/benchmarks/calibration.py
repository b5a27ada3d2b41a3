"""Pieces for simulations that keep a real data set's covariates and instruments."""

from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.api as sm
from linearmodels import IV2SLS
from scipy import optimize, special, stats


def linear_terms(frame):
    return sm.add_constant(pd.get_dummies(frame, drop_first=True).astype(float), has_constant="add")


def flexible_terms(W):
    """Linear terms, bends in the continuous columns, and products of the first three columns.

    The products make the truth slightly non-additive, as the real data are.
    """
    ranks = W.select_dtypes("number").rank(pct=True) - 0.5
    extra = {f"{name} squared": r**2 for name, r in ranks.items() if r.nunique() > 4}
    extra |= {f"{a} × {b}": ranks[a] * ranks[b] for a, b in combinations(ranks.columns[:3], 2)}
    return linear_terms(W).assign(**extra)


def regression(y, W, Z=None):
    """The real y's fitted values, and the standard deviation of its residuals."""
    terms = flexible_terms(W) if Z is None else flexible_terms(W).join(linear_terms(Z).iloc[:, 1:])
    fit = sm.OLS(np.asarray(y, dtype=float), terms.to_numpy()).fit()
    return fit.fittedvalues, np.sqrt(fit.scale)


def probit_index(d, W, Z):
    """The covariates' and the instruments' parts of a probit for the real d."""
    own, moved = flexible_terms(W).to_numpy(), linear_terms(Z).to_numpy()[:, 1:]
    B = np.hstack([own, moved])
    B /= np.abs(B).max(axis=0)

    def loss(b):
        # The slight ridge keeps a slope finite if an instrument rules treatment out.
        return 1e-3 * b @ b - special.log_ndtr(np.where(d, 1, -1) * (B @ b)).sum()

    parts = B * optimize.minimize(loss, np.zeros(B.shape[1])).x
    return parts[:, : own.shape[1]].sum(axis=1), parts[:, own.shape[1] :].sum(axis=1)


def shape(x, curved):
    """A function with a slope near one over the real x, and its derivative."""
    if not curved:
        return (lambda t: t), np.ones_like
    start, width = np.quantile(x, 0.1), np.ptp(np.quantile(x, [0.1, 0.9])) / 2
    return (
        lambda t: 1.4 * width * np.arcsinh((t - start) / width),
        lambda t: 1.4 / np.hypot(1, (t - start) / width),
    )


def two_sls(y, x, W, Z, **errors):
    """The estimate and its interval, with every column linear."""
    x = pd.Series(np.asarray(x, dtype=float), W.index, name="endogenous")
    model = IV2SLS(pd.Series(y, W.index), linear_terms(W), x, linear_terms(Z).iloc[:, 1:])
    fit = model.fit(**errors)
    return fit.params["endogenous"], *fit.conf_int().loc["endogenous"]


def least_squares(y, X, name, **errors):
    fit = sm.OLS(y, linear_terms(X)).fit(**errors)
    return fit.params[name], *fit.conf_int().loc[name]


def heckit(y, seen, X, Z, name):
    """Heckman's two steps. The interval is the usual robust one, which ignores the first."""
    index = sm.Probit(seen, linear_terms(X.join(Z))).fit(disp=False).fittedvalues
    terms = X.assign(mills=stats.norm.pdf(index) / stats.norm.cdf(index))
    return least_squares(y[seen], terms[seen], name, cov_type="HC1")


def tobit(y, X, low, high):
    """Maximum likelihood with normal errors: coefficients, their standard errors, and σ."""
    terms, unit = linear_terms(X), np.std(y)
    scales = terms.abs().mean()
    B, y, low, high = (terms / scales).to_numpy(), np.asarray(y) / unit, low / unit, high / unit

    def loss(theta):
        z = (y - B @ theta[:-1]) / np.exp(theta[-1])
        cases = [special.log_ndtr(z), special.log_ndtr(-z)]
        return -np.select([y <= low, y >= high], cases, -(z**2) / 2 - theta[-1]).sum()

    theta = optimize.minimize(loss, np.zeros(B.shape[1] + 1)).x
    errors = np.sqrt(np.linalg.inv(sm.tools.numdiff.approx_hess(theta, loss)).diagonal())
    return unit * theta[:-1] / scales, unit * errors[:-1] / scales, unit * np.exp(theta[-1])
