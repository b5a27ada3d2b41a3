"""The bootstrap: wild, pairs, cluster and block."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from nplearn.core.arrays import Array, Data, Seed
from nplearn.core.cautions import ResamplingWarning, check_count, check_option, warn
from nplearn.core.columns import cluster_numbers
from nplearn.core.frames import align, one_column
from nplearn.core.parallel import repeat

MAX_FAILED_SHARE = 0.1  # with more failures, the draws that are left no longer represent the rest

Scheme = Literal["pairs", "wild", "block"]


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws row numbers, or signs for residuals, for a sample of ``n`` rows."""

    n: int
    groups: Array | None = None  # cluster numbers 0, 1, ...
    block: int | None = None  # the length of a block of consecutive rows
    wild: bool = False

    def __call__(self, rng: np.random.Generator) -> Array:
        units = np.arange(self.n) if self.groups is None else self.groups
        count = units.max() + 1
        if self.wild:
            return rng.choice([-1.0, 1.0], count)[units]
        if self.block:
            starts = rng.integers(self.n, size=-(-self.n // self.block))
            return (starts[:, None] + np.arange(self.block)).ravel()[: self.n] % self.n
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        return np.repeat(np.arange(self.n), times[units])


@dataclass(frozen=True, eq=False)
class Draws:
    """The ``values`` of the draws that worked, and the ``failures`` counted by cause."""

    values: list[Any]
    failures: dict[str, int]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.values, dtype=dtype)


def _one_draw(
    statistic: Callable[[Array], Any], resampler: Resampler, rng: np.random.Generator
) -> Any:
    return statistic(resampler(rng))


def report_failures(count: int, draws: int, cause: str) -> None:
    """Warn that some draws are left out, or refuse to go on without so many."""
    message = f"{count} of {draws} bootstrap draws failed, most often because: {cause}"
    if count > MAX_FAILED_SHARE * draws:
        raise RuntimeError(message)
    warn(message, ResamplingWarning)


def resample(
    statistic: Callable[[Array], Any],
    resampler: Resampler,
    draws: int,
    rng: Seed,
    n_jobs: int | None = None,
) -> Draws:
    """Apply ``statistic`` to each draw, and account for those that fail."""
    task = partial(_one_draw, statistic, resampler)
    outcomes = repeat(task, draws, rng, n_jobs=n_jobs, tolerated=(ValueError, ArithmeticError))
    failures = Counter(str(outcome.error) for outcome in outcomes if outcome.error)
    if failures:
        report_failures(failures.total(), draws, failures.most_common(1)[0][0])
    return Draws([o.value for o in outcomes if not o.error], dict(failures))


def bootstrap(
    statistic: Callable[[Array], Any],
    n: int,
    *,
    scheme: Scheme = "pairs",
    groups: Data = None,
    block: int | None = None,
    draws: int = 200,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> Draws:
    """Bootstrap any statistic of a sample with ``n`` rows.

    A draw that raises ``ValueError`` or ``ArithmeticError`` is left out with a
    warning. If more than a tenth fail, the run ends in an error with the cause.

    Parameters
    ----------
    statistic : callable
        Receives the row numbers of a resample or, in the wild scheme, a sign for
        each row to multiply its residual by.
    n : int
        The number of rows.
    scheme : {"pairs", "wild", "block"}
        Rows drawn with replacement; Rademacher signs; or circular blocks of
        consecutive rows, for a time series.
    groups : array_like, optional
        Cluster labels. A cluster is drawn whole, or shares one sign.
    block : int, optional
        The length of a block; by default the square root of ``n``.
    draws, rng, n_jobs
        How many draws, their seed, and joblib's number of workers. The result does
        not depend on ``n_jobs``.

    Examples
    --------
    >>> y = np.random.default_rng(1).normal(size=400)
    >>> means = npl.bootstrap(lambda rows: y[rows].mean(), len(y))
    >>> print(f"{np.std(means):.2f}")
    0.05
    """
    check_option("scheme", scheme, Scheme)
    check_count("n", n, 2)
    if scheme == "block":
        if groups is not None:
            raise ValueError("groups does not apply to the block scheme")
        block = round(n**0.5) if block is None else block
        check_count("block", block, 1, n)
    elif block is not None:
        raise ValueError("block applies only to scheme='block'")
    if groups is not None:
        frames = align({"the sample": np.arange(n), "groups": groups})
        groups = cluster_numbers(one_column(frames["groups"], "groups"))
    return resample(statistic, Resampler(n, groups, block, scheme == "wild"), draws, rng, n_jobs)
