"""The bands of a backfitting estimate, by the robust bias correction of lecture 10.

We solve the same equations with less biased smoothers. That estimate is a weighted sum of y, so
its influence is those weights times the errors, and the band is centred on it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nplearn.additive.equations import Equations
from nplearn.additive.solution import Solution
from nplearn.additive.unbinning import Unbinned, data_for
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence
from nplearn.core.noise import Noise
from nplearn.core.spread import Spread

Measure = tuple[Array, Array]  # points, and their masses

MANY_EFFECTS = 5_000
NEGLIGIBLE = 1e-4  # as a share of the weights of the most precise estimate


@dataclass(frozen=True, eq=False)
class Correction:
    """The bias-corrected form of a backfitting solution, built when a band first needs it."""

    backfitted: Solution

    @cached_property
    def equations(self) -> Equations:
        assert self.backfitted.equations
        return self.backfitted.equations.less_biased()

    @cached_property
    def data(self) -> Unbinned:
        return data_for(self.equations)

    @property
    def sums(self) -> Array:
        """Those on which all the weights act."""
        return self.data.sums

    @property
    def _the_mean(self) -> Array:
        """Weights that give the mean of y, as any one term's sums add up to its total."""
        in_first_term = np.arange(len(self.sums)) < self.equations.crossed.blocks[0].stop
        return in_first_term / len(self.noise.sample)

    @property
    def noise(self) -> Noise:
        return self.backfitted.noise

    def component(self, a: int, points: Array, measure: Measure) -> Array:
        """Weights that give component a at the points, less its mean under a measure."""
        smoother, (nodes, masses) = self.equations.operators[a].smoother, measure
        rows = smoother.rows(points) - masses @ smoother.rows(nodes)
        return self.equations.pull_back_from(a, rows)

    def coefficients(self) -> Array:
        """Weights that give the linear coefficients."""
        return self.equations.pull_back_from(-1, self.backfitted.terms.orthonormal[1])

    def after_fitting(self, V: Array) -> Array:
        """Weights that give V times the fitted values less their mean."""
        crossed = self.equations.crossed
        V_D = np.hstack([*(bins.sums(V.T).T for bins in crossed.bins), V @ crossed.Q])
        return self.after_fitting_sums(V_D, V.sum(axis=1))

    def after_fitting_sums(self, V_D: Array, total: Array) -> Array:
        """The same from the sums of each row of V, in the bins and over all."""
        smoothers = [operator.smoother for operator in self.equations.operators]
        blocks, share = self.equations.crossed.blocks, total[:, None] / len(self.noise.sample)
        smooth = [
            (V_D[:, block] - share * s.bins.mass) @ s.rows(s.bins.nodes)
            for s, block in zip(smoothers, blocks, strict=False)
        ]
        return self.equations.pull_back(np.hstack([*smooth, V_D[:, blocks[-1]]]))

    def others_in_the_partial_mean(self, a: int) -> Array:
        """Weights that give the other components' means under the measure of partial mean a.

        They are zero if that measure is the sample, over which the components are centred.
        """
        return np.zeros((1, self.equations.crossed.size))

    def on_the_rows(self, weights: Array) -> Array:
        """Weights on the sums in the bins, as weights on each row's weighted response."""
        return self.equations.crossed.on_the_rows(weights)

    @cached_property
    def _errors_of_the_sums(self) -> Influence:
        return self.equations.crossed.errors_of_the_sums(self.noise)

    def spread(self, weights: Array, edf: float | None = None) -> Spread:
        """The spread of the estimates with these weights on the sums."""
        errors, centre = self._errors_of_the_sums, weights @ self.sums
        effects = self.noise.sample.effects
        if not (effects and effects.count > MANY_EFFECTS and np.isfinite(weights).all()):
            return (weights @ errors).spread(centre, edf)
        # Each estimate now costs a solve for the effects and a pass over the rows. But the points
        # of a smooth curve are all combinations of a few estimates, so we take only those.
        U, sizes, basis = np.linalg.svd(weights, full_matrices=False)
        kept = sizes >= NEGLIGIBLE * np.linalg.norm(weights, axis=1).min()
        few = (basis[kept] @ errors).spread(basis[kept] @ self.sums, edf)
        return replace(few, centre=centre, root=(U * sizes)[:, kept] @ few.root)

    def plus_the_mean(self, weights: Array, edf: float | None = None) -> Spread:
        """The spread of the mean of y plus the estimates that have these weights."""
        crossed, sample = self.equations.crossed, self.noise.sample
        if crossed.bins and not sample.effects:
            spread = self.spread(weights + self._the_mean, edf)
        else:
            spread = self.spread_by_row(self.on_the_rows(weights) + 1 / len(sample), edf)
        return replace(spread, centre=spread.centre + sample.mean(sample.y))

    def spread_by_row(self, weights: Array, edf: float | None = None) -> Spread:
        """The spread of the estimates with these weights on the rows' centred responses."""
        centre = weights @ (self.noise.sample.weights * self.data.response)
        return self.noise.influence(np.nan_to_num(weights.T)).spread(centre, edf)
