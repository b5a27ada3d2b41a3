"""The backfitting equations s_a = S_a (y - Σ_{b≠a} s_b), and the ways to solve them.

Ordinary and smooth backfitting differ only in the operators S_a. Each acts on the sums of its
argument in the term's bins, and is stored in lecture 8's two factors, S = U V: V smooths onto a
grid, and U comes back to the data. ``iterate`` is the sweep of lectures 7 and 8.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, gmres

from nplearn.additive.crossed_bins import CrossedBins
from nplearn.core.arrays import Array, Function, consecutive
from nplearn.smoothing.fast.bins import bin_sample
from nplearn.smoothing.fast.differences import difference_matrices
from nplearn.smoothing.smoother import Smoother

MAX_UNKNOWNS = 8_000  # the matrix of the direct solution then takes half a gigabyte
# With this many unknowns or terms, forming and factorising the matrix is slower than GMRES.
MANY_UNKNOWNS, MANY_TERMS = 2_000, 16
BAND_SWEEPS = 200  # a system that needs more is too near concurvity for its bands to be of use
TOLERANCE = 1e-12  # on the change in a sweep, in standard deviations of y


class Identity:
    """The identity matrix of any size. A sparse one would cost more than the product it joins."""

    __array_ufunc__ = None  # so that numpy leaves ``array @ IDENTITY`` to the method below

    def __matmul__(self, other: Any) -> Any:
        return other

    __rmatmul__ = __matmul__


IDENTITY = Identity()


@dataclass(frozen=True, eq=False)
class Operator:
    """A recentred smoother S = U V, and the local fit that gives its component."""

    smoother: Smoother
    U: Array  # (B, r)
    V: Any  # (r, B), or IDENTITY
    grid: Array  # a starting guess at these placed points ...
    lift: Any  # ... times this matrix is its value at the nodes

    @cached_property
    def differences(self) -> list[Any]:
        """For each column, the matrix from values at the nodes to slopes there."""
        return difference_matrices(self.smoother)

    @property
    def trace(self) -> float:
        """The degrees of freedom of S, which has no constant."""
        U, V = self.U, self.V
        diagonal = U.diagonal() if V is IDENTITY else np.einsum("br,rb->b", U, V)
        return float(self.smoother.bins.mass @ diagonal)

    def start_from(self, guess: Function) -> Array:
        values = self.lift @ guess(self.smoother.window.unplace(self.grid))
        return values - np.average(values, weights=self.smoother.bins.mass)

    def without_levels(self) -> "Operator":
        """For curves by level, the operator that recentres each over the whole sample's x.

        All are averaged over the same x, so that equal curves stay equal.
        """
        bins, U = self.smoother.bins, self.U.copy()
        x, level = bins.nodes.T
        for own in (np.flatnonzero(level == code) for code in np.unique(level)):
            nearest = own[np.abs(x[:, None] - x[own]).argmin(axis=1)]
            U[own] -= bins.mass @ self.U[nearest] / bins.mass.sum()
        return replace(self, U=U)


MakeOperator = Callable[[Smoother, Array], Operator]  # from a smoother and its support


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Where a solver ended. Each array has the blocks one after another."""

    s: Array  # every term's values at its bins
    partial_sums: Array  # the sums of every term's partial residuals
    changes: Array  # how far each block moved in each sweep, if there were sweeps
    converged: bool


@dataclass(frozen=True, eq=False)
class Equations:
    """A smoother for each smooth term, tied to the others by the two-way tables."""

    crossed: CrossedBins
    smoothers: list[Smoother]
    supports: list[Array]
    make_operator: MakeOperator

    @cached_property
    def operators(self) -> list[Operator]:
        operators = map(self.make_operator, self.smoothers, self.supports)
        lacks_levels = self.crossed.terms.lacks_levels
        return [op.without_levels() if lacks_levels(a) else op for a, op in enumerate(operators)]

    @property
    def is_binned(self) -> bool:
        return any(smoother.plan.binned for smoother in self.smoothers)

    def on_bins(self, bins: list[Any]) -> "Equations":
        """The same equations on other bins of the same data."""
        smoothers = [replace(s, bins=own) for s, own in zip(self.smoothers, bins, strict=True)]
        return replace(self, crossed=self.crossed.on(bins), smoothers=smoothers)

    def less_biased(self) -> "Equations":
        """The equations of the bias correction, which are always on binned data."""
        corrected = replace(self, smoothers=[s.less_biased() for s in self.smoothers])
        if self.is_binned:
            return corrected
        bins = []
        for smoother, term in zip(corrected.smoothers, self.crossed.terms.smooth, strict=True):
            widths = smoother.window.gaussian_h / (8 if len(smoother.units) == 1 else 2)
            bins.append(bin_sample(term.sample, smoother.window.bandwidth.scales, widths))
        return corrected.on_bins(bins)

    @cached_property
    def factors(self) -> list[tuple[Array, Any]]:
        """(U, V) of each block. Least squares on orthonormal columns is the identity."""
        linear = np.eye(self.crossed.Q.shape[1]), IDENTITY
        return [*((operator.U, operator.V) for operator in self.operators), linear]

    @cached_property
    def unknowns(self) -> list[slice]:
        return consecutive(U.shape[1] for U, _ in self.factors)

    def add_coupling(self, a: int, rows: Any, total: Array) -> None:
        """Add ``rows`` times N_ab U_b, for each other block b, to b's columns of the total."""
        for b, table in self.crossed.N[a].items():
            total[:, self.unknowns[b]] += (rows @ table) @ self.factors[b][0]

    def matrix(self) -> Array:
        """The block system: identities on the diagonal, V_a N_ab U_b off it."""
        size = self.unknowns[-1].stop
        if self.is_too_large:
            raise ValueError(
                f"the direct solution has {size:,} unknowns, and the limit is {MAX_UNKNOWNS:,}. "
                "Use method='gauss-seidel', or bandwidth='auto'"
            )
        A = np.eye(size)
        for a, (_, V) in enumerate(self.factors):
            self.add_coupling(a, V, A[self.unknowns[a]])
        return A

    @cached_property
    def _lu(self) -> Any:
        # LAPACK keeps a matrix by columns, so it is the transpose that it can factorise in place.
        return linalg.lu_factor(self.matrix().T, overwrite_a=True, check_finite=False)

    def _inverse_times(self, right: Array, transposed: bool = False) -> Array:
        if not right.size:  # the intercept alone has no unknowns, and older scipy refuses that
            return right
        return linalg.lu_solve(self._lu, right, trans=int(not transposed), check_finite=False)

    def smooth(self, sums: Array) -> Array:
        """Each block's smooth of its own sums, ignoring the others."""
        pairs = zip(self.factors, self.crossed.blocks, strict=True)
        return np.concatenate([U @ (V @ sums[block]) for (U, V), block in pairs])

    @property
    def is_too_large(self) -> bool:
        """Whether there are too many unknowns to form the matrix."""
        return self.unknowns[-1].stop > MAX_UNKNOWNS

    def iterate(
        self, y: Array, start: Array, sweeps: int, scale: float, jacobi: bool = False
    ) -> Sweeps:
        """Smooth each term's partial residuals in turn, until nothing moves.

        ``y`` holds the sums of the response in the bins. Gauss-Seidel uses each update at once;
        Jacobi waits for the end of the sweep.
        """
        crossed, s, partial, changes = self.crossed, start.copy(), y.copy(), []
        for _ in range(sweeps):
            before = s.copy()
            for a, (block, (U, V)) in enumerate(zip(crossed.blocks, self.factors, strict=True)):
                partial[block] = y[block] - crossed.others(a, before if jacobi else s)
                s[block] = U @ (V @ partial[block])  # U also recentres
            moved = np.abs(s - before)
            moved[crossed.blocks[-1]] /= np.sqrt(len(crossed.Q))  # Q's columns have length one
            changes.append([moved[block].max(initial=0) for block in crossed.blocks])
            if not TOLERANCE * scale < max(changes[-1]) < 1e12 * scale:
                break
        return Sweeps(s, partial, np.array(changes), max(changes[-1]) <= TOLERANCE * scale)

    def solve_directly(self, y: Array) -> Sweeps:
        """The limit of those sweeps, from one linear system."""
        factors = zip(self.factors, self.crossed.blocks, strict=True)
        right = np.concatenate([V @ y[block] for (_, V), block in factors])
        theta = self._inverse_times(right)
        pairs = zip(self.factors, self.unknowns, strict=True)
        return self.ending_at(np.concatenate([U @ theta[own] for (U, _), own in pairs]), y)

    def solve(self, y: Array) -> Sweeps:
        """The same limit, by whichever method is quicker."""
        if len(self.smoothers) >= MANY_TERMS or self.unknowns[-1].stop > MANY_UNKNOWNS:
            system = LinearOperator(
                (len(y), len(y)), lambda s: s + self.smooth(self.crossed.all_others(s)), dtype=float
            )
            s, failed = gmres(system, self.smooth(y), rtol=1e-10, restart=80, maxiter=2)
            if not failed:
                return self.ending_at(s, y)
        return self.solve_directly(y)

    def ending_at(self, s: Array, y: Array) -> Sweeps:
        """A solution, with the partial residuals that it leaves."""
        changes = np.empty((0, len(self.crossed.blocks)))
        return Sweeps(s, y - self.crossed.all_others(s), changes, True)

    def explained(self, sums: Array, solved: Sweeps) -> float:
        """By how much a solution lowers the sum of squares."""
        crossed = self.crossed
        mass = np.concatenate([*(bins.mass for bins in crossed.bins), np.ones(crossed.Q.shape[1])])
        return float(solved.s @ (sums + solved.partial_sums - mass * solved.s))

    def _sweep_backwards(self, rows: Array) -> Array:
        """``rows`` times the inverse of the matrix, by Gauss-Seidel on its transpose."""
        solved, rest = np.zeros(rows.shape), rows.copy()
        for _ in range(BAND_SWEEPS):
            for a, ((_, V), own) in enumerate(zip(self.factors, self.unknowns, strict=True)):
                step, rest[:, own] = rest[:, own].copy(), 0
                solved[:, own] += step
                self.add_coupling(a, -step @ V, rest)
            if np.abs(rest).max() <= 1e-6 * np.abs(rows).max():
                return solved
        raise ValueError(
            f"the weights behind the bands have not converged in {BAND_SWEEPS} sweeps. "
            "Use a larger bandwidth, or smooth_backfitting"
        )

    def pull_back(self, rows: Array) -> Array:
        """Turn weights on the sums of the partial residuals into weights on the sums of y.

        This is the transposed solve behind every band.
        """
        leaked = np.zeros((len(rows), self.unknowns[-1].stop))
        for a, block in enumerate(self.crossed.blocks):
            if rows[:, block].any():
                self.add_coupling(a, rows[:, block], leaked)
        if self.is_too_large:
            solved = self._sweep_backwards(leaked)
        else:
            solved = self._inverse_times(leaked.T, transposed=True).T
        pairs = zip(self.factors, self.unknowns, strict=True)
        return rows - np.hstack([solved[:, own] @ V for (_, V), own in pairs])

    def pull_back_from(self, a: int, rows: Array) -> Array:
        """The same for weights on block a alone."""
        padded = np.zeros((len(rows), self.crossed.size))
        padded[:, self.crossed.blocks[a]] = rows
        return self.pull_back(padded)
