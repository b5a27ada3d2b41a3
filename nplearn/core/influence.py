"""The first-order error of some estimates, as a linear function of the errors in the data.

Every band is built from one. To first order an estimate's error is a sum Σ_i ψ_i, where ψ_i is
row i's influence. The terms have mean zero and are independent between rows or clusters, so the
variance is Σ_i ψ_i².

An ``Influence`` is used like the vector of errors that it stands for. If ``e`` is that of a
response and W is a smoother matrix, ``W @ e`` is that of the fit. If ``d`` is that of a generated
covariate, ``W @ (e - slope * d)`` is the expansion of lecture 16. So stages simply add.

No n-by-n matrix is formed. Each operation notes its transpose, and ``weights`` applies those in
reverse order, starting from the few estimates that are wanted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from nplearn.core.arrays import Array, Function, chunks, dense, dummies
from nplearn.core.spread import Spread

MOST_ENTRIES = 3_000_000  # in one matrix of weights; more estimates than fit are taken in turns
LONG_ROWS = 5_000  # past this length, a sparse product is quicker one row at a time


def _times(weights: Any, matrix: Any) -> Array:
    """``weights @ matrix``, with each row together in memory.

    A sparse product of several rows comes out a column at a time, and adding that to long rows
    is several times as slow as anything else here.
    """
    if sparse.issparse(matrix) and not sparse.issparse(weights) and max(matrix.shape) > LONG_ROWS:
        transposed = matrix.T
        return np.array([transposed @ row for row in weights])
    if matrix.shape[0] == 1:
        return dense(weights) * dense(matrix)  # numpy's own outer product is slow
    return np.ascontiguousarray(dense(weights @ matrix))


@dataclass(frozen=True, eq=False)
class Errors:
    """The random errors from which an influence starts."""

    root: Function  # from weights on them, (g, r), to a root of the covariance of the g sums
    df: Callable[[float | None], float]  # of a variance, given the parameters of the fit
    clusters: int  # how many of the root's columns, the first ones, are single clusters


@dataclass(frozen=True, eq=False)
class Influence:
    """The errors of ``size`` estimates: the sum of some linear maps of earlier influences.

    A map is given as a matrix, or as a function that takes weights on its outputs to weights on
    its inputs. With no ``inputs``, these are the ``errors`` themselves.
    """

    size: int
    errors: Errors
    inputs: tuple[tuple[Any, "Influence"], ...] = ()

    __array_ufunc__ = None  # so that numpy leaves ``array * influence`` to the methods below

    def through(self, transpose: Function, size: int) -> "Influence":
        """The influence of a linear function of these estimates, given by its transpose."""
        return Influence(size, self.errors, ((transpose, self),))

    def zero(self, size: int = 1) -> "Influence":
        """The influence of some numbers that have no error."""
        return sparse.csr_array((size, self.size)) @ self

    def __rmatmul__(self, matrix: Any) -> "Influence":
        matrix = matrix[None] if matrix.ndim == 1 else matrix
        return Influence(matrix.shape[0], self.errors, ((matrix, self),))

    def _repeated(self, size: int) -> "Influence":
        """One estimate stands for any number of copies, as in numpy's broadcasting."""
        return np.ones((size, 1)) @ self if self.size == 1 and size != 1 else self

    def __add__(self, other: "Influence") -> "Influence":
        size = max(self.size, other.size)
        # Each term gets the sum's weights unchanged.
        terms = tuple((np.asarray, term._repeated(size)) for term in (self, other))
        return Influence(size, self.errors, terms)

    def __mul__(self, factors: Array | float) -> "Influence":
        size = max(self.size, np.size(factors))
        return self._repeated(size).through(lambda weights: weights * factors, size)

    __rmul__ = __mul__

    def __sub__(self, other: "Influence") -> "Influence":
        return self + other * -1.0

    def __truediv__(self, divisors: Array | float) -> "Influence":
        return self * (1 / divisors)

    def __getitem__(self, which: Array | slice) -> "Influence":
        chosen = np.arange(self.size)[which]
        if len(chosen) == self.size and (chosen[1:] > chosen[:-1]).all():
            return self
        return dummies([(chosen, self.size)]) @ self

    def mean(self, axis: int = 0) -> "Influence":
        return np.full(self.size, 1 / self.size) @ self

    @property
    def T(self) -> "Influence":
        """Itself, as for any vector."""
        return self

    @cached_property
    def _depth(self) -> int:
        return max((1 + source._depth for _, source in self.inputs), default=0)

    @cached_property
    def _widest(self) -> int:
        return max([self.size, *(source._widest for _, source in self.inputs)])

    def _pull_back(self, start: Any) -> Array:
        pending = {self: start}
        while True:
            # Take the one that is most steps from the errors. Nothing else that is pending was
            # computed from it, so it will get no more weights.
            latest = max(pending, key=lambda influence: influence._depth)
            weights = pending.pop(latest)
            if not latest.inputs:
                return dense(weights)
            for step, source in latest.inputs:
                earlier = step(dense(weights)) if callable(step) else _times(weights, step)
                pending[source] = pending[source] + earlier if source in pending else earlier

    def weights(self) -> Array:
        """A row for each estimate, with its weight on each of the ``errors``."""
        estimates = sparse.eye_array(self.size, format="csr")
        turns = chunks(self.size, max(MOST_ENTRIES // self._widest, 1))
        return np.vstack([self._pull_back(estimates[turn]) for turn in turns])

    def spread(self, centre: Array, edf: float | None = None) -> Spread:
        """The sampling distribution of these estimates, whose values are ``centre``."""
        root = self.errors.root(np.nan_to_num(self.weights()))
        root = np.where(np.isnan(centre)[:, None], np.nan, root)
        return Spread(centre, root, self.errors.df(edf), self.errors.clusters)


# A linear function that is written for data gives its influence too, when it is passed one.
Linear = TypeVar("Linear", Array, Influence)
