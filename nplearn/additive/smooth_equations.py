"""The equations of smooth backfitting, which project a kernel smooth onto additive functions.

On a grid g with quadrature weights w_g, a component's coefficients θ(g) are the local
polynomial fit to its partial residuals. The other components enter those residuals as

    s(X_i) = Σ_g w_g K_h(g, X_i) θ(g)'z(X_i - g),

which for degree 0 is the lecture's integral against the two-way density.
"""

from dataclasses import replace
from math import ceil, prod
from typing import Any

import numpy as np

from nplearn.additive.equations import IDENTITY, Equations, Operator
from nplearn.additive.solution import Solution, solve
from nplearn.additive.terms import Terms
from nplearn.additive.tuning import set_up
from nplearn.core.arrays import Array, all_combinations, trapezoid_weights
from nplearn.core.options import Degree
from nplearn.smoothing.kernels import GAUSSIAN
from nplearn.smoothing.smoother import Smoother

MAX_GRID = 3_000  # points for one column; each is an unknown of the equations, or several


def smooth_and_back(
    smoother: Smoother, support: Array, grid: int | None = None, boundary: bool = True
) -> Operator:
    """The operator from partial residuals to s, as in ``textbook.smooth_and_back``."""
    g, w = quadrature(smoother, support, grid)
    window, mass = smoother.window, smoother.bins.mass
    weighted = smoother.monomials(g, 2 * smoother.degree, rescale=False)
    area = w @ weighted[0]
    if area.min() < 1e-6 * area.max():
        raise ValueError(f"the grid is too coarse for {window.bandwidth}: raise grid")
    # The boundary kernel integrates to one at every observation.
    if not boundary:
        area = np.full_like(area, np.prod(window.h[window.continuous] / window.kernel.peak))
    smoother = replace(smoother, boost=1 / area)
    weighted *= smoother.boost

    # V fits a local polynomial at each grid point, and U averages those back at the data.
    inverse = smoother.invert(weighted)
    inverse[np.isnan(inverse)] = 0  # an empty window carries no weight
    V: Any = smoother.coefficient_rows(weighted, inverse).swapaxes(0, 1).reshape(-1, len(mass))
    U = (w[:, None] * weighted[: len(smoother.basis)]).reshape(V.shape).T

    # Recentre, so that ∫ m f = 0 after every update.
    lift = U[:, : len(w)]
    one = lift.sum(axis=1)
    U = U - one[:, None] * (mass @ U / (mass @ one))
    if len(V) > len(mass):
        U, V = U @ V, IDENTITY
    return Operator(smoother, U, V, g, lift)


def quadrature(smoother: Smoother, support: Array, grid: int | None) -> tuple[Array, Array]:
    """Trapezoid points and weights over a term's support, on its scales."""
    window = smoother.window
    ends, h = window.place(support.T).T[window.continuous], window.gaussian_h[window.continuous]
    single, automatic = len(ends) == 1, smoother.plan.safeguards
    per_bandwidth = 0.9 if not single else 1.5 if automatic else 1
    per_bandwidth *= 2 if window.kernel.power else 1
    least = 7 if automatic else 101 if single else 21
    sizes = [
        grid or max(ceil(per_bandwidth * (high - low) / own) + 1, least)
        for (low, high), own in zip(ends, h, strict=True)
    ]
    if prod(sizes) > MAX_GRID * len(ends) ** 2:
        raise ValueError(
            f"{window.bandwidth} over this range needs a grid of {prod(sizes):,} points, and "
            f"the limit is {MAX_GRID * len(ends) ** 2:,}. Use a larger "
            "bandwidth or 'auto', or a smaller grid"
        )
    axes = [np.linspace(low, high, size) for (low, high), size in zip(ends, sizes, strict=True)]
    weights = list(map(trapezoid_weights, axes))
    if len(window.columns) == 1:
        return axes[0][:, None], weights[0]
    if window.is_by_level:
        axes.append(np.arange(len(window.columns[1].levels)))
        weights.append(np.ones(len(axes[1])))
    return all_combinations(axes), all_combinations(weights).prod(axis=1)


def smooth_equations(
    terms: Terms, bandwidth: Any = "auto", degree: Degree = "auto", **known: Any
) -> Equations:
    """The default equations on checked data. The other keywords go to ``set_up``."""
    return set_up(terms, smooth_and_back, degree, bandwidth, GAUSSIAN, **known)


def solve_smoothly(
    terms: Terms, bandwidth: Any = "auto", degree: Degree = "auto", **known: Any
) -> Solution:
    """The solution of those equations."""
    return solve(smooth_equations(terms, bandwidth, degree, **known))
