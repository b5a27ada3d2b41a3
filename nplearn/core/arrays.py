"""Type aliases, and the block loop that bounds the memory of quadratic work."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Data = Any  # a list, an array, a Series, or a pandas or polars frame
Function = Callable[[Array], Array]
Seed = int | np.random.Generator

BLOCK_ENTRIES = 250_000  # small enough to stay in the processor's cache
CHUNK_ROWS = 2**15  # likewise, for a pass over the rows
MAX_ENTRIES = 2_500_000_000  # more kernel weights than this would take minutes
SLOW_ENTRIES = 100_000_000  # this many take long enough to deserve a progress bar


def progress_bar(steps: Iterable[Any], total: int | None, label: str) -> Iterable[Any]:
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


def consecutive(sizes: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after another."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def by_blocks(function: Function, points: Array, columns: int) -> Array:
    """Apply ``function``, which does ``columns`` operations a point, to all points."""
    parts = [function(points[b]) for b in blocks(len(points), columns)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def side_by_side(n: int, blocks: Iterable[Array]) -> Array:
    """Vectors and matrices of n rows as one matrix, stored a column at a time.

    Work on a tall matrix is several times as fast when each column lies together in memory.
    """
    columns = [block if block.ndim == 2 else block[:, None] for block in blocks]
    together = np.empty((n, sum(block.shape[1] for block in columns)), order="F")
    return np.concatenate(columns, axis=1, out=together) if columns else together


def product(tall: Array, small: Any) -> Any:
    """``tall @ small``; if that is a matrix, stored in that way too."""
    return (small.T @ tall.T).T if getattr(small, "ndim", 1) == 2 else tall @ small


def dummies(factors: Sequence[tuple[Array, int]]) -> sparse.csr_array:
    """The dummies of some factors side by side, from each one's codes and number of levels."""
    n, k = len(factors[0][0]), len(factors)
    kind = np.int32 if n * k < 2**31 else np.int64
    columns, blocks = np.empty((n, k), kind), consecutive(size for _, size in factors)
    for j, (codes, _) in enumerate(factors):
        np.add(codes, blocks[j].start, out=columns[:, j], dtype=kind)
    starts = np.arange(0, n * k + 1, k, dtype=kind)
    return sparse.csr_array((np.ones(n * k), columns.ravel(), starts), (n, blocks[-1].stop))


def totalling(codes: Array, weights: Array) -> sparse.csr_array:
    """The matrix that gives the weighted total of the rows with each code."""
    return sparse.csr_array((weights, (codes, np.arange(len(codes)))))


def vary(weights: Array) -> bool:
    """Whether the weights are not all equal. That seldom takes a pass over them."""
    return weights.strides != (0,) and bool(weights[0] != weights[-1] or np.ptp(weights) > 0)


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def rows_divided(table: sparse.csr_array, divisors: Array) -> sparse.csr_array:
    entries = table.data / np.repeat(divisors, np.diff(table.indptr))
    return sparse.csr_array((entries, table.indices, table.indptr), table.shape)


def sparse_product(first: Any, second: sparse.csr_array) -> Array:
    """The product of two sparse matrices as a dense one. A few rows at a time stay in the cache."""
    first, found = first.tocsr(), np.empty((first.shape[0], second.shape[1]))
    for rows in chunks(len(found), 200):
        (first[rows] @ second).toarray(out=found[rows])
    return found


def central_difference(function: Callable[[Array], Any], points: Array, j: int, step: float) -> Any:
    """The slope along column j of a function that has a value, or a row, for each point."""
    shift = step * np.eye(points.shape[1])[j]
    up, down = points + shift, points - shift
    # Far from the origin rounding changes the step, so we divide by the one that was taken.
    return ((function(up) - function(down)).T / (up - down)[:, j]).T


def mid_ranks(values: Array, mass: Array | None = None) -> Array:
    """The share of the sample below each value, with ties counting half."""
    order, ranks = values.argsort(), np.empty(len(values))
    ordered = values.take(order)
    # Each run of equal values lies between two edges, and takes the mean of the shares there.
    edges = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]
    below = edges if mass is None else np.append(0, mass.take(order).cumsum())[edges]
    shares = (below[:-1] + below[1:]) / (2 * below[-1])
    ranks[order] = shares if len(shares) == len(values) else shares.repeat(np.diff(edges))
    return ranks


def trapezoid_weights(grid: Array) -> Array:
    """Weights w for which ``w @ f(grid)`` is the trapezoid integral of f."""
    padded = np.concatenate([grid[:1], grid, grid[-1:]])
    return (padded[2:] - padded[:-2]) / 2


def all_combinations(axes: Iterable[Array]) -> Array:
    """One row for each point of the product of ``axes``, the last varying fastest."""
    if len(axes := list(axes)) == 1:
        return np.array(axes).T
    return np.column_stack([m.ravel() for m in np.meshgrid(*axes, indexing="ij")])
