"""An additive latent regression μ, from a response that is censored.

Censoring bends the mean of y, so a sum of curves fitted to y itself would be biased. We follow
Buckley and James instead. Given μ, the Kaplan-Meier estimator finds the errors' distribution
without assuming a shape for it. Each censored y is then replaced by its expectation under that
distribution, and μ is fitted again. Unlike the integral of 1/q, this does not magnify the
noise where most rows are censored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from nplearn.additive.fit import AdditiveFit, fit_smoothly
from nplearn.additive.scoring import AS_BEFORE, Step, local_scoring
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array, Function
from nplearn.core.sample import Sample
from nplearn.smoothing.kernels import GAUSSIAN
from nplearn.two_step.limits import Limits
from nplearn.two_step.stages import Stages, bias_corrected

TWO_SIDED_ROUNDS = 8  # of Turnbull's method; censoring at one end needs a single round
LEAST_INFORMATION = 0.05  # so that a row which is sure to be censored takes a bounded step


def _kaplan_meier(seen: Array, below: Array, above: Array, masses: Array) -> Array:
    """The probability of each of some increasing values, given the weight of three kinds of row.

    An error is ``seen`` at its value, or known only to be ``below`` or ``above`` it. Rows of the
    last kind are first shared among the higher values as ``masses`` says (Turnbull's method).
    """
    seen = seen + masses * np.cumsum(above / np.maximum(masses[::-1].cumsum()[::-1], 1e-300))
    hazards = seen / np.maximum(np.cumsum(seen + below), 1e-300)
    hazards[0] = 1  # what is left over goes to the lowest value
    return hazards * np.r_[np.cumprod(1 - hazards[:0:-1])[::-1], 1]


@dataclass(frozen=True, eq=False)
class Link:
    """The errors' distribution about ``stretch`` times an index, and what follows from it."""

    limits: Limits
    stretch: float
    errors: Array  # increasing
    masses: Array
    weights: Array  # the sample's
    order: Array  # the rows whose residuals the errors are
    below: Array  # in that order, whether each is censored at the lower limit
    above: Array

    @classmethod
    def of(cls, sample: Sample, limits: Limits, index: Array, stretch: float) -> "Link":
        residuals = sample.y - stretch * index
        order = np.argsort(residuals)
        w = sample.weights[order] if sample.is_weighted else sample.weights
        below, above = (sample.y <= limits.low)[order], (sample.y >= limits.high)[order]
        seen = w * ~(below | above)
        masses = w / w.sum()
        for _ in range(TWO_SIDED_ROUNDS if below.any() and above.any() else 1):
            if below.any():
                masses = _kaplan_meier(seen, w * below, w * above, masses)
            if above.any():
                mirrored = (seen, w * above, w * below, masses)
                masses = _kaplan_meier(*(values[::-1] for values in mirrored))[::-1]
        return cls(limits, stretch, residuals[order], masses, sample.weights, order, below, above)

    def imputed(self, function: Function, shift: float = 0.0) -> Array:
        """For each row, a function of its error or, if it is censored, the expectation of that.

        The last axis of the function's values, and of the result, runs over the errors.
        ``shift`` is first added to each row's residual, while the distribution stays as it is.
        """
        known, p = function(self.errors), self.masses + 1e-15
        values = np.array(function(self.errors + shift) if shift else known)
        for censored, way in (self.below, 1), (self.above, -1):
            if (rows := np.flatnonzero(censored)).size:
                sums = np.cumsum((p * known)[..., ::way], axis=-1)[..., ::way]
                at = np.searchsorted(self.errors[:-1], self.errors[rows] + shift) if shift else rows
                values[..., rows] = sums[..., at] / np.cumsum(p[::way])[::way][at]
        unsorted = np.empty(values.shape)
        unsorted[..., self.order] = values
        return unsorted

    @cached_property
    def scores(self) -> Array:
        """Each row's error or, if it is censored, the expectation of it; centred."""
        scores = self.imputed(np.asarray)
        return scores - self.weights @ scores / len(scores)

    def _up_to(self, limit: float, index: Array, values: Array | float = 1.0) -> Array:
        """The expectation of ``values`` over the errors that would leave y under a limit."""
        return np.interp(limit - self.stretch * index, self.errors, np.cumsum(self.masses * values))

    def tails(self, index: Array) -> tuple[Array, Array]:
        """The chances of being censored at the lower and at the upper limit."""
        low, high = self.limits.low, self.limits.high
        none = np.zeros(np.shape(index))
        return (
            self._up_to(low, index) if np.isfinite(low) else none,
            1 - self._up_to(high, index) if np.isfinite(high) else none,
        )

    def share(self, index: Array) -> Array:
        """q, the chance of being uncensored."""
        below, above = self.tails(index)
        return 1 - below - above

    def mean(self, index: Array) -> Array:
        """r, the mean of the censored response."""
        latent, (below, above) = self.stretch * index, self.tails(index)
        total = latent + self.masses @ self.errors
        if np.isfinite(low := self.limits.low):
            total += (low - latent) * below - self._up_to(low, index, self.errors)
        if np.isfinite(high := self.limits.high):
            total += (high - latent) * above + self._up_to(high, index, self.errors)
            total -= self.masses @ self.errors
        return total

    def information(self, index: Array) -> Array:
        """How fast a row's expected score responds to μ: one if it cannot be censored.

        This is the formula for normal errors. It only sets the length of a Newton step, so
        other errors change how soon the steps settle, and not where.
        """
        total = self.share(index)
        for chance in self.tails(index):
            chance = chance.clip(1e-9, 1 - 1e-9)
            z = special.ndtri(chance)
            density = GAUSSIAN(z)
            total = total + density * (z + density / chance)
        return np.maximum(total, LEAST_INFORMATION)


def _stretched(sample: Sample, limits: Limits, index: Array) -> Link:
    """The link whose stretch leaves the scores uncorrelated with the index, by a secant step.

    The distribution adapts to a wrong scale, so Newton steps alone would mend one very slowly.
    """
    centred = index - sample.mean(index)
    less, more = (
        sample.mean(centred * Link.of(sample, limits, index, factor).scores)
        for factor in (0.9, 1.1)
    )
    factor = np.clip(0.9 + 0.2 * less / (less - more), 0.6, 1.6) if less > more else 1
    return Link.of(sample, limits, index, float(factor))


def latent_step(terms: Terms, link: Link, index: Array) -> Step:
    """One Newton step as a weighted regression."""
    sample, information = terms.sample, link.information(index)
    y = link.stretch * index + link.scores / information
    working = sample.working(y, f"latent {sample.response}", information)
    return Step(terms.on(working), sample.mean_square(link.scores) / sample.mean(information) ** 2)


def fit_latent_index(terms: Terms, limits: Limits, stages: Stages) -> tuple[AdditiveFit, Link]:
    """The additive fit that is μ up to a constant and the link's stretch, which is near one."""
    sample = terms.sample

    def step_from(index: Array) -> Step:
        return latent_step(terms, _stretched(sample, limits, index), index)

    def score(bandwidth: Any) -> AdditiveFit:
        # A fit to y itself is flattened by about the share of rows that are uncensored.
        start = fit_smoothly(terms, bandwidth).fitted / sample.mean(limits.inside(sample.y))
        # Four steps leave far less than the sampling error. More need not settle, as the
        # Kaplan-Meier estimate jumps whenever two residuals change places.
        solution = local_scoring(step_from, start, [bandwidth, AS_BEFORE] * 2)[0]
        return AdditiveFit("Smooth backfitting", solution)

    settings = {"bandwidth": stages.given.get("first", "auto")}
    fit = stages.run("first", score, lambda: settings, bias_corrected)
    return fit, _stretched(sample, limits, fit.fitted)
