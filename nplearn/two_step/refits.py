"""Uncertainty that includes the first stage, from refitting every stage on changed samples."""

import pickle
from collections.abc import Callable
from copy import copy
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
from nplearn.core.resampling import report_failures
from nplearn.core.sample import Sample
from nplearn.core.spread import Spread
from nplearn.two_step.draws import Blocks, Reweighting
from nplearn.two_step.stages import Stages

CURVE_EDF = 8  # typical of the fits behind a curve, whose variance rests on nearby rows only
NEVER_USED = b""  # the key of a target that is not identified, and so has no refits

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
        return np.where(np.isfinite(values), values, np.nan)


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
        self._targets: dict[bytes, tuple[Target, list[Array]]] = {}
        self._roots: dict[bytes, Array] = {}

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

    def _register(self, target: Target, axes: list[Array]) -> bytes:
        """The key of a target. Asking for the same thing again finds the same refits."""
        key = pickle.dumps((target, axes))
        self._targets.setdefault(key, (target, axes))
        return key

    def _root(self, key: bytes) -> Array:
        if key not in self._roots:
            pending = {k: v for k, v in self._targets.copy().items() if k not in self._roots}
            replicate = _Replicate(self.solve, self.stages.twin(is_draw=True), [*pending.values()])
            root = self.scheme.root(replicate, self.seed, self.n_jobs)
            sizes = [int(np.prod([len(axis) for axis in axes])) for _, axes in pending.values()]
            self._roots.update(zip(pending, np.split(root, np.cumsum(sizes)[:-1]), strict=True))
        # A target that fails in a refit loses that refit, and the other targets keep it.
        root = self._roots[key]
        if failed := int(np.isnan(root).any(axis=0).sum()):
            report_failures(failed, root.shape[1], "this estimate was not finite")
        return np.nan_to_num(root)

    def _spread(self, key: bytes, points: Array | None = None) -> Spread:
        from scipy.interpolate import RegularGridInterpolator

        twin = self.twin  # before the draws, which start from it
        (target, axes), root, scheme = self._targets[key], self._root(key), self.scheme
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
            return replace(curve, uncertainty=partial(self._spread, NEVER_USED))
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
        spread = partial(self._spread, self._register(target, axes))
        return replace(curve, uncertainty=spread, observed=observed)

    def estimate(self, target: Target, label: str, reason: str | None = None) -> Estimate:
        """The number ``target(solved)``; NaN if there is a reason why it is not identified."""
        if reason:
            return Estimate(np.nan, label, partial(self._spread, NEVER_USED), reason)
        spread = partial(self._spread, self._register(target, []))
        return Estimate(float(target(self.solved)), label, spread)

    def estimate_apart(self, target: Target, label: str) -> Estimate:
        """The same for a target that calls the user's code, which may fail or may not pickle.

        It gets refits of its own, and the fit keeps no trace of it.
        """
        apart, key = copy(self), label.encode()
        apart._targets, apart._roots = {key: (target, [])}, {}
        return Estimate(float(target(self.solved)), label, partial(apart._spread, key))
