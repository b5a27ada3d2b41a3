"""Type aliases, and the block loop that bounds the memory of quadratic work."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Data = Any  # a list, an array, a Series, or a pandas or polars frame
Function = Callable[[Array], Array]
Seed = int | np.random.Generator

BLOCK_ENTRIES = 250_000  # small enough to stay in the processor's cache
CHUNK_ROWS = 2**16  # likewise, for a pass over the rows
MAX_ENTRIES = 2_500_000_000  # more kernel weights than this would take minutes
SLOW_ENTRIES = 100_000_000  # this many take long enough to deserve a progress bar


def progress_bar(steps: Iterable[Any], total: int, label: str) -> Iterable[Any]:
    """``steps``, with a bar that appears if they take over a second."""
    if os.environ.get("TQDM_DISABLE"):  # tqdm's own switch, which its notebook bar ignores
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, label, total, leave=False, delay=1)


def blocks(rows: int, columns: int, entries: int = BLOCK_ENTRIES) -> Iterable[slice]:
    """Slices that cut a rows-by-columns computation into pieces of bounded size."""
    if rows * columns > MAX_ENTRIES:
        raise ValueError(
            f"this needs {rows:,} by {columns:,} kernel weights, and the limit is "
            f"{MAX_ENTRIES:,}. Use fewer points, or smooth_backfitting, whose cost "
            "is linear in the number of rows"
        )
    size = max(1, entries // max(columns, 1))
    slices = [slice(start, start + size) for start in range(0, max(rows, 1), size)]
    if rows * columns < SLOW_ENTRIES:
        return slices
    return progress_bar(slices, len(slices), "kernel sums")


def chunks(n: int, size: int = CHUNK_ROWS) -> list[slice]:
    """Slices for one pass over n rows whose temporary arrays stay in the cache."""
    return [slice(start, start + size) for start in range(0, n, size)]


def by_blocks(function: Function, points: Array, columns: int) -> Array:
    """Apply ``function``, which does ``columns`` operations a point, to all points."""
    parts = [function(points[b]) for b in blocks(len(points), columns)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def central_difference(function: Callable[[Array], Any], points: Array, j: int, step: float) -> Any:
    """The slope along column j of a function that has a value, or a row, for each point."""
    shift = step * np.eye(points.shape[1])[j]
    up, down = points + shift, points - shift
    # Far from the origin rounding changes the step, so we divide by the one that was taken.
    return ((function(up) - function(down)).T / (up - down)[:, j]).T


def mid_ranks(values: Array, mass: Array | None = None) -> Array:
    """The share of the sample below each value, with ties counting half."""
    index = np.unique(values, return_inverse=True)[1]
    tied = np.bincount(index, mass)
    return ((tied.cumsum() - tied / 2) / tied.sum())[index]


def trapezoid_weights(grid: Array) -> Array:
    """Weights w for which ``w @ f(grid)`` is the trapezoid integral of f."""
    steps = np.diff(grid)
    return (np.r_[0, steps] + np.r_[steps, 0]) / 2


def all_combinations(axes: Iterable[Array]) -> Array:
    """One row for each point of the product of ``axes``, the last varying fastest."""
    return np.column_stack([m.ravel() for m in np.meshgrid(*axes, indexing="ij")])
