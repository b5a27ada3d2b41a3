"""Estimators that compute each component in one pass, as a weighted average of y.

Marginal integration, the instrumental estimator and the oracle differ only in their
weights. Linear terms, and the bias correction of their bands, come from a smooth
backfitting pilot.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.additive.model import Model
from nplearn.additive.smooth_backfitting import smooth_system
from nplearn.additive.solution import Solution, System
from nplearn.core.arrays import Array, Function, by_blocks
from nplearn.core.cautions import check_option
from nplearn.core.noise import Noise
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.binning import EXACT_ROWS, Cells, coarse_cells, even_scales, fine_cells
from nplearn.smoothing.kernels import Kernel
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.table import tabulated
from nplearn.smoothing.window import Window

ENOUGH_CELLS = 12_000
MAX_CELLS = 30_000
EXACT_MEAN_ROWS = 500


@dataclass(frozen=True, eq=False)
class Average:
    """One component's weights: ``rows(points)`` acts on sums of ``factor * y`` in cells."""

    cells: Cells
    rows: Function
    factor: Array | float = 1.0
    measure: tuple[Array, Array] | None = None  # nodes and masses of Q, if not the sample's

    def __call__(self, sums: Array, points: Array) -> Array:
        return by_blocks(lambda x: self.rows(x) @ sums, points, len(self.cells) // 16)


class Pilot:
    """Smooth backfitting on the same data, run only if something needs it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def system(self) -> System:
        return smooth_system(self.model)

    @cached_property
    def solution(self) -> Solution:
        return self.system.solution()

    @cached_property
    def response(self) -> Array:
        """y less its linear terms, whose mean stays in."""
        if not self.model.linear:
            return self.model.sample.y
        Z = self.model.linear_terms(self.model.sample.X)[1]
        return self.model.sample.y - (Z - self.model.sample.mean(Z)) @ self.solution.coefficients

    def less_the_others(self, components: Array) -> list[Array]:
        """For each column of ``components``, (n, d), the response less all the others."""
        rest = self.response - components.sum(axis=1)
        return [rest + own for own in components.T]


def own_bandwidths(model: Model, bandwidth: Any, degree: int, kernel: Kernel) -> Bandwidth:
    """The user's bandwidths, or those that smooth backfitting chooses at this degree."""
    if not model.terms:
        raise ValueError("this estimator needs at least one continuous column to smooth")
    if not isinstance(bandwidth, str):
        return model.read_bandwidth(bandwidth)
    check_option("bandwidth", bandwidth, ("auto",))
    return kernel.stretch * join(
        [s.bandwidth for s in smooth_system(model, degree=degree).smoothers]
    )


def joint_cells(model: Model, window: Window, per_reach: float, lean: Array | float = 1.0) -> Cells:
    """Cells in all the columns of ``window`` at once, ``lean`` times as fine in each."""
    sample = model.sample.select(model.sample.positions(window.bandwidth.names))
    cells = fine_cells(sample, window, lean * per_reach if len(window.columns) > 1 else 0)
    # In two or three dimensions, wider cells bound the work at any n.
    while len(cells) > ENOUGH_CELLS and per_reach > 2 and 1 < len(window.columns) < 4:
        per_reach *= 0.7
        cells = fine_cells(sample, window, lean * per_reach)
    if len(cells) > MAX_CELLS:
        raise ValueError(
            f"this estimator's work grows as the square of the {len(cells):,} distinct cells that "
            f"these data need, and the limit is {MAX_CELLS:,}. Use smooth_backfitting"
        )
    return cells


def solve_by_averaging(
    pilot: Pilot,
    averages: list[Average],
    responses: list[Array],
    bandwidth: Bandwidth,
    degree: int,
    kernel: Kernel,
    unsupported: list[Function] | None = None,
    center: bool = True,
) -> Solution:
    """Apply each component's weights to its response."""
    model, sample = pilot.model, pilot.model.sample
    level = float(sample.mean(sample.y)) if center else 0.0
    smoothers, domains, functions, means = [], [], [], []
    for part, average, response in zip(model.parts, averages, responses, strict=True):
        window = Window(part.columns, bandwidth.select(part.names), kernel)
        cells = (
            coarse_cells(part, even_scales(part))
            if bandwidth.automatic
            else fine_cells(part, window, 10)
        )
        smoothers.append(Smoother(window, cells, degree))
        domains.append(smoothers[-1].domain(*part.limits.T))
        exact = partial(
            average, average.cells.sums(sample.weights * average.factor * (response - level))
        )
        table: Callable[[int], Function] = partial(
            tabulated, exact, window, part.X.min(), part.X.max()
        )
        if bandwidth.automatic or len(sample) > EXACT_ROWS:
            functions.append(quick := table(8 if kernel.power else 3))
        else:
            functions.append(exact)
            quick = exact if len(sample) <= EXACT_MEAN_ROWS else table(15)
        values = quick(part.X)
        known = np.isfinite(values)
        means.append(
            float(np.average(values[known], weights=part.weights[known])) if known.any() else 0.0
        )
    beta = pilot.solution.coefficients if model.linear else np.empty(0)
    twin = Corrected(pilot, averages)
    return Solution(
        model,
        smoothers,
        domains,
        functions,
        means,
        beta,
        twin,
        unsupported=unsupported,
        level=level,
        level_row=twin.level_row,
    )


@dataclass(frozen=True, eq=False)
class Corrected:
    """The estimate less its bias under the pilot: W (y - ŷ) + the pilot's component."""

    pilot: Pilot
    averages: list[Average]

    @cached_property
    def system(self) -> System:
        return self.pilot.system.less_biased()

    @property
    def data(self) -> Array:
        return self.system.response * self.pilot.model.sample.weights

    def contrast(self, a: int, points: Array, anchor: Array, masses: Array) -> Array:
        average, weights = self.averages[a], self.pilot.model.sample.weights
        W = (average.rows(points) - _mean_row(average.rows, anchor, masses))[
            :, average.cells.index
        ] * average.factor
        W -= (W @ weights)[:, None] / len(weights)  # y is centred first
        on_sums = self.system.contrast(a, points, anchor, masses) - self.system.after_fitting(
            W * weights
        )
        return W + on_sums @ self.system.tables.D.T

    def level_row(self, a: int) -> Array:
        """What partial mean a adds to its component: ȳ, and the others' means under Q."""
        system, row = self.system, np.zeros((1, self.system.tables.size))
        if measure := self.averages[a].measure:
            others = [b for b in range(len(self.averages)) if b != a]
            for b, nodes in zip(others, measure[0].T, strict=True):
                cells = system.tables.cells[b]
                point = cells.nodes[:1]  # it cancels, leaving the two means
                row += system.contrast(b, point, cells.nodes, cells.mass / len(cells.index))
                row -= system.contrast(b, point, nodes[:, None], measure[1])
        return 1 / len(self.data) + row @ system.tables.D.T

    def coefficient_rows(self) -> Array:
        return self.system.coefficient_rows() @ self.system.tables.D.T

    @property
    def noise(self) -> Noise:
        return self.pilot.solution.noise

    def root(self, rows: Array) -> Array:
        root = self.noise.sandwich(np.nan_to_num(rows.T))(np.eye(len(rows)))
        return np.where(np.isnan(rows[:, :1]), np.nan, root)


def _mean_row(rows: Function, anchor: Array, masses: Array) -> Array:
    """The weights averaged over a measure, pooled into at most 100 points."""
    if len(anchor) > 100 and (masses > 0).all():
        order = np.argsort(anchor[:, 0])
        pool = np.arange(len(anchor)) * 100 // len(anchor)
        pooled = np.bincount(pool, masses[order])
        anchor, masses = (
            (np.bincount(pool, (masses * anchor[:, 0])[order]) / pooled)[:, None],
            pooled,
        )
    return masses @ np.nan_to_num(rows(anchor))
