"""The product kernel: how much each observation counts at each point."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.columns import Column
from nplearn.core.options import DiscreteKernel
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.kernels import Kernel, discrete_kernel

FLOOR_REACH = 500**0.5  # in bandwidths; beyond it a Gaussian weight stays at about 1e-109


@dataclass(frozen=True, eq=False)
class Window:
    """K_h(x - X) as a product over columns, each on its own scale."""

    columns: tuple[Column, ...]
    bandwidth: Bandwidth
    kernel: Kernel
    discrete: DiscreteKernel = "li-racine"

    @property
    def h(self) -> Array:
        return self.bandwidth.values

    @cached_property
    def continuous(self) -> list[int]:
        return [j for j, column in enumerate(self.columns) if not column.levels]

    @cached_property
    def gaussian_h(self) -> Array:
        """The Gaussian bandwidths that would smooth as much."""
        return self.h / self.kernel.stretch

    @property
    def is_by_level(self) -> bool:
        """Whether it smooths one column separately at each level of a second."""
        return self.continuous == [0] and len(self.columns) == 2 and self.h[1] == 0

    def with_h(self, h: Array) -> "Window":
        return replace(self, bandwidth=replace(self.bandwidth, values=h, at_limits=()))

    def at_limits(self, lower: Iterable[Any], upper: Iterable[Any]) -> "Window":
        """The window, with a note of the continuous columns whose search ended at a limit."""
        ends = tuple(
            (column.name, "lower" if low else "upper")
            for column, low, high in zip(self.columns, lower, upper, strict=True)
            if (low or high) and not column.levels
        )
        return replace(self, bandwidth=replace(self.bandwidth, at_limits=ends))

    def select(self, positions: list[int]) -> "Window":
        """The factor of the product that belongs to these columns."""
        columns = tuple(self.columns[j] for j in positions)
        bandwidth = self.bandwidth.select([column.name for column in columns])
        return replace(self, columns=columns, bandwidth=bandwidth)

    def place(self, X: Array) -> Array:
        """The points on the scales where the smoothing is done."""
        placed = np.empty(X.shape, order="F")
        for j, scale in enumerate(self.bandwidth.scales):
            placed[:, j] = scale(X[:, j])
        return placed

    def unplace(self, placed: Array) -> Array:
        """The inverse of ``place``."""
        return np.array([s.inverse(placed[:, j]) for j, s in enumerate(self.bandwidth.scales)]).T

    def weights(
        self, points: Array, data: Array, rescale: bool = False
    ) -> tuple[Array, list[Array]]:
        """K / K(0) between placed points and data, and each continuous (X - x) / h.

        ``rescale`` divides each row by a constant, which cancels in a local fit and
        prevents 0/0 where Gaussian weights underflow.
        """
        u = [(data[:, j] - points[:, j, None]) / self.h[j] for j in self.continuous]
        if self.kernel.power or not u:
            K = np.ones((len(points), len(data)))
            for u_j in u:
                K *= self.kernel.shape(u_j)
        else:
            K = u[0] ** 2
            for u_j in u[1:]:
                K += u_j**2
            if rescale:
                K -= K.min(axis=1, keepdims=True)
            K = _bell(K)
        for j, column in enumerate(self.columns):
            if column.levels:
                table = discrete_kernel(column, self.h[j], self.discrete)
                K *= table[points[:, j].astype(int)][:, data[:, j].astype(int)]
        return K, u

    def trial_weights(self, j: int, h: Array, points: Array, data: Array) -> Iterator[Array]:
        """The same weights with each of h in turn as the bandwidth of column j.

        Each matrix must be used before the next is asked for, which may overwrite it.
        """
        own = self._trial_factors(j, h, points[:, j], data[:, j])
        if not (others := [k for k in range(len(self.columns)) if k != j]):
            return own
        rest = self.select(others).weights(points[:, others], data[:, others])[0]
        return (K * rest for K in own)

    def _trial_factors(self, j: int, h: Array, points: Array, data: Array) -> Iterator[Array]:
        if (column := self.columns[j]).levels:
            rows, columns = points.astype(int), data.astype(int)
            yield from (discrete_kernel(column, v, self.discrete)[rows][:, columns] for v in h)
        elif self.kernel.power:
            differences = data - points[:, None]
            yield from (self.kernel.shape(differences / v) for v in h)
        else:
            squares = (data - points[:, None]) / self.h[j]
            K, last = np.square(squares, out=squares), 0.0
            for factor in ((self.h[j] / h) ** 2).tolist():
                # Narrowing a Gaussian window by √2 squares its weights, which is far quicker
                # than an exponential.
                is_next_rung = isclose(factor, 2 * last, rel_tol=1e-12)
                K, last = np.square(K, out=K) if is_next_rung else _bell(squares, factor), factor
                yield K

    def density(self, points: Array, data: Array) -> Array:
        """K_h(x - X) with its constant, so that each column has total mass one."""
        K = self.weights(self.place(points), self.place(data))[0]
        by_point, by_row = self.constants(points, data)
        K *= by_point[:, None]
        return np.multiply(K, by_row, out=K)

    def constants(self, points: Array, data: Array) -> tuple[Array, Array]:
        """That constant, as a factor for each point and one for each row of the data."""
        by_point, by_row = np.ones(len(points)), np.ones(len(data))
        for j, column in enumerate(self.columns):
            if column.levels:
                mass = discrete_kernel(column, self.h[j], self.discrete).sum(axis=0)
                by_row /= mass[data[:, j].astype(int)]
            else:
                slope = self.bandwidth.scales[j].slope(points[:, j])
                by_point *= self.kernel.peak / self.h[j] * slope
        return by_point, by_row


def _bell(squares: Array, factor: float = 1.0) -> Array:
    """exp(-factor squares / 2), kept above the subnormal numbers, which slow arithmetic badly."""
    exponent = squares * (-0.5 * factor)
    return np.exp(np.maximum(exponent, -(FLOOR_REACH**2) / 2, out=exponent), out=exponent)
