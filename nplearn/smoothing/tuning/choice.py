"""The automatic choice of bandwidth, degree and scale.

Candidates are scored by a corrected Akaike criterion on binned data. The choice is
not the best candidate but their harmonic mean under the weights exp(-score / 3): it
varies less from sample to sample, and moves smoothly with the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.options import DiscreteKernel
from nplearn.core.sample import Sample
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.fast.bins import Bins
from nplearn.smoothing.kernels import Kernel, largest_discrete_bandwidth
from nplearn.smoothing.plan import AUTOMATIC, Plan
from nplearn.smoothing.scales import ORIGINAL, Scale, widening_scale
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.tuning.criterion import Evidence
from nplearn.smoothing.tuning.trials import Trials
from nplearn.smoothing.window import Window

STEP = 2**0.5  # between neighbouring candidates; each Gaussian kernel is then the last one squared
STRAIGHT = 100.0  # a window this many ranges wide makes a local line a global one
LINE_BONUS = 1.0  # a curve must beat the straight line by this much in the criterion
FEW_VALUES = 14  # a column with fewer distinct values is more a set of levels than a range


def ladder(smoother: Smoother, j: int) -> Array:
    """Candidate bandwidths for column j, from what the bins resolve to its range."""
    window = smoother.window
    column = window.columns[j]
    if column.levels:
        return np.geomspace(0.002, 1, 7) * largest_discrete_bandwidth(column, window.discrete)
    u, span = np.sort(smoother.placed[:, j]), smoother.span[j]
    if window.is_by_level:
        level = smoother.placed[:, 1].astype(int)
        u = np.sort(smoother.placed[level == np.bincount(level).argmax(), 0])
    steps = np.sort(u[1:] - u[:-1])
    steps = steps[steps > 1e-4 * span / len(u)]
    if len(window.columns) == 1 or window.is_by_level or len(steps) < FEW_VALUES:
        # A few tied values may each need a level of their own.
        least = max(span / 500, (0.25 if len(steps) < FEW_VALUES else 0.7) * steps[len(steps) // 2])
    else:
        least = 0.7 * span / min(40, 3 * len(u) ** (1 / len(smoother.units)))
    # Counting down from the top keeps the rungs still when the bottom moves.
    rungs = 0.8 * span / STEP ** np.arange(30)
    return rungs[rungs >= min(least, rungs[1])] * window.kernel.stretch


def blend(h: Array, scores: Array) -> float:
    """The harmonic mean of h under the weights exp(-score / 3).

    A fit's degrees of freedom grow as 1 / h, so this averages them. A mean of log h would count
    nearly the same fit many times over, since all very wide windows give one polynomial.
    """
    weights = np.exp((scores.min() - scores) / 3)
    return float(weights.sum() / (weights @ (1 / h)))


def with_bandwidth(smoother: Smoother, j: int, h: float) -> Smoother:
    values = smoother.window.h.copy()
    values[j] = h
    return replace(smoother, window=smoother.window.with_h(values))


@dataclass(eq=False)
class Family(Trials):
    """Smoothers of one column that differ in their bandwidth."""

    bonus: float = 0.0

    def choose(self, scores: Array, tied: bool) -> Smoother:
        """The member at the blend of the bandwidths."""
        chosen = with_bandwidth(self.base, 0, blend(self.h, scores))
        # With tied values the narrowest window fits each one, and nothing finer can be seen.
        if len(self.h) > 1 and scores.argmin() == self.h.argmin() and not tied:
            chosen = replace(chosen, window=chosen.window.at_limits([True], [False]))
        return chosen


class Chooser:
    """Chooses a smoother for some columns, as often as the response changes.

    With ``by_level`` the second column is a category, whose levels are kept apart.
    """

    def __init__(
        self,
        sample: Sample,
        bins: Bins,
        scales: tuple[Scale, ...],
        degrees: Sequence[int],
        kernel: Kernel,
        discrete: DiscreteKernel = "li-racine",
        plain: bool = False,
        by_level: bool = False,
        plan: Plan = AUTOMATIC,
    ) -> None:
        scales = scales[:1] if by_level else scales

        def start(scales: tuple[Scale, ...], degree: int) -> Smoother:
            scales, k = scales + (ORIGINAL,) * by_level, len(sample.columns)
            bandwidth = Bandwidth(np.ones(k), tuple(sample.names), scales, (degree,) * k)
            smoother = Smoother(
                Window(sample.columns, bandwidth, kernel, discrete), bins, degree, plan
            )
            h = (0.1 + 0.05 * degree) * smoother.span * kernel.stretch
            h[[bool(column.levels) for column in sample.columns]] = 0 if by_level else 0.2
            return replace(smoother, window=smoother.window.with_h(h))

        self.first_guess = self.latest = start(scales, degrees[-1])
        self.families: list[Family] = []
        self.is_straight = False  # the latest choice
        if len(scales) > 1 or sample.columns[0].levels:
            return
        few = sample.X[:: 1 + len(sample) // 5_000, 0]
        self.tied = len(np.unique(few)) < len(few) / 2
        widening = ORIGINAL if plain else widening_scale(bins.nodes[:, 0], bins.mass, scales[0])
        rivals = [self.first_guess, start((widening,), degrees[-1])][: 1 + (widening != scales[0])]
        self.families = [Family(rival, 0, ladder(rival, 0)) for rival in rivals]
        if scales[0].bend:
            # The original scale competes with a log-like one, its stray values pulled in.
            fences = scales[0].fences and tuple(scales[0].inverse(np.array(scales[0].fences)))
            rival = start((Scale(fences=fences),), degrees[-1])
            h = ladder(rival, 0)
            self.families.append(Family(rival, 0, h[h >= h[0] / 50]))
        # The widening window follows heavy tails best, so its residuals show the noise.
        self.first_guess = rivals[-1]
        if max(degrees) >= 1:
            line = start((ORIGINAL,), max(min(degrees), 1))
            self.families.append(
                Family(line, 0, STRAIGHT * kernel.stretch * line.span[:1], LINE_BONUS)
            )

    def __call__(self, evidence: Evidence, caution: float = 1.0) -> Smoother:
        """The best smoother for a response. ``caution`` multiplies the straight line's bonus."""
        if families := self.families:
            scores = {family: evidence.score(family, self.tied) for family in families}
            best = min(families, key=lambda f: round(float(scores[f].min()) - caution * f.bonus, 6))
            self.is_straight = bool(best.bonus)
            return best.choose(scores[best], self.tied)
        # In several dimensions, move one bandwidth at a time from the last choice.
        steps = (2.0, STEP) if self.latest is self.first_guess else (STEP,)
        for step, j in product(steps, range(len(self.latest.window.columns))):
            self.latest = self._descend(j, step, evidence)
        return self.latest

    def _descend(self, j: int, step: float, evidence: Evidence) -> Smoother:
        """Score the neighbours of bandwidth j, and go on while the best is the outermost."""
        base, limits = self.latest, ladder(self.latest, j)
        step = step**2 if base.window.columns[j].levels else step
        scores: dict[int, float] = {}
        best = 0

        def h(rung: Any) -> Any:
            return np.clip(base.window.h[j] * step**rung, limits.min(), limits.max())

        while rungs := [
            r for r in (best + 1, best, best - 1) if r not in scores and h(r) not in map(h, scores)
        ]:
            found = evidence.score(Trials(base, j, h(np.array(rungs))))
            scores |= dict(zip(rungs, found, strict=True))
            best = min(scores, key=lambda rung: round(scores[rung], 6))
        return with_bandwidth(
            base, j, blend(h(np.array(list(scores))), np.array(list(scores.values())))
        )
