"""Uncertainty that includes the first stage, from refitting every stage on changed samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, Seed, all_combinations
from nplearn.core.cautions import check_count
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.domain import Domain
from nplearn.core.estimate import Estimate
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.generated.draws import Blocks, Reweighting
from nplearn.generated.stages import Stages

CURVE_EDF = 8  # typical of the fits behind a curve, whose variance rests on nearby rows only

Solve = Callable[[Sample, Stages], Any]
Target = Callable[..., Any]  # of a solved model and, for a curve, points


@dataclass(frozen=True, eq=False)
class _Replicate:
    """Refit on a changed sample, and evaluate each target on its grid."""

    solve: Solve
    stages: Stages
    targets: list[tuple[Target, list[Array]]]

    def __call__(self, sample: Sample) -> Array:
        solved = self.solve(sample, self.stages)
        values = np.hstack(
            [
                target(solved, all_combinations(axes)) if axes else target(solved)
                for target, axes in self.targets
            ]
        )
        if not np.isfinite(values).all():
            raise ValueError("an estimate was not finite")
        return values


class Refits:
    """A solved model, and the source of its curves and estimates.

    The refits run when a band or a standard error is first needed, and serve all that has
    been asked for by then. They are of the model's less biased twin, at fixed bandwidths.
    A ``block`` length says that the rows are a time series, to be drawn in such blocks.
    """

    def __init__(
        self,
        solve: Solve,
        sample: Sample,
        stages: Stages,
        draws: int,
        rng: Seed,
        n_jobs: int | None,
        block: int | None = None,
    ) -> None:
        check_count("draws", draws, 20)
        self.solve, self.sample, self.stages = solve, sample, stages
        self.draws, self.n_jobs, self.block = draws, n_jobs, block
        self.seed = int(np.random.default_rng(rng).integers(2**63))
        self.solved = solve(sample, stages)
        self._targets: list[tuple[Target, list[Array]]] = []
        self._roots: list[Array] = []

    @cached_property
    def twin(self) -> Any:
        return self.solve(self.sample, self.stages.twin())

    @cached_property
    def scheme(self) -> Blocks | Reweighting:
        """How the sample is changed from one refit to the next."""
        if self.block:
            return Blocks(self.sample, self.draws, self.block)
        return Reweighting.suiting(self.sample, self.draws)

    @property
    def description(self) -> str:
        return (
            f"Intervals are 95%, from refitting every stage {self.scheme.description}, "
            "and allow for smoothing bias."
        )

    def _root(self, number: int) -> Array:
        if number >= len(self._roots):
            pending = self._targets[len(self._roots) :]
            replicate = _Replicate(self.solve, self.stages.twin(is_draw=True), pending)
            root = self.scheme.root(replicate, self.seed, self.n_jobs)
            sizes = [int(np.prod([len(axis) for axis in axes])) for _, axes in pending]
            self._roots += np.split(root, np.cumsum(sizes)[:-1])
        return self._roots[number]

    def _spread(self, number: int, points: Array | None = None) -> Spread:
        from scipy.interpolate import RegularGridInterpolator

        twin = self.twin  # before the draws, which start from it
        (target, axes), root, scheme = self._targets[number], self._root(number), self.scheme
        if points is None:
            return Spread(np.atleast_1d(target(twin)), root, scheme.df(), scheme.clusters)
        table = root.reshape(*map(len, axes), -1)
        between = RegularGridInterpolator(axes, table, bounds_error=False, fill_value=None)
        return Spread(target(twin, points), between(points), scheme.df(CURVE_EDF), scheme.clusters)

    def curve(
        self,
        target: Target,
        columns: tuple[Column, ...],
        domain: Domain,
        label: str,
        observed: Array | None = None,
    ) -> Curve:
        """The curve ``target(solved, points)``."""
        curve = Curve(partial(target, self.solved), columns, domain, label)
        if np.isnan(domain.low).any():
            return replace(curve, uncertainty=partial(self._spread, -1))
        size = {1: 24, 2: 8}.get(len(columns), 4)
        axes = []
        for j, (low, high) in enumerate(zip(domain.low, domain.high, strict=True)):
            # Half the grid is even, and half follows the data.
            axis = np.linspace(low, high, len(columns[j].levels) or size)
            if observed is not None and not columns[j].levels:
                axis = np.union1d(
                    axis,
                    np.clip(np.quantile(observed[:, j], (np.arange(size) + 0.5) / size), low, high),
                )
            axes.append(axis)
        self._targets.append((target, axes))
        spread = partial(self._spread, len(self._targets) - 1)
        return replace(curve, uncertainty=spread, observed=observed)

    def estimate(self, target: Target, label: str, reason: str | None = None) -> Estimate:
        """The number ``target(solved)``; NaN if there is a reason why it is not identified."""
        if reason:
            return Estimate(np.nan, label, partial(self._spread, -1), reason)
        self._targets.append((target, []))
        return Estimate(
            float(target(self.solved)), label, partial(self._spread, len(self._targets) - 1)
        )
