"""Fixed effects: a dummy for each level of one or two factors, fitted without forming them.

F stands for the sparse matrix of those dummies, and W for the weights. The effects of a vector v
are α = (F'WF)⁻¹ F'W v, and M v = v - Fα is the within transformation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nplearn.core.arrays import Array, chunks, dense, dummies, rows_divided, sparse_product
from nplearn.core.columns import cluster_numbers
from nplearn.core.influence import Influence
from nplearn.core.second_factor import Factorised, Iterated, SecondFactor

MOST_DENSE_LEVELS = 6_000  # of the smaller factor; with more, its equations are solved iteratively
LEVELS_AT_ONCE = 10_000  # of the larger, in a product of sparse tables that then stays in the cache


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels, as the number of each row's level."""

    name: str
    levels: pd.Index
    codes: Array

    @classmethod
    def of(cls, labels: pd.Series) -> "Factor":
        codes = cluster_numbers(labels)
        if codes.max() == 0:
            raise ValueError(f"the absorbed column {labels.name!r} is constant")
        return cls(str(labels.name), pd.Index(labels.drop_duplicates().tolist()), codes)

    def take(self, rows: Array) -> "Factor":
        codes, used = pd.factorize(self.codes[rows])
        return Factor(self.name, self.levels[used], codes)

    def encode(self, labels: pd.Series) -> Array:
        """The numbers of some new rows' levels."""
        codes = self.levels.get_indexer(pd.Index(labels.tolist()))
        if (codes < 0).any():
            raise ValueError(
                f"column {self.name!r} has the level {labels.tolist()[codes.argmin()]!r}, "
                "for which the fit has no fixed effect"
            )
        return codes

    def determines(self, values: Array) -> bool:
        """Whether ``values`` are constant within each level."""
        one_of_each = np.empty(len(self.levels), values.dtype)
        one_of_each[self.codes] = values
        return bool((one_of_each[self.codes] == values).all())


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """One or two factors, the larger first, and the rows' weights.

    The larger factor's effects are plain means. Putting those into the other's normal equations
    leaves a system only as large as the smaller factor.
    """

    factors: tuple[Factor, ...]
    weights: Array

    @classmethod
    def of(cls, labels: pd.DataFrame, weights: Array) -> "FixedEffects":
        if not 1 <= labels.shape[1] <= 2:
            raise ValueError(
                f"absorb takes one or two columns, and has {labels.shape[1]}. Enter any factor "
                "with few levels as a category"
            )
        factors = [Factor.of(labels[name]) for name in labels]
        return cls(tuple(sorted(factors, key=lambda factor: -len(factor.levels))), weights)

    def take(self, rows: Array, weights: Array) -> "FixedEffects":
        return FixedEffects(tuple(factor.take(rows) for factor in self.factors), weights)

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @cached_property
    def F(self) -> sparse.csr_array:
        return dummies([(factor.codes, len(factor.levels)) for factor in self.factors])

    @cached_property
    def masses(self) -> list[Array]:
        return [np.bincount(factor.codes, self.weights) for factor in self.factors]

    @cached_property
    def _second(self) -> SecondFactor:
        codes = tuple(factor.codes.astype(np.int32) for factor in self.factors)
        method = Iterated if len(self.masses[1]) > MOST_DENSE_LEVELS else Factorised
        return method(self.names, sparse.csr_array((self.weights, codes)))

    @property
    def count(self) -> int:
        """How many parameters the effects have."""
        second = int(self._second.is_free.sum()) if len(self.factors) == 2 else 0
        return len(self.masses[0]) + second

    def solve(self, sums: Array) -> Array:
        """(F'WF)⁻¹ times some sums by level, which are a vector or the columns of a matrix."""
        own, rest = np.split(sums.reshape(len(sums), -1), [len(self.masses[0])])
        means = own / self.masses[0][:, None]
        if len(self.factors) == 1:
            return means.reshape(sums.shape)
        table = self._second.table
        second = self._second.solve(rest - table.T @ means)
        first = means - table @ second / self.masses[0][:, None]
        return np.vstack([first, second]).reshape(sums.shape)

    def cross_products(self, sums: sparse.csr_array) -> Array:
        """C'(F'WF)⁻¹C for sparse sums C = F'WD: the part of D'WD that the effects explain."""
        own, rest = sums[: len(self.masses[0])], sums[len(self.masses[0]) :]
        means = rows_divided(own, self.masses[0])
        explained = np.zeros((own.shape[1], own.shape[1]))
        for rows in chunks(own.shape[0], LEVELS_AT_ONCE):
            explained += dense(own[rows].T @ means[rows])
        if len(self.factors) == 2:
            left = rest.toarray(order="F")
            left -= sparse_product(means.T, self._second.table).T
            explained += self._second.cross_products(left)
        return explained

    def of_values(self, values: Array) -> Array:
        """α for a vector, or for each column of a matrix."""
        return self.solve(self.F.T @ (self.weights * values.T).T)

    def within(self, values: Any) -> Any:
        """M times a vector, a matrix or an influence."""
        if isinstance(values, Influence):
            return values.through(self._within_transposed, values.size)
        return values - self.F @ self.of_values(values)

    def _within_transposed(self, rows: Array) -> Array:
        return rows - (self.F @ self.solve(self.F.T @ rows.T)).T * self.weights

    def by_factor(self, values: Array) -> dict[str, pd.Series]:
        """The effects of ``values``, with each factor's centred over the rows."""
        parts = np.split(self.of_values(values), [len(self.masses[0])])
        return {
            factor.name: pd.Series(own - mass @ own / mass.sum(), factor.levels, name=factor.name)
            for factor, own, mass in zip(self.factors, parts, self.masses, strict=False)
        }

    def restored(self, residuals: Array, groups: Array | None) -> Array:
        """Residuals scaled back up to the errors' size, of which the effects absorbed a share.

        What a level inside one cluster absorbs does not change that cluster's score.
        """
        left = np.ones(len(residuals))
        for factor, mass in zip(self.factors, self.masses, strict=True):
            if groups is None or not factor.determines(groups):
                left *= 1 - self.weights / mass[factor.codes]
        return residuals / np.sqrt(np.maximum(left, 0.01))
