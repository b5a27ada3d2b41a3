"""Fixed effects: a dummy for each level of one or two factors, fitted without forming them.

F stands for the sparse matrix of those dummies, and W for the weights. The effects of a vector v
are α = (F'WF)⁻¹ F'W v, and M v = v - Fα is the within transformation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from nplearn.core.arrays import Array, chunks, dense, dummies
from nplearn.core.columns import cluster_numbers
from nplearn.core.influence import Influence

MOST_DENSE_LEVELS = 6_000  # of the smaller factor; with more, its equations are solved iteratively
MOST_ITERATIONS = 5_000
COLUMNS_AT_ONCE = 32  # in that iteration, which bounds the memory
# A product of sparse tables is quicker in parts that stay in the cache. These are their sizes, in
# levels of the larger factor and of the smaller.
LARGER_AT_ONCE, SMALLER_AT_ONCE = 10_000, 200


def _rows_divided(table: sparse.csr_array, divisors: Array) -> sparse.csr_array:
    entries = table.data / np.repeat(divisors, np.diff(table.indptr))
    return sparse.csr_array((entries, table.indices, table.indptr), table.shape)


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
    def _table(self) -> sparse.csr_array:
        """The weight in each pair of levels."""
        codes = tuple(factor.codes.astype(np.int32) for factor in self.factors)
        return sparse.csr_array((self.weights, codes))

    @cached_property
    def _is_free(self) -> Array:
        """Of the second factor's levels, all but one in each set that the first connects.

        Within such a set, a constant can move from one factor's effects to the other's.
        """
        links = self._table.copy()
        first, second = links.shape
        links.resize(first + second, first + second)
        links.indices += first  # so that both factors' levels are nodes of one graph
        sets = connected_components(links, directed=False)[1][first:]
        return pd.Index(sets).duplicated()

    @property
    def count(self) -> int:
        """How many parameters the effects have."""
        return len(self.masses[0]) + (int(self._is_free.sum()) if len(self.factors) == 2 else 0)

    @cached_property
    def _cholesky(self) -> Array:
        """R for which R'R is the matrix of the second factor's free effects, in its upper half."""
        table = self._table[:, self._is_free]
        by_second, means = table.T.tocsr(), _rows_divided(table, -self.masses[0])
        matrix = np.empty((table.shape[1], table.shape[1]))
        for rows in chunks(len(matrix), SMALLER_AT_ONCE):
            (by_second[rows] @ means).toarray(out=matrix[rows])
        matrix[np.diag_indices_from(matrix)] += self.masses[1][self._is_free]
        return linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)[0]

    def _half_solved(self, right: Array) -> Array:
        """The inverse of R' times some columns."""
        return linalg.solve_triangular(self._cholesky, right, trans="T", check_finite=False)

    def _iterate(self, right: Array) -> Array:
        """The second factor's free effects by conjugate gradients, for all columns together."""
        table, (first, second) = self._table[:, self._is_free], self.masses
        mass = second[self._is_free, None]
        diagonal = mass - (table.power(2).T @ (1 / first))[:, None]

        def times(flat: Array) -> Array:
            effects = flat.reshape(right.shape)
            return (mass * effects - table.T @ (table @ effects / first[:, None])).ravel()

        size, shape = np.linalg.norm(right, axis=0) + 1e-300, (right.size, right.size)
        effects, failed = cg(
            LinearOperator(shape, times, dtype=float),
            (right / size).ravel(),
            rtol=1e-10,
            maxiter=MOST_ITERATIONS,
            M=sparse.diags_array(np.repeat(1 / diagonal, right.shape[1])),
        )
        if failed:
            raise ValueError(
                f"too few rows connect the levels of {self.names} for their effects to be found "
                f"in {MOST_ITERATIONS:,} steps. Absorb one factor, or their combination"
            )
        return effects.reshape(right.shape) * size

    def _second(self, right: Array) -> Array:
        """The second factor's free effects, from what the first's means leave of their sums."""
        if len(right) > MOST_DENSE_LEVELS:
            parts = chunks(right.shape[1], COLUMNS_AT_ONCE)
            return np.hstack([self._iterate(right[:, part]) for part in parts])
        if not right.size:
            return right
        # For a single column, cho_solve takes three times as long as these two steps.
        return linalg.solve_triangular(self._cholesky, self._half_solved(right), check_finite=False)

    def solve(self, sums: Array) -> Array:
        """(F'WF)⁻¹ times some sums by level, which are a vector or the columns of a matrix."""
        own, rest = np.split(sums.reshape(len(sums), -1), [len(self.masses[0])])
        means = own / self.masses[0][:, None]
        if len(self.factors) == 1:
            return means.reshape(sums.shape)
        second = np.zeros(rest.shape)
        second[self._is_free] = self._second((rest - self._table.T @ means)[self._is_free])
        first = means - self._table @ second / self.masses[0][:, None]
        return np.vstack([first, second]).reshape(sums.shape)

    def cross_products(self, sums: sparse.csr_array) -> Array:
        """C'(F'WF)⁻¹C for sparse sums C = F'WD: the part of D'WD that the effects explain."""
        own, rest = sums[: len(self.masses[0])], sums[len(self.masses[0]) :]
        means = _rows_divided(own, self.masses[0])
        explained = np.zeros((own.shape[1], own.shape[1]))
        for rows in chunks(own.shape[0], LARGER_AT_ONCE):
            explained += dense(own[rows].T @ means[rows])
        if len(self.factors) == 2 and self._is_free.any():
            left = (dense(rest) - dense(means.T.tocsr() @ self._table).T)[self._is_free]
            if len(left) > MOST_DENSE_LEVELS:
                return explained + left.T @ self._second(left)
            half = self._half_solved(left)
            explained += half.T @ half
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
