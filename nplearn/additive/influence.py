"""How an error in the response passes through backfitting, for models that have a second stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nplearn.additive.solution import Solution
from nplearn.core.arrays import Array
from nplearn.core.influence import Influence

MANY_POINTS = 2_000  # more than a band is ever computed at, so these are the rows of a sample


@dataclass(frozen=True, eq=False)
class AdditiveInfluence:
    """The influence of each part of a backfitting solution, given that of its response."""

    solution: Solution
    response: Influence

    @cached_property
    def _partial_sums(self) -> list[Influence]:
        """For each block, the sums of its partial residuals."""
        equations, sample = self.solution.equations, self.solution.terms.sample
        assert equations
        sums = equations.crossed.D.T @ (sample.weights * sample.within(self.response))
        partial = sums.through(equations.pull_back, sums.size)
        return [partial[block] for block in equations.crossed.blocks]

    def position(self, name: str) -> int:
        """Which component is a function of this column."""
        return [name in term.sample.names for term in self.solution.terms.smooth].index(True)

    def mean(self) -> Influence:
        return self.solution.terms.sample.mean(self.response)

    def coefficients(self) -> Influence:
        return self.solution.terms.orthonormal[1] @ self._partial_sums[-1]

    def slope(self, a: int, points: Array, j: int = 0) -> Influence:
        """The influence of component a's slope in column j; beyond the data, at their edge."""
        component = self.solution.components[a]
        return component.smoother.influence(self._partial_sums[a], component.domain.clip(points), j)

    def component(self, a: int, points: Array | None = None) -> Influence:
        """The influence of the centred component a, at some points or at the sample's rows."""
        component, sums = self.solution.components[a], self._partial_sums[a]
        smoother, bins = component.smoother, component.smoother.bins
        at_the_nodes = smoother.influence(sums, bins.nodes)
        mean = bins.mass / bins.mass.sum() @ at_the_nodes
        if points is None:
            return at_the_nodes[bins.index] - mean
        inside = component.domain.clip(points)
        values = smoother.influence(sums, inside) - mean
        for j in np.flatnonzero((points != inside).any(axis=0)):
            values += (points - inside)[:, j] * self.slope(a, inside, int(j))
        return values

    def component_near(self, a: int, points: Array) -> Influence:
        """The same at any number of points; very many are each moved to their nearest bin."""
        smoother = self.solution.components[a].smoother
        if len(points) <= MANY_POINTS:
            return self.component(a, points)
        return self.component(a, smoother.bins.nodes)[smoother.nearest(points)]

    def effect(self, names: Sequence[str], X: Array) -> Influence:
        """The influence of what the named columns add, as in ``Solution.effect``."""
        terms = self.solution.terms
        total = terms.centred_design(names, X) @ self.coefficients()
        for a, term in enumerate(terms.smooth):
            if set(own := term.sample.names) <= set(names):
                total += self.component_near(a, X[:, [names.index(name) for name in own]])
        return total

    def fitted(self) -> Influence:
        linear = self.solution.terms.orthonormal[0] @ self._partial_sums[-1]
        smooth = map(self.component, range(len(self.solution.components)))
        terms = sum(smooth, linear)
        if effects := self.solution.terms.sample.effects:
            return self.response - effects.within(self.response - terms)
        return self.mean() + terms
