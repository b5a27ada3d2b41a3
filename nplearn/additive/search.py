"""The rounds in which an additive model's terms choose their smoothers.

Each term chooses for its partial residuals, as if it were a regression by itself. Those depend on
the other terms' choices, so the equations are solved again and the choosing is repeated.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nplearn.additive.crossed_bins import CrossedBins
from nplearn.additive.equations import Equations, Sweeps
from nplearn.additive.unbinning import binning_noise, unbin
from nplearn.core.arrays import Array
from nplearn.core.clocks import clocks
from nplearn.core.serial import SerialErrors, serial_errors
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.tuning.choice import Chooser
from nplearn.smoothing.tuning.criterion import Evidence, noises_of

MOST_ROUNDS = 3  # of choosing every term's smoother in turn
# A round's choices are final if they move the residual sum of squares by less than this many error
# variances for each term. If they move it by only a small share, one more round is enough.
FEW_VARIANCES, SMALL_SHARE = 20, 0.1
# The other terms adapt to a pilot's chance bends, which then look real. So in the first round a
# curve must beat the straight line by more, and any line is judged again in the second.
FIRST_CAUTION = 4


class ErrorsSeen(NamedTuple):
    """The errors, as the criterion takes them to be."""

    process: SerialErrors | None  # if they are serially correlated
    noises: list[Array]  # of each term's sums
    variance: float | None  # if it is known, or held fixed


def search(
    equations: Equations, choosers: list[Chooser], variance: float | None, plan: Plan, rounds: int
) -> Equations:
    """From the equations of the pilot smoothers to those of the chosen ones, on the same bins."""
    crossed = equations.crossed
    sample, n = crossed.terms.sample, len(crossed.terms.sample)
    (y, sums), before = crossed.centred, np.inf
    errors = ErrorsSeen(None, [], variance)  # the first round always replaces this
    timed = not variance and bool(clocks(sample))
    # A surface is searched a step at a time, and related errors take time to show themselves.
    # Fixed effects follow each term's last fit, and so hold it back in the next round.
    may_settle = sample.groups is None and not sample.effects and all(c.families for c in choosers)
    for round_ in range(rounds):
        solved = equations.solve(sums)
        rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        if round_ == 1 and binning_noise(equations, solved) > rss / 10:
            # With so little real noise, that of binning would sway the choice.
            y = unbin(equations, solved).response
            solved = equations.solve(sums := crossed.sums(y))
            rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        moved = abs(before - rss) if may_settle and not errors.process else np.inf
        unconfirmed = round_ == 1 and any(chooser.is_straight for chooser in choosers)
        if not unconfirmed and moved < rss * min(SMALL_SHARE, FEW_VARIANCES * len(choosers) / n):
            break
        before, is_last = rss, moved < SMALL_SHARE * rss
        if not is_last:  # or else the residuals are much as they were
            errors = _errors(crossed, y, solved.s, timed, variance, plan)
        evidence = _evidence(equations, solved, rss, errors)
        caution = 1 if round_ else FIRST_CAUTION
        smoothers = [choose(own, caution) for choose, own in zip(choosers, evidence, strict=True)]
        equations = replace(equations, smoothers=smoothers)
        if is_last:
            break
    return equations


def _with_own_term(crossed: CrossedBins, y: Array, values: Array, j: int | None) -> Array:
    """The residuals of a fit, with any term that column j has to itself put back."""
    values = values.copy()
    for term, block in zip(crossed.terms.smooth, crossed.blocks, strict=False):
        if term.positions == (j,):
            values[block] = 0
    return crossed.less(y, values)


def _within(crossed: CrossedBins, a: int, noise: Array) -> Array:
    """The noise in term a's sums, once the fixed effects have taken their part of it."""
    sample, mass = crossed.terms.sample, crossed.bins[a].mass
    if noise.ndim == 2:
        # It came from the residuals, and is relative to their variance, not to the errors'.
        return noise * (1 - sample.absorbed / len(sample))
    size = np.sqrt(noise / mass)
    return size[:, None] * (np.diag(mass) + crossed.N[a][a]) * size


def _noises(
    crossed: CrossedBins, residuals: Array | None, process: SerialErrors | None
) -> list[Array]:
    """How noisy each term's sums are."""
    noises = noises_of(crossed.terms.sample, crossed.bins, residuals, process)
    if crossed.terms.sample.effects:
        return [_within(crossed, a, noise) for a, noise in enumerate(noises)]
    return noises


def _errors(
    crossed: CrossedBins, y: Array, values: Array, timed: bool, variance: float | None, plan: Plan
) -> ErrorsSeen:
    """What the residuals of the fit with these values show. ``timed`` looks for serial errors."""
    sample = crossed.terms.sample
    process = serial_errors(sample, partial(_with_own_term, crossed, y, values)) if timed else None
    judged = process or sample.groups is not None or not variance or plan.stiffness
    residuals = crossed.less(y, values) if judged else None
    if process and residuals is not None:
        # A fit that chases correlated errors also hides them, so their size is held fixed.
        variance = sample.mean_square(residuals)
    return ErrorsSeen(process, _noises(crossed, residuals, process), variance)


def _evidence(
    equations: Equations, solved: Sweeps, rss: float, errors: ErrorsSeen
) -> Iterator[Evidence]:
    """For each term, its partial residuals: the residuals with its own fit put back."""
    crossed, sample = equations.crossed, equations.crossed.terms.sample
    df = [operator.trace for operator in equations.operators]
    for a, (bins, block) in enumerate(zip(crossed.bins, crossed.blocks, strict=False)):
        sums, own = solved.partial_sums[block], solved.s[block]
        yield Evidence(
            sums=sums,
            squares=max(rss + own @ (2 * sums - bins.mass * own), 0),
            noise=errors.noises[a],
            n=len(sample) - sample.absorbed,
            other_df=sum(df) - df[a] + crossed.Q.shape[1],
            variance=errors.variance,
        )
