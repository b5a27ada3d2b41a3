"""The backfitting equations s_a = S_a (y - Σ_{b≠a} s_b), and two ways to solve them.

Ordinary and smooth backfitting differ only in the operators S_a. Each acts on the sums
of its argument in the term's cells, and is stored in two factors: S = U V.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, gmres

from nplearn.additive.tables import Tables
from nplearn.core.arrays import Array, Function
from nplearn.smoothing.smoother import Smoother

MAX_UNKNOWNS = 8_000
BAND_SWEEPS = 200
MANY_UNKNOWNS = 2_000  # from here on, factorising the matrix takes longer than iterating
MANY_TERMS = 16
TOLERANCE = 1e-12  # on the change in a sweep, in standard deviations of y


@dataclass(frozen=True, eq=False)
class Operator:
    """A recentred smoother S = U V, and the local fit that gives its component."""

    smoother: Smoother
    U: Array  # (B, r)
    V: Any  # (r, B)
    points: Array  # a starting guess at these points ...
    lift: Any  # ... times this matrix is its value at the nodes

    def start_from(self, guess: Function) -> Array:
        values = self.lift @ guess(self.points)
        return values - np.average(values, weights=self.smoother.cells.mass)


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Where an iteration ended, and how much each block moved in each sweep."""

    values: Array
    partial_sums: Array
    changes: Array
    converged: bool


@dataclass(frozen=True, eq=False)
class Equations:
    """The operators of the smooth terms, tied together by the tables."""

    tables: Tables
    operators: list[Operator]

    @cached_property
    def factors(self) -> list[tuple[Array, Any]]:
        """(U, V) of each block. Least squares on orthonormal columns is the identity."""
        identity = np.eye(self.tables.Q.shape[1])
        return [(operator.U, operator.V) for operator in self.operators] + [(identity, identity)]

    @cached_property
    def unknowns(self) -> list[slice]:
        ends = np.cumsum([0] + [U.shape[1] for U, _ in self.factors]).tolist()
        return [slice(*ends[a : a + 2]) for a in range(len(self.factors))]

    def coupling(self, a: int, rows: Any) -> Array:
        """``rows`` times N_ab U_b for each other block b, side by side."""
        product = np.zeros((rows.shape[0], self.unknowns[-1].stop))
        for b, table in self.tables.N[a].items():
            product[:, self.unknowns[b]] = (rows @ table) @ self.factors[b][0]
        return product

    def matrix(self) -> Array:
        """The block system: identities on the diagonal, V_a N_ab U_b off it."""
        size = self.unknowns[-1].stop
        if self.is_too_large:
            raise ValueError(
                f"the direct solution has {size:,} unknowns, and the limit is {MAX_UNKNOWNS:,}. "
                "Use method='gauss-seidel', or bandwidth='auto'"
            )
        A = np.eye(size, order="F")  # which LAPACK factorises in place
        for a, (_, V) in enumerate(self.factors):
            A[self.unknowns[a]] += self.coupling(a, V)
        return A

    @cached_property
    def _lu(self) -> Any:
        return linalg.lu_factor(self.matrix(), overwrite_a=True, check_finite=False)

    def smooth(self, sums: Array) -> Array:
        """Each block's smooth of its own sums, ignoring the others."""
        pairs = zip(self.factors, self.tables.blocks, strict=True)
        return np.concatenate([U @ (V @ sums[block]) for (U, V), block in pairs])

    @property
    def is_too_large(self) -> bool:
        """Whether there are too many unknowns to form the matrix."""
        return self.unknowns[-1].stop > MAX_UNKNOWNS

    def solve(self, sums: Array, any_way: bool = False) -> Sweeps:
        """Solve all the equations at once. ``any_way`` lets a large system avoid its matrix."""
        is_large = self.unknowns[-1].stop > MANY_UNKNOWNS
        if len(self.operators) >= MANY_TERMS or (any_way and is_large):
            # The matrix would outweigh the data, and GMRES needs only products with it.
            shape = len(sums), len(sums)
            system = LinearOperator(
                shape, lambda s: s + self.smooth(self.tables.all_others(s)), dtype=float
            )
            values, failed = gmres(system, self.smooth(sums), rtol=1e-10, restart=80, maxiter=2)
            if not failed:
                return self.ending_at(values, sums)
        blocks = self.tables.blocks
        right = np.concatenate(
            [V @ sums[block] for (_, V), block in zip(self.factors, blocks, strict=True)]
        )
        theta = linalg.lu_solve(self._lu, right, check_finite=False)
        values = np.concatenate(
            [U @ theta[r] for (U, _), r in zip(self.factors, self.unknowns, strict=True)]
        )
        return self.ending_at(values, sums)

    def ending_at(self, values: Array, sums: Array) -> Sweeps:
        """A solution, with the partial residuals that it leaves."""
        changes = np.empty((0, len(self.tables.blocks)))
        return Sweeps(values, sums - self.tables.all_others(values), changes, True)

    def iterate(
        self, sums: Array, start: Array, sweeps: int, scale: float, jacobi: bool = False
    ) -> Sweeps:
        """Smooth each block's partial residuals in turn, until nothing moves.

        Gauss-Seidel uses each update at once; Jacobi waits for the end of the sweep.
        """
        values, partial_sums, changes = start.copy(), sums.copy(), []
        for _ in range(sweeps):
            before = values.copy()
            for a, block in enumerate(self.tables.blocks):
                U, V = self.factors[a]
                partial_sums[block] = sums[block] - self.tables.others(
                    a, before if jacobi else values
                )
                values[block] = U @ (V @ partial_sums[block])
            moved = np.abs(values - before)
            moved[self.tables.blocks[-1]] /= np.sqrt(len(self.tables.Q))
            changes.append([moved[block].max(initial=0) for block in self.tables.blocks])
            if not TOLERANCE * scale < max(changes[-1]) < 1e12 * scale:
                break
        return Sweeps(
            values, partial_sums, np.array(changes), max(changes[-1]) <= TOLERANCE * scale
        )

    def explained(self, sums: Array, solved: Sweeps) -> float:
        """By how much a solution lowers the sum of squares."""
        tables = self.tables
        mass = np.concatenate([*(cells.mass for cells in tables.cells), np.ones(tables.Q.shape[1])])
        return float(solved.values @ (sums + solved.partial_sums - mass * solved.values))

    def _sweep_backwards(self, rows: Array) -> Array:
        """``rows`` times the inverse of the matrix, by Gauss-Seidel on its transpose."""
        solved, rest = np.zeros(rows.shape), rows.copy()
        for _ in range(BAND_SWEEPS):
            for a, ((_, V), own) in enumerate(zip(self.factors, self.unknowns, strict=True)):
                step, rest[:, own] = rest[:, own].copy(), 0
                solved[:, own] += step
                rest -= self.coupling(a, step @ V)
            if np.abs(rest).max() <= 1e-6 * np.abs(rows).max():
                return solved
        raise ValueError(
            f"the weights behind the bands have not converged in {BAND_SWEEPS} sweeps. "
            "Use a larger bandwidth, or smooth_backfitting"
        )

    def pull_back(self, a: int, rows: Array) -> Array:
        """Turn weights on block a's partial residuals into weights on y's sums."""
        leaked = self.coupling(a, rows)
        if self.is_too_large:
            solved = self._sweep_backwards(leaked)
        else:
            solved = linalg.lu_solve(self._lu, leaked.T, trans=1, check_finite=False).T
        result = -np.hstack(
            [solved[:, r] @ V for (_, V), r in zip(self.factors, self.unknowns, strict=True)]
        )
        result[:, self.tables.blocks[a]] += rows
        return result


def identity(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, format="csr")
