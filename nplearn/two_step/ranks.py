"""The conditional rank F(X | Z, W) by a kernel estimate, and the scale on which it is smoothed."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from nplearn.core.arrays import Array, mid_ranks
from nplearn.core.influence import Influence
from nplearn.core.sample import Sample
from nplearn.smoothing.distribution import ConditionalDistribution, fit_distribution
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.first_stage import FirstStage
from nplearn.two_step.stages import Stages, unchanged
from nplearn.two_step.units import RowErrors

KNOTS = 11  # of the quantile function; few, so that it is smooth
RANK_KNOTS = special.ndtr(np.linspace(-2, 2, 7))  # the ranks' errors are interpolated between these


@dataclass(frozen=True, eq=False)
class RankScale:
    """A smooth quantile function of some residuals, interpolated in normal scores.

    Ranks squeeze the tails, where a control function is then too steep to fit. What it misses
    goes to the structural function, the more so the weaker the instruments. So a rank is
    taken back to about the residual that has it, which leaves the model the same.
    """

    edge: float
    quantiles: Any

    @classmethod
    def of(cls, residuals: Array) -> "RankScale":
        edge = 0.5 / len(residuals)
        scores = np.linspace(1, -1, KNOTS) * special.ndtri(edge)
        return cls(edge, PchipInterpolator(scores, np.quantile(residuals, special.ndtr(scores))))

    @classmethod
    def normal(cls, n: int) -> "RankScale":
        """The scale of normal scores, for ranks that come with no residuals."""
        return cls(0.1 / n, np.asarray)

    def __call__(self, ranks: Array) -> Array:
        return self.quantiles(special.ndtri(np.clip(ranks, self.edge, 1 - self.edge)))

    def slope(self, ranks: Array) -> Array:
        """Its derivative, from a step that is wide enough to pass over tied residuals."""
        scores = special.ndtri(np.clip(ranks, self.edge, 1 - self.edge))
        up, down = (special.ndtr(scores + step) for step in (0.2, -0.2))
        up, down = np.minimum(up, 1 - self.edge), np.maximum(down, self.edge)
        return (self(up) - self(down)) / (up - down)


def normal_scores(sample: Sample) -> Array:
    """The regressor x, column 0, moved to the scale on which it is normally distributed."""
    return special.ndtri(mid_ranks(sample.X[:, 0]))


def from_normal_scores(sample: Sample, scores: Array) -> Array:
    """The values of x that have these normal scores."""
    return np.interp(scores, np.sort(normal_scores(sample)), np.sort(sample.X[:, 0]))


def between_knots(x: Array, knots: Array) -> list[Array]:
    """For each knot, its share in the linear interpolation at each x."""
    return [np.interp(x, knots, one) for one in np.eye(len(knots))]


@dataclass(frozen=True, eq=False)
class ResidualRank:
    """A kernel estimate. X and its residual share a rank, and the residual's law varies less."""

    first: FirstStage
    distribution: ConditionalDistribution
    scale: RankScale

    @classmethod
    def of(cls, sample: Sample, first: FirstStage, stages: Stages) -> "ResidualRank":
        given = sample.select(sample.roles["instruments"] + sample.roles["covariates"])
        if len(given.columns) > 2:
            given = sample.select([]).adding(sample.X[:, 0] - first.generated, "fitted")
        fit = partial(fit_distribution, given.explaining(first.generated, "residual"), 1)
        distribution = stages.run("rank", fit, dict, unchanged)
        return cls(first, distribution, RankScale.of(first.generated))

    def influence(self, per_row: RowErrors) -> Influence:
        """The error of each row's rank, on the scale of the residual."""
        sample, smoother = self.distribution.sample, self.distribution.smoother
        local = LocalFit(sample, smoother)

        def smooth(errors: Influence) -> Influence:
            return local.influence(local.influence_of_sums(errors))

        # A row's rank is changed by its own residual's error, less that of its neighbours.
        fitted = self.first.influence(per_row)
        total, ranks = smooth(fitted) - fitted, self.distribution.ranks
        # The share of the neighbours that lie below it is an estimate too.
        for knot, share in zip(RANK_KNOTS, between_knots(ranks, RANK_KNOTS), strict=True):
            errors = ((ranks <= knot) - knot) * self.scale.slope(knot)
            total += share * smooth(errors * per_row)
        return total
