"""From solved backfitting equations to components, and their sampling weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nplearn.additive.equations import Equations, Operator, Sweeps
from nplearn.additive.model import Model
from nplearn.additive.tables import Tables
from nplearn.additive.unbinning import Unbinned, unbin
from nplearn.core.arrays import Array, Function
from nplearn.core.domain import Domain
from nplearn.core.noise import Noise
from nplearn.core.serial import serial_errors
from nplearn.smoothing.binning import EXACT_ROWS, bin_sample
from nplearn.smoothing.residuals import estimate_noise
from nplearn.smoothing.smoother import Smoother

MakeOperator = Callable[[Smoother, Array], Operator]  # from a smoother and its support
EXACT_MEAN_ROWS = 100_000  # past this, the mean over the cells is as good and far quicker


class Linearisation(Protocol):
    """A less biased twin of a fit, as weights on some vector of ``data``."""

    @property
    def data(self) -> Array: ...

    def contrast(self, a: int, points: Array, anchor: Array, masses: Array) -> Array: ...

    def coefficient_rows(self) -> Array: ...

    @property
    def noise(self) -> Noise: ...

    def root(self, rows: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Solution:
    """What an estimator hands to ``AdditiveFit``."""

    model: Model
    smoothers: list[Smoother]
    domains: list[Domain]
    functions: list[Function]  # the components, each up to a constant
    means: list[float]  # of those functions over the sample
    coefficients: Array
    twin: Linearisation
    history: pd.DataFrame | None = None
    converged: bool = True
    unsupported: list[Function] | None = None
    level: float | None = None  # if set, adding it to a function gives a partial mean
    level_row: Callable[[int], Array] | None = None  # the twin's weights for that level

    def terms(self, X: Array) -> Array:
        """The centred smooth components at the rows of X."""
        parts = zip(self.model.terms, self.functions, self.means, strict=True)
        return np.reshape([f(X[:, list(term)]) - mean for term, f, mean in parts], (-1, len(X))).T

    @cached_property
    def residuals(self) -> Array:
        sample = self.model.sample
        rest = sample.y - self.model.linear_terms(sample.X)[1] @ self.coefficients
        return rest - sample.mean(rest) - self.terms(sample.X).sum(axis=1)

    @cached_property
    def own_weights(self) -> list[Array]:
        return [smoother.own_weight() for smoother in self.smoothers]

    @cached_property
    def edf(self) -> list[float]:
        """The trace of each smoother, less one."""
        pairs = zip(self.smoothers, self.own_weights, strict=True)
        return [float(own @ smoother.cells.mass - 1) for smoother, own in pairs]

    def _with_own_term(self, j: int | None) -> Array:
        """The residuals, with any term that column j has to itself put back."""
        if j is None or (j,) not in self.model.terms:
            return self.residuals
        own = self.functions[self.model.terms.index((j,))]
        return self.residuals + own(self.model.sample.X[:, [j]])

    @cached_property
    def noise(self) -> Noise:
        """The errors, as the bands take them to be. Leverage is the sum of the terms' own."""
        sample = self.model.sample
        leverage = (1 - len(self.smoothers)) / len(sample) + (self.model.orthonormal[0] ** 2).sum(
            axis=1
        )
        for smoother, own in zip(self.smoothers, self.own_weights, strict=True):
            leverage += own[smoother.cells.index]
        return estimate_noise(
            sample,
            self.residuals,
            sample.weights * leverage,
            [(part.X, edf) for part, edf in zip(self.model.parts, self.edf, strict=True)],
            self.model.orthonormal[0],
            serial_errors(sample, self._with_own_term),
        )


@dataclass(frozen=True, eq=False)
class System:
    """Backfitting equations together with the recipe for their operators."""

    tables: Tables
    smoothers: list[Smoother]
    supports: list[Array]
    make_operator: MakeOperator

    @cached_property
    def equations(self) -> Equations:
        pairs = zip(self.smoothers, self.supports, strict=True)
        return Equations(self.tables, [self.make_operator(*pair) for pair in pairs])

    @property
    def model(self) -> Model:
        return self.tables.model

    @property
    def is_binned(self) -> bool:
        automatic = any(s.window.bandwidth.automatic for s in self.smoothers)
        return automatic or len(self.model.sample) > EXACT_ROWS

    @cached_property
    def _data(self) -> Unbinned:
        y, sums = self.tables.centred
        if not (self.is_binned and self.smoothers):
            return Unbinned(y, sums, np.zeros(len(self.smoothers)))
        return unbin(self.equations, self.equations.solve(sums, any_way=True))

    @property
    def response(self) -> Array:
        """y, centred and freed of binning noise."""
        return self._data.response

    @property
    def sums(self) -> Array:
        return self._data.sums

    def solution(self, solved: Sweeps | None = None) -> Solution:
        """Each component is the local fit to its partial residuals."""
        solved = solved or self.equations.solve(self.sums)
        smoothers = [operator.smoother for operator in self.equations.operators]
        domains = [s.domain(*limits.T) for s, limits in zip(smoothers, self.supports, strict=True)]
        functions, means = [], []
        for a, (smoother, part) in enumerate(zip(smoothers, self.model.parts, strict=True)):
            functions.append(
                smoother.function(solved.partial_sums[self.tables.blocks[a]], domains[a])
            )
            if len(part) <= EXACT_MEAN_ROWS // len(part.columns) ** 4:
                means.append(float(part.mean(functions[a](part.X))))
            else:
                at_nodes = smoother.cells.mass @ functions[a](smoother.cells.nodes) / len(part)
                means.append(float(at_nodes + self._data.excess[a]))
        history = None
        if len(solved.changes):
            sweeps = pd.RangeIndex(1, len(solved.changes) + 1, name="sweep")
            history = pd.DataFrame(solved.changes, sweeps, [*self.model.labels, "linear terms"])
            history = history if self.model.linear else history.iloc[:, :-1]
        beta = self.model.orthonormal[1] @ solved.values[self.tables.blocks[-1]]
        twin = Twin(self)
        solution = Solution(
            self.model, smoothers, domains, functions, means, beta, twin, history, solved.converged
        )
        twin.fit = solution
        return solution

    def less_biased(self) -> "System":
        """The same system with each smoother's twin, always on binned data."""
        smoothers = [smoother.less_biased() for smoother in self.smoothers]
        if self.is_binned:
            return replace(self, smoothers=smoothers)
        for a, (smoother, part) in enumerate(zip(smoothers, self.model.parts, strict=True)):
            widths = smoother.window.reach / (8 if len(part.columns) == 1 else 2)
            smoothers[a] = replace(
                smoother, cells=bin_sample(part, smoother.window.bandwidth.scales, widths)
            )
        return replace(
            self, tables=Tables(self.model, [s.cells for s in smoothers]), smoothers=smoothers
        )

    def contrast(self, a: int, points: Array, anchor: Array, masses: Array) -> Array:
        """Component a at the points, less its mean under a measure, as weights on the sums."""
        smoother = self.equations.operators[a].smoother
        return self.equations.pull_back(a, smoother.rows(points) - masses @ smoother.rows(anchor))

    def coefficient_rows(self) -> Array:
        return self.equations.pull_back(len(self.smoothers), self.model.orthonormal[1])

    def after_fitting(self, V: Array) -> Array:
        """V H, where H takes y to its fitted values less their mean, as weights on the sums."""
        V = V - V.sum(axis=1, keepdims=True) * self.model.sample.weights / V.shape[1]
        result = self.equations.pull_back(len(self.smoothers), V @ self.tables.Q)
        for a, operator in enumerate(self.equations.operators):
            cells = operator.smoother.cells
            result += self.equations.pull_back(
                a, cells.sums(V.T).T @ operator.smoother.rows(cells.nodes)
            )
        return result


class Twin:
    """The linearisation of a backfitting solution, built on first use."""

    fit: Solution

    def __init__(self, system: System) -> None:
        self._original = system

    @cached_property
    def system(self) -> System:
        return self._original.less_biased()

    @cached_property
    def _sandwich(self) -> Any:
        return self.system.tables.sandwich(self.fit.noise)

    @property
    def data(self) -> Array:
        return self.system.sums

    def contrast(self, a: int, points: Array, anchor: Array, masses: Array) -> Array:
        return self.system.contrast(a, points, anchor, masses)

    def coefficient_rows(self) -> Array:
        return self.system.coefficient_rows()

    @property
    def noise(self) -> Noise:
        return self.fit.noise

    def root(self, rows: Array) -> Array:
        return self._sandwich(rows)
