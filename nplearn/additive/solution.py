"""The numbers behind an additive fit: its components, its coefficients and its residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from nplearn.additive.equations import Equations, Sweeps
from nplearn.additive.terms import SmoothTerm, Terms
from nplearn.additive.unbinning import Unbinned, data_for
from nplearn.core.arrays import Array, Function
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.noise import Noise
from nplearn.core.serial import serial_errors
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.residuals import estimate_noise
from nplearn.smoothing.smoother import Smoother

DOUBTFUL = 0.25  # a partial mean with more of its measure than this off the data
MOST_ROWS_TO_AVERAGE = 100_000  # past this, the mean over the bins is as good and far quicker


@dataclass(frozen=True, eq=False)
class Component:
    """The estimate of one smooth term."""

    term: SmoothTerm
    smoother: Smoother
    domain: Domain
    function: Function  # the component, up to a constant
    mean: float  # of that function over the sample
    unsupported: Function | None = None  # for a partial mean, its share that is off the data
    separated: Array | None = None  # with a link, the bins in which it heads for infinity
    known: Array | None = None  # the function at the rows, if its mean was found from those

    @cached_property
    def own_weight(self) -> Array:
        """The leverage of a unit of weight in each bin."""
        return self.smoother.own_weight()

    @property
    def edf(self) -> float:
        """The trace of the smoother, less one for the constant."""
        return float(self.own_weight @ self.smoother.bins.mass - 1)

    @cached_property
    def measure(self) -> tuple[Array, Array]:
        """Points and masses that stand for the sample."""
        return self.smoother.bins.measure(self.term.sample)

    def is_straight(self, j: int = 0) -> bool:
        """Whether it is in effect a straight line in its column j."""
        smoother = self.smoother
        return smoother.degree == 1 and smoother.window.gaussian_h[j] > 10 * smoother.span[j]

    def at_the_rows(self) -> Array:
        return (self.function(self.term.sample.X) if self.known is None else self.known) - self.mean

    def slopes_at_the_rows(self, j: int = 0) -> Array:
        """The derivative in its column j, taken at the node of each row's bin."""
        bins = self.smoother.bins
        return self.centred.slopes(bins.nodes)[bins.index, j]

    def less(self, constant: float) -> Curve:
        """The function less a constant, as a curve with no band."""
        part = self.term.sample
        return Curve(
            function=partial(self._less, constant),
            columns=part.columns,
            domain=self.domain,
            label=f"effect on {part.response}",
            observed=part.X,
            doubtful=self._is_doubtful if self.unsupported or self.separated is not None else None,
        )

    @property
    def centred(self) -> Curve:
        return self.less(self.mean)

    def _less(self, constant: float, points: Array) -> Array:
        return self.function(points) - constant

    def _is_doubtful(self, points: Array) -> Array:
        if self.separated is not None:
            return self.separated[self.smoother.nearest(points)]
        assert self.unsupported
        return self.unsupported(points) > DOUBTFUL


@dataclass(frozen=True, eq=False)
class Solution:
    """What an estimator hands to ``AdditiveFit``."""

    terms: Terms
    components: list[Component]
    coefficients: Array
    equations: Equations | None = None  # those that it solves, if it comes from backfitting
    history: pd.DataFrame | None = None
    converged: bool = True
    removed_mean: float | None = None  # if set, adding it to a function gives a partial mean
    values: Sequence[Array] = ()  # each smooth term's s, in its bins

    @property
    def smoothers(self) -> list[Smoother]:
        return [component.smoother for component in self.components]

    @property
    def bandwidth(self) -> Bandwidth:
        joined = join([smoother.bandwidth for smoother in self.smoothers])
        return joined.select([self.terms.sample.names[j] for j in self.terms.smooth_columns])

    @property
    def edf(self) -> float:
        """The degrees of freedom of the whole fit."""
        smooth = sum(component.edf for component in self.components)
        return 1 + smooth + len(self.coefficients) + self.terms.sample.absorbed

    @cached_property
    def unsupported(self) -> pd.Series | None:
        """For partial means, the share of each that is off the data, on average over its range."""
        shares = [
            own.unsupported(np.quantile(own.term.sample.X, np.arange(0.02, 1, 0.04), axis=0)).mean()
            for own in self.components
            if own.unsupported
        ]
        return pd.Series(shares, self.terms.labels, name="unsupported") if shares else None

    def effect(self, names: Sequence[str], X: Array) -> Array:
        """What the named columns add to the mean of y, at rows X that hold only those columns."""
        total = self.terms.centred_design(names, X) @ self.coefficients
        for component in self.components:
            if set(own := component.term.sample.names) <= set(names):
                total += component.centred.evaluate(X[:, [names.index(name) for name in own]])
        return total

    def index(self, X: Array) -> Array:
        """The fit at rows X, with average fixed effects."""
        sample = self.terms.sample
        return sample.mean(sample.y) + self.effect(sample.names, X)

    @cached_property
    def _unexplained(self) -> Array:
        """y less the constant and the terms: the residuals plus any fixed effects."""
        sample = self.terms.sample
        rest = sample.y - self.terms.own_design[1] @ self.coefficients
        rest -= sample.mean(rest)
        for component in self.components:
            rest -= component.at_the_rows()
        return rest

    @cached_property
    def fixed_effects(self) -> Array:
        """The sum of each row's fixed effects, centred.

        Like the coefficients of dummies, they are fitted beside the equations' own values s. Those
        are the components smoothed once more.
        """
        sample, rest = self.terms.sample, self._unexplained
        if not sample.effects:
            return np.zeros(len(sample))
        for own, s in zip(self.components, self.values, strict=True):
            bins = own.smoother.bins
            rest = rest + (own.function(bins.nodes) - s)[bins.index]
        return rest - sample.within(rest) - sample.mean(rest)

    @cached_property
    def residuals(self) -> Array:
        if self.terms.sample.effects:
            return self._unexplained - self.fixed_effects
        return self._unexplained

    @property
    def fitted(self) -> Array:
        return self.terms.sample.y - self.residuals

    def _with_own_term(self, j: int | None) -> Array:
        """The residuals, with any term that column j has to itself put back."""
        own = (c.at_the_rows() for c in self.components if c.term.positions == (j,))
        return sum(own, self.residuals)

    @cached_property
    def noise(self) -> Noise:
        """The errors, as the bands take them to be. Leverage is the sum of the terms' own."""
        sample, Q = self.terms.sample, self.terms.orthonormal[0]
        # Every smoother fits a constant, which must be counted only once.
        leverage = (1 - len(self.components)) / len(sample) + (Q**2).sum(axis=1)
        for component in self.components:
            leverage += component.own_weight[component.smoother.bins.index]
        return estimate_noise(
            sample,
            self.residuals,
            sample.weights * leverage,
            [(component.term.sample.X, component.edf) for component in self.components],
            Q,
            serial_errors(sample, self._with_own_term),
        )


def solve(equations: Equations) -> Solution:
    """Solve backfitting's equations in the quickest way."""
    data = data_for(equations)
    return solution_of(equations, data, equations.solve(data.sums))


def solution_of(equations: Equations, data: Unbinned, solved: Sweeps) -> Solution:
    """Each component is the local fit to its partial residuals, less its mean."""
    terms, blocks = equations.crossed.terms, equations.crossed.blocks
    components = []
    for a, term in enumerate(terms.smooth):
        smoother, part = equations.operators[a].smoother, term.sample
        domain = smoother.domain(*equations.supports[a].T)
        if term.is_by_level:
            domain = replace(domain, ranges=Domain.by_level(part.X).ranges)
        function = smoother.function(solved.partial_sums[blocks[a]], domain)
        if len(part) <= MOST_ROWS_TO_AVERAGE // len(part.columns) ** 4:
            mean = part.mean(known := function(part.X))
        else:
            known = None
            mean = smoother.bins.mass @ function(smoother.bins.nodes) / len(part) + data.excess[a]
        components.append(Component(term, smoother, domain, function, float(mean), known=known))
    history = None
    if len(solved.changes):
        sweeps = pd.RangeIndex(1, len(solved.changes) + 1, name="sweep")
        history = pd.DataFrame(solved.changes, sweeps, [*terms.labels, "linear terms"])
        history = history if terms.linear else history.iloc[:, :-1]
    coefficients = terms.orthonormal[1] @ solved.s[blocks[-1]]
    values = [solved.s[block] for block in blocks[:-1]]
    return Solution(
        terms, components, coefficients, equations, history, solved.converged, values=values
    )
