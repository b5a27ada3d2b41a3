"""Probit regressions: on given columns, or by local scoring with an additive index."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from nplearn.additive.families import PROBIT
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.scoring import local_scoring, scoring_step
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.cautions import ConvergenceWarning, warn
from nplearn.two_step.stages import Stages, bias_corrected

LARGEST_INDEX = 4.0  # a probability within 0.00003 of 0 or 1 is as good as certain
# A propensity may really be 0 or 1, as for those with no offer. Its index then stops at this limit.
BOUNDED_PROBIT = replace(PROBIT, limits=(-LARGEST_INDEX, LARGEST_INDEX))
SETTLED = 1e-3  # the mean change in the probabilities at which local scoring stops
MOST_STEPS = 40  # of local scoring


def probit_score(index: Array, outcome: Array) -> tuple[Array, Array]:
    """The slope of each row's log likelihood in its index, and minus its curvature."""
    sign = 2.0 * outcome - 1
    mills = np.sqrt(2 / np.pi) / special.erfcx(-sign * index / np.sqrt(2))  # φ / Φ
    return sign * mills, mills * (mills + sign * index)


def linear_probit(B: Array, outcome: Array, weights: Array, start: Array) -> tuple[Array, Array]:
    """The coefficients, and their covariance, of columns B of about unit size.

    A slight ridge keeps them finite if some combination predicts the outcome perfectly.
    The steps are Newton's. Scoring gives a very unlikely outcome almost no weight, so with a
    long-tailed column it can overshoot back and forth for ever.
    """
    coefficients, ridge = start, 1e-3 * np.eye(B.shape[1])
    for _ in range(30):
        score, information = probit_score(B @ coefficients, outcome)
        covariance = np.linalg.inv((B.T * (weights * information)) @ B + ridge)
        change = covariance @ (B.T @ (weights * score) - ridge @ coefficients)
        coefficients = coefficients + change / max(1, np.abs(change).max())
        if np.abs(change).max() < 0.02:  # the next step would be about the square of this
            break
    return coefficients, covariance


def _score(
    terms: Terms, index: Array, bandwidth: Any, tolerance: float, steps: int
) -> tuple[AdditiveFit, bool]:
    step = partial(scoring_step, BOUNDED_PROBIT, terms)
    solution, settled = local_scoring(step, index, [bandwidth] * steps, tolerance, special.ndtr)
    return AdditiveFit("Smooth backfitting", solution), settled


def _rough_probit(terms: Terms, bandwidth: Any) -> AdditiveFit:
    """A start: the ordinary probit, and then a few steps that choose any bandwidths."""
    fit = _score(Terms(terms.sample), np.zeros(len(terms.sample)), "auto", SETTLED, 40)[0]
    if terms.smooth and isinstance(bandwidth, str):
        return _score(terms, fit.fitted, "auto", SETTLED, 3)[0]
    return fit


def additive_probit(terms: Terms, stages: Stages) -> AdditiveFit:
    """P = Φ(an additive index). With no smooth term this is the ordinary probit."""
    given = stages.given.get("first", "auto")
    start = stages.choose("probit start", partial(_rough_probit, terms, given))

    def finish(bandwidth: Any) -> AdditiveFit:
        tolerance = SETTLED if terms.smooth else 1e-9
        fit, settled = _score(terms, start.fitted, bandwidth, tolerance, MOST_STEPS)
        # Without smooth terms, only a level that predicts perfectly keeps the steps going. Its
        # probabilities are then as near to 0 or 1 as they need be.
        if not settled and terms.smooth:
            warn(
                f"the propensity had not settled after {MOST_STEPS} steps. Use a larger "
                "first_bandwidth, or propensity='probit'",
                ConvergenceWarning,
            )
        return fit

    bandwidth = start.bandwidth if isinstance(given, str) else given
    return stages.run("first", finish, lambda: {"bandwidth": bandwidth}, bias_corrected)
