"""The algebra of a local polynomial fit: weighted monomials and their moments."""

from functools import cache

import numpy as np

from nplearn.core.arrays import Array

Exponent = tuple[int, ...]


@cache
def exponents(k: int, degree: int) -> list[Exponent]:
    """Monomials in k variables: the constant, each variable, then higher powers."""
    if k == 0:
        return [()]
    found = [(p, *rest) for p in range(degree + 1) for rest in exponents(k - 1, degree - p)]
    return sorted(found, key=lambda e: (sum(e), [-p for p in e]))


def weighted_monomials(K: Array, u: list[Array], degree: int) -> dict[Exponent, Array]:
    """K times each monomial of the differences u, up to ``degree``."""
    constant, *higher = exponents(len(u), degree)
    terms = {constant: K}
    for e in higher:
        j = next(j for j, power in enumerate(e) if power)
        terms[e] = terms[(*e[:j], e[j] - 1, *e[j + 1 :])] * u[j]
    return terms


@cache
def add(e: Exponent, f: Exponent) -> Exponent:
    """The exponent of the product of two monomials."""
    return tuple(p + q for p, q in zip(e, f, strict=True))


def inverse_moments(moments: dict[Exponent, Array], basis: list[Exponent], ridge: Array) -> Array:
    """The inverse of Σ K z z' at each point, shape (..., P, P); NaN for an empty window.

    ``ridge`` is added to the diagonal. Where the data cannot determine the higher
    coefficients a tiny ridge is added too, so that the degree falls by itself.
    """
    P, total = len(basis), moments[basis[0]]
    empty = ~(total > 1e-100)
    per_total = 1 / np.where(empty, np.nan, total)
    if P == 1:
        return per_total[..., None, None]
    M = np.array([[moments[add(e, f)] for f in basis] for e in basis])
    diagonal = np.einsum("pp...->p...", M)
    diagonal.T[:] += ridge
    M *= per_total
    M[:, :, empty] = np.eye(P)[:, :, None]
    if ridge.any():
        diagonal[1:] *= 1 + 1e-12
    else:
        volume = np.linalg.det(np.moveaxis(M, (0, 1), (-2, -1)))
        degenerate = volume <= 1e-13 * np.maximum(diagonal, 1e-6).prod(axis=0)
        diagonal[1:] += 1e-9 * (1 + diagonal[1:]) * degenerate
    return np.moveaxis(_inverses(M) * per_total, (0, 1), (-2, -1))


def _inverses(M: Array) -> Array:
    """Gauss-Jordan elimination, in place, of positive definite matrices (P, P, ...).

    On thousands of tiny matrices this is several times as fast as ``np.linalg.inv``.
    """
    for p in range(len(M)):
        pivot, column = 1 / M[p, p], M[:, p].copy()
        M[:, p], M[p, p], column[p] = 0, 1, 0
        M[p] *= pivot
        M -= column[:, None] * M[p]
    return M
