"""Uncertainty that includes the first stage, from refitting every stage on resamples."""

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
from nplearn.core.resampling import Resampler, resample
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread, degrees_of_freedom
from nplearn.generated.stages import Stages

CURVE_EDF = 8  # typical of the fits behind a curve, whose variance rests on nearby rows only

Solve = Callable[[Sample, Stages], Any]
Target = Callable[..., Any]  # of a solved model and, for a curve, points


@dataclass(frozen=True, eq=False)
class _Replicate:
    """Refit on some rows, and evaluate each target on its grid."""

    solve: Solve
    sample: Sample
    stages: Stages
    targets: list[tuple[Target, list[Array]]]

    def __call__(self, rows: Array) -> list[Array]:
        solved = self.solve(self.sample.take(rows), self.stages)
        values = [
            target(solved, all_combinations(axes)) if axes else np.atleast_1d(target(solved))
            for target, axes in self.targets
        ]
        if not all(np.isfinite(v).all() for v in values):
            raise ValueError("an estimate was not finite")
        return values


class Refits:
    """A solved model, and the source of its curves and estimates.

    The bootstrap runs when a band or a standard error is first needed, and serves all
    that has been asked for by then. It draws rows, whole clusters, or blocks of a time
    series, and refits the model's less biased twin at fixed bandwidths.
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

    @property
    def description(self) -> str:
        unit = (
            f"blocks of {self.block} periods"
            if self.block
            else "rows"
            if self.sample.groups is None
            else "clusters"
        )
        return (
            f"Intervals are 95%, from refitting every stage on {self.draws} resamples of {unit}, "
            "and allow for smoothing bias."
        )

    def df(self, edf: float | None = None) -> float:
        """Degrees of freedom of a variance that is estimated from the data, and then by draws."""
        # Overlapping blocks tell as much about a variance as half again as many separate ones.
        blocks = self.block / (1.5 * len(self.sample)) if self.block else 0
        return 1 / (1 / degrees_of_freedom(self.sample, edf) + blocks + 1 / (self.draws - 1))

    @property
    def _share_drawn(self) -> float:
        """Drawing from G clusters or blocks gives only (G - 1) / G of the variance."""
        if (groups := self.sample.groups) is not None:
            return float(groups.max() / (groups.max() + 1))
        return 1 - (self.block or 0) / len(self.sample)

    def _root(self, number: int) -> Array:
        if number >= len(self._roots):
            pending = self._targets[len(self._roots) :]
            replicate = _Replicate(self.solve, self.sample, self.stages.twin(is_draw=True), pending)
            resampler = Resampler(len(self.sample), self.sample.groups, self.block)
            done = resample(replicate, resampler, self.draws, self.seed, self.n_jobs).values
            divisor = (len(done) - 1) * self._share_drawn
            for values in map(np.array, zip(*done, strict=True)):
                self._roots.append((values - values.mean(axis=0)).T / np.sqrt(divisor))
        return self._roots[number]

    def _spread(self, number: int, points: Array | None = None) -> Spread:
        from scipy.interpolate import RegularGridInterpolator

        (target, axes), root = self._targets[number], self._root(number)
        if points is None:
            return Spread(np.atleast_1d(target(self.twin)), root, self.df())
        table = root.reshape(*map(len, axes), -1)
        between = RegularGridInterpolator(axes, table, bounds_error=False, fill_value=None)
        return Spread(target(self.twin, points), between(points), self.df(CURVE_EDF))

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
