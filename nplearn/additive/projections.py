"""The two population maps from any function to an additive one, on a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nplearn.core.arrays import Array, trapezoid_weights
from nplearn.core.cautions import check_option

OnGrid = Callable[..., ArrayLike] | ArrayLike
MAX_GRID_POINTS = 20_000_000  # each array on the grid then takes 160 MB

Measure = Literal["joint", "product"]


@dataclass(frozen=True, eq=False)
class Projection:
    """An additive function on a grid: ``intercept`` plus one of ``components`` for each axis.

    ``mass`` is the probability of each grid point under the density given, so that
    ``(mass * u * v).sum()`` is the inner product E[u(X) v(X)].
    """

    intercept: float
    components: tuple[Array, ...]
    mass: Array

    @property
    def values(self) -> Array:
        """The function at every point of the grid."""
        return self.intercept + reduce(np.add.outer, self.components)


def _on_grid(function: OnGrid, density: OnGrid, grid: Sequence[ArrayLike]) -> tuple[Array, Array]:
    """The function's values and the probability of each grid point."""
    axes = [np.asarray(axis, dtype=float) for axis in grid]
    if len(axes) < 2 or any(a.ndim != 1 or len(a) < 2 or not (np.diff(a) > 0).all() for a in axes):
        raise ValueError("grid must be a list of two or more increasing vectors")
    shape = tuple(map(len, axes))
    if np.prod(shape, dtype=float) > MAX_GRID_POINTS:
        raise ValueError(f"a grid of shape {shape} passes the limit of {MAX_GRID_POINTS:,} points")
    mesh = np.meshgrid(*axes, indexing="ij")
    m, f = (
        np.broadcast_to(np.asarray(g(*mesh) if callable(g) else g, dtype=float), shape)
        for g in (function, density)
    )
    if not (np.isfinite(m).all() and np.isfinite(f).all() and (f >= 0).all() and f.any()):
        raise ValueError(
            "function and density must be finite, and density not negative nor all zero"
        )
    mass = f * reduce(np.multiply.outer, map(trapezoid_weights, axes))
    return m, mass / mass.sum()


def _keep(values: Array, *axes: int) -> Array:
    """Sum over all the other axes."""
    return values.sum(axis=tuple(a for a in range(values.ndim) if a not in axes))


def additive_projection(function: OnGrid, density: OnGrid, grid: Sequence[ArrayLike]) -> Projection:
    """The additive function nearest to ``function`` in mean square: backfitting's target.

    It solves m_a = E[m | X_a] - c - Σ_{b≠a} E[m_b | X_a], with E m_a = 0.

    Parameters
    ----------
    function, density : callable or array
        Functions of d arguments, or their values on the grid. The density need not
        integrate to one.
    grid : sequence of d increasing vectors

    See Also
    --------
    nplearn.textbook.additive_projection
        The formula in a few lines of numpy, from lecture 9.

    Examples
    --------
    >>> x = np.linspace(0, 1, 3)
    >>> npl.additive_projection(np.multiply, 1, [x, x]).components[0].round(3) + 0
    array([-0.25,  0.  ,  0.25])
    """
    m, mass = _on_grid(function, density, grid)
    c, d = float((mass * m).sum()), m.ndim
    marginals = [_keep(mass, a) for a in range(d)]
    # Adding p p' to each diagonal block imposes E m_a = 0.
    blocks = [[np.diag(p) + np.outer(p, p) + np.diag(p == 0)] * d for p in marginals]
    for a, b in combinations(range(d), 2):
        blocks[a][b] = _keep(mass, a, b)
        blocks[b][a] = blocks[a][b].T
    right = np.concatenate([_keep(mass * (m - c), a) for a in range(d)])
    A = np.block(blocks)
    size = np.sqrt(A.diagonal())
    scaled = A / size / size[:, None]
    if np.linalg.eigvalsh(scaled)[0] < 1e-12:
        raise ValueError(
            "under this density one variable is a function of the others (exact concurvity)"
        )
    solved = np.linalg.solve(scaled, right / size) / size
    return Projection(c, tuple(np.split(solved, np.cumsum(m.shape)[:-1])), mass)


def integration_projection(
    function: OnGrid, density: OnGrid, grid: Sequence[ArrayLike], *, measure: Measure = "joint"
) -> Projection:
    """The integration map, c + Σ_a (g_a - E g_a) with g_a = ∫ m dQ_{-a}.

    It is idempotent, but self-adjoint only under a product measure.

    Parameters
    ----------
    function, density, grid
        As in :func:`additive_projection`.
    measure : {"joint", "product"}
        Q_{-a} is the joint distribution of the other variables, as in the estimator, or
        the product of their marginals. For two variables these are the same. The
        constant c is the mean of the E g_a.

    See Also
    --------
    nplearn.textbook.integration_projection
        The formula in a few lines of numpy, from lecture 9.

    Examples
    --------
    >>> x = np.linspace(0, 1, 3)
    >>> npl.integration_projection(np.multiply, 1, [x, x]).intercept
    0.25
    """
    check_option("measure", measure, Measure)
    m, mass = _on_grid(function, density, grid)
    marginals = [_keep(mass, a) for a in range(m.ndim)]
    Q = mass if measure == "joint" else reduce(np.multiply.outer, marginals)
    g = [_keep(m * Q.sum(axis=a, keepdims=True), a) for a in range(m.ndim)]
    means = [g_a @ p for g_a, p in zip(g, marginals, strict=True)]
    return Projection(
        float(np.mean(means)), tuple(g_a - c for g_a, c in zip(g, means, strict=True)), mass
    )
