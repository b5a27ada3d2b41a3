"""Local scoring: an additive index behind a response that is not the index plus an error.

Each Newton step is a weighted smooth backfitting of a working response. A binary response, a
count and a censored response differ only in how they form that step.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from nplearn.additive.families import Family
from nplearn.additive.smooth_equations import solve_smoothly
from nplearn.additive.solution import Solution
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Function

AS_BEFORE = None  # in a list of bandwidths, those of the step before
STALLED = 0.95  # a change of more than this share of the last one is no progress

Solve = Callable[..., Solution]  # from terms, a bandwidth and the keywords of set_up


class Step(NamedTuple):
    """A Newton step as a regression."""

    terms: Terms  # with the working response, weighted by its information
    variance: float | None  # of an error with weight one, if it is known


def scoring_step(family: Family, terms: Terms, index: Array) -> Step:
    """From an index without its offset, the working response η + (y - μ) / μ' and its weights."""
    sample = terms.sample
    offset = 0.0 if sample.offset is None else sample.offset
    near = np.clip(index + offset, *family.limits)
    mean, slope = family.mean(near), family.slope(near)
    step, information = (sample.y - mean) / slope, slope**2 / family.variance(mean)
    if terms.smooth:
        # A shorter step with more weight has the same solution.
        damping = np.maximum(np.abs(step) / family.longest_step, 1)
        step, information = step / damping, information * damping
    name = f"{family.link} of {sample.response}"
    working = sample.working(near - offset + step, name, information)
    # Counts and shares may vary more or less than their family says. A 0 or a 1 cannot.
    is_known = family.is_binary and not (sample.y % 1).any()
    return Step(terms.on(working), 1 / sample.mean(information) if is_known else None)


def local_scoring(
    step_from: Callable[[Array], Step],
    index: Array,
    bandwidths: Iterable[Any],
    tolerance: float = 0.0,
    mean: Function = np.asarray,
    solve: Solve = solve_smoothly,
    farthest: float = np.inf,
) -> tuple[Solution, bool]:
    """Step from a first index, once with each of the bandwidths. Return the fit, and if it settled.

    It has settled, and stops early, once ``mean(index)`` changes by less than the tolerance on
    average over the rows. No row's index moves by more than ``farthest`` in one step.
    """
    last, length, change = None, 1.0, np.full(len(index), np.nan)
    for bandwidth in bandwidths:
        terms, variance = step_from(index)
        solution = solve(terms, last if bandwidth is AS_BEFORE else bandwidth, variance=variance)
        fitted = solution.fitted
        before, change = change, mean(fitted) - mean(index)
        if (size := np.abs(change).mean()) < tolerance:
            return solution, True
        # Near a lone, unlikely outcome full steps can overshoot back and forth.
        if tolerance and size > STALLED * np.abs(before).mean() and change @ before < 0:
            length /= 2
        last, index = (
            solution.bandwidth,
            index + length * (fitted - index).clip(-farthest, farthest),
        )
    return solution, False
