"""The equations A α = b for a second factor's fixed effects, once the first's are taken out.

Think of workers as the first factor and firms as the second. Only a worker who has been at two
firms says anything about the gap between them, so A is built from those movers alone. Within a
set of firms that movers connect, a constant can pass from the firms' effects to the workers'.
So A is singular, and we give the first firm of each set an effect of zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from nplearn.core.arrays import Array, chunks, rows_divided, sparse_product

MOST_ITERATIONS = 5_000
COLUMNS_AT_ONCE = 16  # in an iteration, which keeps its arrays small
# On an iteration's residual, as a share of b. With a looser second figure, a column that the
# effects nearly absorb would get a wrong standard error.
TOLERANCE, ROUGH_TOLERANCE = 1e-10, 1e-6


@dataclass(frozen=True, eq=False)
class SecondFactor:
    """A = diag(mass) - links' links. The subclasses solve its equations in two ways."""

    names: list[str]  # of both factors
    table: sparse.csr_array  # the weight in each pair of levels, with the first factor's as rows

    @cached_property
    def _movers(self) -> sparse.csr_array:
        return self.table[np.diff(self.table.indptr) > 1]

    @cached_property
    def mass(self) -> Array:
        return self._movers.sum(axis=0)

    @cached_property
    def links(self) -> sparse.csr_array:
        return rows_divided(self._movers, np.sqrt(self._movers.sum(axis=1)))

    @cached_property
    def bases(self) -> Array:
        """For each level, the first level of its connected set."""
        graph = self._movers.copy()
        first, second = graph.shape
        graph.resize(first + second, first + second)
        graph.indices += first  # so that both factors' levels are nodes of one graph
        sets = pd.factorize(connected_components(graph, directed=False)[1][first:])[0]
        return np.unique(sets, return_index=True)[1][sets]

    @cached_property
    def is_free(self) -> Array:
        return self.bases != np.arange(len(self.bases))

    def solve(self, b: Array) -> Array:
        """α for each column of b."""
        raise NotImplementedError

    def cross_products(self, b: Array) -> Array:
        """b'α, for every pair of columns."""
        raise NotImplementedError


class Factorised(SecondFactor):
    """An exact solution, whose memory grows as the square of the number of levels."""

    @cached_property
    def _cholesky(self) -> Array:
        """R for which R'R is the free levels' part of A, in its upper half."""
        links = self.links[:, self.is_free]
        matrix = sparse_product(-links.T, links)
        matrix[np.diag_indices_from(matrix)] += self.mass[self.is_free]
        return linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)[0]

    def _half_solved(self, b: Array) -> Array:
        """The inverse of R' times the free levels' rows of b."""
        free = b[self.is_free]
        if not free.size:  # older scipy refuses an empty system
            return free
        return linalg.solve_triangular(self._cholesky, free, trans="T", check_finite=False)

    def solve(self, b: Array) -> Array:
        effects = np.zeros(b.shape)
        # For a single column, cho_solve takes three times as long as these two steps.
        if (half := self._half_solved(b)).size:
            effects[self.is_free] = linalg.solve_triangular(
                self._cholesky, half, check_finite=False
            )
        return effects

    def cross_products(self, b: Array) -> Array:
        half = self._half_solved(b)
        return half.T @ half


class Iterated(SecondFactor):
    """Conjugate gradients, for any number of levels.

    We iterate on all the levels, and subtract each set's base afterwards. Holding the base at zero
    from the start would give the matrix a tiny eigenvalue, which costs many more steps.
    """

    @cached_property
    def _scales(self) -> Array:
        """These give A a unit diagonal. That of a level with no movers is zero."""
        diagonal = self.mass - self.links.power(2).sum(axis=0)
        return np.where(diagonal > 0, diagonal, np.inf) ** -0.5

    @cached_property
    def _scaled(self) -> tuple[Array, sparse.csr_array]:
        """The mass and the links on those scales."""
        links = self.links.copy()
        links.data *= self._scales[links.indices]
        return (self.mass * self._scales**2)[:, None], links

    @cached_property
    def _to_effects(self) -> sparse.csr_array:
        """From the scaled unknowns to α. Its transpose takes b to the scaled right-hand side."""
        scales = sparse.diags_array(self._scales, format="csr")
        return scales - scales[self.bases]

    def _times(self, x: Array) -> Array:
        mass, links = self._scaled
        product = links.T @ (links @ x)
        return np.subtract(mass * x, product, out=product)

    def _iterate(self, right: Array, tolerance: float) -> Array:
        """The scaled unknowns for some columns, which are iterated as one long vector."""
        sizes = np.linalg.norm(right, axis=0) + 1e-300
        matrix = LinearOperator(
            (right.size, right.size),
            lambda flat: self._times(flat.reshape(right.shape)).ravel(),
            dtype=float,
        )
        x, failed = cg(matrix, (right / sizes).ravel(), rtol=tolerance, maxiter=MOST_ITERATIONS)
        if failed:
            raise ValueError(
                f"too few rows connect the levels of {self.names} for their effects to be found "
                f"in {MOST_ITERATIONS:,} steps. Absorb one factor, or their combination"
            )
        return x.reshape(right.shape) * sizes

    def solve(self, b: Array) -> Array:
        effects = np.empty(b.shape)
        for part in chunks(b.shape[1], COLUMNS_AT_ONCE):
            right = self._to_effects.T @ b[:, part]
            effects[:, part] = self._to_effects @ self._iterate(right, TOLERANCE)
        return effects

    def cross_products(self, b: Array) -> Array:
        """If x misses α by e, then x'b + b'x - x'A x misses b'α by only e'A e.

        The error is squared, so x needs only about half as many digits, and steps.
        """
        x, paired = np.empty((2, *b.T.shape))
        for part in chunks(b.shape[1], COLUMNS_AT_ONCE):
            right = self._to_effects.T @ b[:, part]
            rough = self._iterate(right, ROUGH_TOLERANCE)
            x[part], paired[part] = rough.T, (right - self._times(rough) / 2).T
        half = x @ paired.T
        return half + half.T
