"""Local scoring: an additive index behind a response that is not the index plus an error.

Each Newton step is a weighted smooth backfitting of a working response. A binary response and a
censored one differ only in how they form that step.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from nplearn.additive.fit import AdditiveFit
from nplearn.additive.smooth_equations import fit_smoothly
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Function

AS_BEFORE = None  # in a list of bandwidths, those of the step before
STALLED = 0.95  # a change of more than this share of the last one is no progress


class Step(NamedTuple):
    """A Newton step as a regression."""

    terms: Terms  # with the working response, weighted by its information
    variance: float  # of an error with weight one


def local_scoring(
    step_from: Callable[[Array], Step],
    index: Array,
    bandwidths: Iterable[Any],
    tolerance: float = 0.0,
    mean: Function = np.asarray,
) -> tuple[AdditiveFit, bool]:
    """Step from a first index, once with each of the bandwidths. Return the fit, and if it settled.

    It has settled, and stops early, once ``mean(index)`` changes by less than the tolerance on
    average over the rows.
    """
    last, length, change = None, 1.0, np.inf
    for bandwidth in bandwidths:
        terms, variance = step_from(index)
        fit = fit_smoothly(terms, last if bandwidth is AS_BEFORE else bandwidth, variance=variance)
        before, change = change, np.abs(mean(fit.fitted) - mean(index)).mean()
        if change < tolerance:
            return fit, True
        if tolerance and change > STALLED * before:
            length /= 2  # near a lone, unlikely outcome full steps can overshoot back and forth
        last, index = fit.bandwidth, index + length * (fit.fitted - index)
    return fit, False
