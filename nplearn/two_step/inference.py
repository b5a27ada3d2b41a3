"""The curves and estimates of a two-step model, with bands that include its first stage.

A band is centred on the bias-corrected estimate. Its variance comes from the model's first-order
expansion, as in lecture 16, or from refitting every stage if the user asks for ``draws``. A model
whose data are too weak for an expansion, as with weak instruments, always refits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from nplearn.core.arrays import Array, Seed, all_combinations
from nplearn.core.cautions import check_count
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate
from nplearn.core.resampling import report_failures
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.smoothing.local_fit import LocalFit
from nplearn.two_step.draws import Blocks, Reweighting
from nplearn.two_step.stages import MOST_QUADRATIC_COLUMNS, Stages, Tuner
from nplearn.two_step.strength import WEAK, Strength
from nplearn.two_step.units import RowErrors, Units

DEFAULT_DRAWS = 200  # these give a standard error to about 5%
CURVE_EDF = 8  # typical of the fits behind a curve, whose variance rests on nearby rows only
MOST_DIRECT_ENTRIES = 5_000_000  # points times rows; past it, a band is interpolated from a grid
MOST_ROWS_TO_REFIT = 1_000  # after a kernel first stage in too many dimensions to bin

Solve = Callable[[Sample, Stages], Any]  # gives a fitted model
Expand = Callable[[Any, RowErrors], Any]  # from a model and an error in each row to its expansion


@dataclass(frozen=True, eq=False)
class Target:
    """What is estimated, as the name of a method and its keywords.

    A fitted model's method gives the estimate. Its expansion has a method of the same name,
    which gives the influence. Those of a curve also take points.
    """

    method: str
    options: dict[str, Any] = field(default_factory=dict)

    def of(self, model: Any, *points: Array) -> Any:
        return getattr(model, self.method)(*points, **self.options)


@dataclass(frozen=True, eq=False)
class Inference:
    """A fitted model, with all that is needed to fit it again."""

    model: Any
    sample: Sample
    solve: Solve
    stages: Stages
    expand: Expand | None
    draws: int | None
    seed: int
    n_jobs: int | None
    block: int | None  # if set, the rows are a time series, which refits draw in such blocks

    @classmethod
    def of(
        cls,
        solve: Solve,
        expand: Expand | None,
        sample: Sample,
        tuner: Tuner,
        draws: int | None,
        rng: Seed,
        n_jobs: int | None,
        block: int | None = None,
    ) -> "Inference":
        """Fit the model. Nothing is done for its bands until one is needed."""
        draws = DEFAULT_DRAWS if draws is None and expand is None else draws
        if draws is not None:
            check_count("draws", draws, 20)
        seed = int(np.random.default_rng(rng).integers(2**63))
        model = solve(sample, tuner)
        return cls(model, sample, solve, tuner.finished(), expand, draws, seed, n_jobs, block)

    def __getstate__(self) -> dict[str, Any]:
        # An expansion holds local functions, which do not pickle. It is soon made again.
        return {name: value for name, value in vars(self).items() if name != "expansion"}

    @cached_property
    def units(self) -> Units:
        if not self.block:
            return Units.of(self.sample)
        return Units(self.sample, "period") if self.draws else Units.in_stretches(self.sample)

    @cached_property
    def corrected(self) -> Any:
        """The bias-corrected model."""
        return self.solve(self.units.sample, self.stages)

    @cached_property
    def expansion(self) -> Any:
        assert self.expand
        return self.expand(self.corrected, self.units.per_row())

    @cached_property
    def scheme(self) -> Blocks | Reweighting:
        """How the sample is changed from one refit to the next."""
        assert self.draws
        if self.block:
            return Blocks(self.sample, self.draws, self.block)
        return Reweighting(self.units, self.draws)

    @property
    def df(self) -> float:
        """The degrees of freedom of a variance that rests on all the rows."""
        return (self.scheme if self.draws else self.units).df()

    @property
    def description(self) -> str:
        source = (
            f"refitting every stage {self.scheme.description}"
            if self.draws
            else f"the influence of each {self.units.name} on every stage"
        )
        return f"Intervals are 95%, from {source}, and allow for smoothing bias."

    def curve(
        self,
        target: Target,
        columns: tuple[Column, ...],
        domain: Domain,
        label: str,
        observed: Array | None = None,
    ) -> Curve:
        """The target as a function of these columns."""
        identified = not np.isnan(domain.low).any()
        band = Band(self, target, _grid(columns, domain, observed) if identified else None)
        function = partial(target.of, self.model)
        return Curve(function, columns, domain, label, uncertainty=band, observed=observed)

    def estimate(self, target: Target, label: str, reason: str | None = None) -> Estimate:
        """The target as a number; NaN if there is a reason why it is not identified."""
        value = np.nan if reason else float(target.of(self.model))
        return Estimate(value, label, Band(self, target, None if reason else []), reason)


def unless_weak(expand: Expand, strength: Strength) -> Expand | None:
    """With weak instruments the second-order terms are as large as the first, so we must refit."""
    return expand if strength.F >= WEAK else None


def _grid(columns: tuple[Column, ...], domain: Domain, observed: Array | None) -> list[Array]:
    """Axes between whose points a band can be interpolated: half even, and half at quantiles."""
    size, axes = {1: 24, 2: 8}.get(len(columns), 4), []
    for j, (low, high) in enumerate(zip(domain.low, domain.high, strict=True)):
        axis = np.linspace(low, high, len(columns[j].levels) or size)
        if observed is not None and not columns[j].levels:
            quantiles = np.quantile(observed[:, j], (np.arange(size) + 0.5) / size)
            axis = np.union1d(axis, quantiles.clip(low, high))
        axes.append(axis)
    return axes


@dataclass(frozen=True, eq=False)
class Band:
    """The uncertainty of one target. Calling it gives the spread, for a curve at some points."""

    inference: Inference
    target: Target
    axes: list[Array] | None  # of its grid; empty for a number, and None if it is not identified
    shared: tuple["Refits", int] | None = None  # refits that serve several bands, and its place
    least: Estimate | None = None  # its standard error is no smaller than this one's

    @property
    def grid(self) -> list[Array]:
        """The arguments with which the target is evaluated on its grid."""
        return [all_combinations(self.axes)] if self.axes else []

    def _expanded(self, *points: Array) -> Spread:
        centre = np.atleast_1d(self.target.of(self.inference.corrected, *points))
        influence = self.target.of(self.inference.expansion, *points)
        return influence.spread(centre, CURVE_EDF if points else None)

    def _refitted(self) -> Spread:
        refits, place = self.shared or (Refits([self]), 0)
        scheme, root = self.inference.scheme, refits.roots[place]
        # A target that fails in a refit loses that refit, and the other targets keep it.
        if failed := int(np.isnan(root).any(axis=0).sum()):
            report_failures(failed, root.shape[1], "this estimate was not finite")
        root = np.nan_to_num(root)
        centre = np.atleast_1d(self.target.of(self.inference.corrected, *self.grid))
        return Spread(centre, root, scheme.df(CURVE_EDF if self.axes else None), scheme.clusters)

    @cached_property
    def _on_the_grid(self) -> Spread:
        spread = self._refitted() if self.inference.draws else self._expanded(*self.grid)
        if self.least is None:
            return spread
        # A level with one row, or in one cluster, is fitted exactly in both stages and whatever
        # its weight. The second stage's own sandwich allows for that, so it is a floor.
        missing = max(self.least.uncertainty().std_error[0] ** 2 - spread.std_error[0] ** 2, 0)
        return replace(spread, root=np.append(spread.root, [[missing**0.5]], axis=1))

    def __call__(self, points: Array | None = None) -> Spread:
        if points is None:
            return self._on_the_grid
        assert self.axes
        inference, sizes = self.inference, [len(axis) for axis in self.axes]
        most = max(MOST_DIRECT_ENTRIES / len(inference.sample), int(np.prod(sizes)))
        if not inference.draws and len(points) <= most:
            return self._expanded(points)
        known = self._on_the_grid
        table = np.column_stack([known.std_error, known.root]).reshape(*sizes, -1)
        between = RegularGridInterpolator(self.axes, table, bounds_error=False, fill_value=None)
        std_error, root = np.split(between(points), [1], axis=1)
        # A mean of two errors varies less than either, so each row gets its length back.
        root *= std_error / np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-300)
        return replace(known, centre=self.target.of(inference.corrected, points), root=root)


@dataclass(frozen=True, eq=False)
class Refits:
    """One run of refits, made when the first of its bands is needed."""

    bands: list[Band]

    @cached_property
    def roots(self) -> list[Array]:
        """For each band, a root of the covariance on its grid."""
        inference, first = self.bands[0].inference, self.bands[0].inference.model.first
        wide = isinstance(first, LocalFit) and len(first.sample.columns) > MOST_QUADRATIC_COLUMNS
        if wide and len(first.sample) > MOST_ROWS_TO_REFIT:
            raise ValueError(
                f"refits of a kernel first stage with over {MOST_QUADRATIC_COLUMNS} columns take "
                f"at most {MOST_ROWS_TO_REFIT:,} rows, and there are {len(first.sample):,}. "
                "Use an additive first stage"
            )
        wanted = [(band.target, band.grid) for band in self.bands]
        refit = partial(_refit, inference.solve, inference.stages, wanted)
        root = inference.scheme.root(refit, inference.seed, inference.n_jobs)
        sizes = [len(grid[0]) if grid else 1 for _, grid in wanted]
        return np.split(root, np.cumsum(sizes)[:-1])


def _refit(
    solve: Solve, stages: Stages, wanted: list[tuple[Target, list[Array]]], sample: Sample
) -> Array:
    model = solve(sample, stages)
    values = np.hstack([target.of(model, *grid) for target, grid in wanted])
    return np.where(np.isfinite(values), values, np.nan)


def sharing_refits(
    curves: dict[str, Curve], estimates: dict[str, Estimate]
) -> tuple[dict[str, Curve], dict[str, Estimate]]:
    """The same curves and estimates, with one run of refits to serve all their bands."""
    results: list[Any] = [*curves.values(), *estimates.values()]
    bands = [result.uncertainty for result in results]
    refits = Refits([band for band in bands if band.axes is not None and not band.shared])

    def shared(result: Any) -> Any:
        if (band := result.uncertainty) not in refits.bands:
            return result
        return replace(result, uncertainty=replace(band, shared=(refits, refits.bands.index(band))))

    return (
        {name: shared(curve) for name, curve in curves.items()},
        {name: shared(estimate) for name, estimate in estimates.items()},
    )
