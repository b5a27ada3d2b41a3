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


@cache
def add(e: Exponent, f: Exponent) -> Exponent:
    """The exponent of the product of two monomials."""
    return tuple(p + q for p, q in zip(e, f, strict=True))


@cache
def _factors(k: int, degree: int) -> list[tuple[int, int]]:
    """Each monomial after the constant as an earlier one, by its position, times one variable."""
    found, factors = exponents(k, degree), []
    for e in found[1:]:
        j = next(j for j, power in enumerate(e) if power)
        factors.append((found.index((*e[:j], e[j] - 1, *e[j + 1 :])), j))
    return factors


def weighted_monomials(K: Array, u: list[Array], degree: int) -> Array:
    """K times each monomial of the differences u, stacked in the order of ``exponents``."""
    factors = _factors(len(u), degree)
    terms = np.empty((1 + len(factors), *K.shape))
    terms[0] = K
    for term, (earlier, j) in zip(terms[1:], factors, strict=True):
        np.multiply(terms[earlier], u[j], out=term)
    return terms


@cache
def products(k: int, degree: int) -> Array:
    """Where the product of each two monomials stands among those of twice the degree.

    So ``moments[products(k, degree)]`` is the matrix Σ K z z'.
    """
    basis, found = exponents(k, degree), exponents(k, 2 * degree)
    return np.array([[found.index(add(e, f)) for f in basis] for e in basis])


def _as_index(positions: list[int]) -> Array | slice:
    """A slice if they follow one another, as they do for one variable. It copies nothing."""
    first, end = positions[0], positions[-1] + 1
    return slice(first, end) if positions == list(range(first, end)) else np.array(positions)


@cache
def _lowered(k: int, degree: int, j: int) -> list[list[Array | slice]]:
    """For t = 0, 1, ...: the monomials whose power of u_j is over t, and each with one less."""
    found, steps = exponents(k, degree), []
    for t in range(degree):
        higher = [e for e in found if e[j] > t]
        lower = [(*e[:j], e[j] - 1, *e[j + 1 :]) for e in higher]
        steps.append([_as_index([*map(found.index, own)]) for own in (higher, lower)])
    return steps


def moved(sums: Array, shifts: Array, degree: int) -> Array:
    """From sums of the monomials of u, stacked on the first axis, to those of u - shift.

    ``shifts`` has a row for each variable. This is the binomial theorem, taken one factor
    u - shift at a time as in Pascal's triangle. ``sums`` is overwritten.
    """
    for j, shift in enumerate(shifts):
        for higher, lower in _lowered(len(shifts), degree, j):
            sums[higher] -= shift * sums[lower]
    return sums


def inverse_moments(moments: Array, where: Array, ridge: Array, rows: int | None = None) -> Array:
    """The inverses of the matrices Σ K z z', or their first ``rows``; NaN for an empty window.

    The matrices are ``moments[where]``, of shape (P, P, ...), and the result has shape
    (rows, P, ...). ``ridge`` is added to the diagonal. Where the data cannot determine the higher
    coefficients a tiny ridge is added too, so that the degree falls by itself.
    """
    M, P = moments.take(where, axis=0), len(where)
    total, diagonal = M[0, 0], M.reshape(P * P, *M.shape[2:])[:: P + 1]
    is_empty = ~(total > 1e-100)
    if ridge.any():
        diagonal += ridge.reshape(ridge.shape + (1,) * (diagonal.ndim - ridge.ndim))
        diagonal[1:] *= 1 + 1e-12
    elif P > 1:
        M[:, :, is_empty] = np.eye(P)[:, :, None]
        volume = np.linalg.det(np.moveaxis(M / total, (0, 1), (-2, -1)))
        degenerate = volume <= 1e-13 * np.maximum(diagonal / total, 1e-6).prod(axis=0)
        diagonal[1:] += 1e-9 * (total + diagonal[1:]) * degenerate
    if is_empty.any():
        M[:, :, is_empty] = np.nan
    return _inverses(M, rows or P)


def _inverses(M: Array, rows: int) -> Array:
    """Some first rows of the inverses of positive definite matrices (P, P, ...), which it spoils.

    On thousands of tiny matrices this is several times as fast as ``np.linalg.inv``. A fit needs
    only the first row, which is quicker still.
    """
    P = len(M)
    # Eliminate the last coefficient, then the one before. Row p keeps the multiples that did it.
    for p in range(P - 1, 0, -1):
        M[p, :p] /= -M[p, p]
        M[:p, :p] += M[:p, p, None] * M[p, :p]
    # Then put them back, one at a time, by the formula for a partitioned inverse.
    inverse = np.empty((rows, *M.shape[1:]))
    inverse[0, 0] = 1 / M[0, 0]
    for p in range(1, P):
        (inverse[:p, :p] * M[p, :p]).sum(axis=1, out=inverse[:p, p])
        if p < rows:
            inverse[p, :p] = inverse[:p, p]
            inverse[p, p] = 1 / M[p, p] + (inverse[p, :p] * M[p, :p]).sum(axis=0)
    return inverse
