"""Smooth backfitting: project a kernel smooth onto the additive functions.

On a grid g with quadrature weights w_g, a component's coefficients θ(g) are the local
polynomial fit to its partial residuals. The other components enter those residuals as

    s(X_i) = Σ_g w_g K_h(g, X_i) θ(g)'z(X_i - g),

which for degree 0 is the lecture's integral against the two-way density.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.equations import Operator, identity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.iteration import Solver, run
from nplearn.additive.model import Model, read_model
from nplearn.additive.solution import System
from nplearn.additive.tuning import set_up
from nplearn.core.arrays import Array, Data, all_combinations, trapezoid_weights
from nplearn.core.cautions import check_count, check_option
from nplearn.core.options import Degree, KernelName, Missing
from nplearn.smoothing.kernels import KERNELS, kernel_named
from nplearn.smoothing.smoother import Smoother

MAX_GRID = 3_000


def projection(
    smoother: Smoother, support: Array, grid: int | None = None, boundary: bool = True
) -> Operator:
    """The operator from partial residuals to s: smooth onto the grid, and back."""
    g, w = quadrature(smoother, support, grid)
    window, mass = smoother.window, smoother.cells.mass
    area = w @ window.weights(g, smoother.placed)[0]
    if area.min() < 1e-6 * area.max():
        raise ValueError(f"the grid is too coarse for {window.bandwidth}: raise grid")
    # The boundary kernel integrates to one at every observation.
    whole = np.prod(window.h / window.kernel.peak)
    smoother = replace(smoother, boost=1 / (area if boundary else np.full_like(area, whole)))

    terms = smoother.monomials(g, 2 * smoother.degree, rescale=False)
    inverse = np.nan_to_num(smoother.invert(terms))  # an empty window carries no weight
    V = np.vstack(
        [smoother.coefficient_rows(terms, inverse, p) for p in range(len(smoother.basis))]
    )
    U = np.vstack([w[:, None] * terms[e] for e in smoother.basis]).T

    # Recentre, so that ∫ m f = 0 after every update.
    lift = U[:, : len(w)]
    one = lift.sum(axis=1)
    U = U - np.outer(one, mass @ U / (mass @ one))
    if len(V) > len(mass):
        U, V = U @ V, identity(len(mass))
    points = np.column_stack(
        [s.inverse(u) for s, u in zip(window.bandwidth.scales, g.T, strict=True)]
    )
    return Operator(smoother, U, V, points, lift)


def quadrature(smoother: Smoother, support: Array, grid: int | None) -> tuple[Array, Array]:
    """Trapezoid points and weights over a term's support, on its scales."""
    window = smoother.window
    low, high = window.place(support.T)
    single, automatic = len(low) == 1, window.bandwidth.automatic
    per_reach = 0.9 if not single else 1.5 if automatic else 1
    needed = (
        np.ceil(per_reach * (2 if window.kernel.power else 1) * (high - low) / window.reach) + 1
    )
    sizes = (
        np.full(len(low), grid)
        if grid
        else np.maximum(needed, 7 if automatic else 101 if single else 21)
    )
    if sizes.prod() > MAX_GRID * len(low) ** 2:
        raise ValueError(
            f"{window.bandwidth} over this range needs a grid of {sizes.prod():,.0f} points, and "
            f"the limit is {MAX_GRID * len(low) ** 2:,}. Use a larger "
            "bandwidth or 'auto', or a smaller grid"
        )
    axes = [np.linspace(a, b, int(size)) for a, b, size in zip(low, high, sizes, strict=True)]
    return all_combinations(axes), all_combinations(map(trapezoid_weights, axes)).prod(axis=1)


def smooth_system(
    model: Model, bandwidth: Any = "auto", degree: Any = "auto", variance: float | None = None
) -> System:
    """The default system on checked data, for the estimators that build on it."""
    return set_up(model, projection, degree, bandwidth, KERNELS["gaussian"], variance=variance)


def fit_smoothly(
    model: Model, bandwidth: Any = "auto", degree: Any = "auto", variance: float | None = None
) -> AdditiveFit:
    """The default fit on checked data."""
    return AdditiveFit(
        "Smooth backfitting", smooth_system(model, bandwidth, degree, variance).solution()
    )


def smooth_backfitting(
    X: Data,
    y: Data,
    *,
    degree: Degree = "auto",
    bandwidth: Any = "auto",
    kernel: KernelName = "gaussian",
    support: Any = None,
    grid: int | None = None,
    linear: Any = (),
    pairs: Any = (),
    boundary: bool = True,
    method: Solver = "auto",
    start: Any = None,
    sweeps: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Fit E[Y | X] = c + m₁(X₁) + ... + m_d(X_d) by smooth backfitting.

    The estimator of Mammen, Linton and Nielsen (1999) is the additive function
    closest to a full kernel smooth, in the norm of the estimated density. It is the
    additive estimator to use unless you have a reason for another.

    Parameters
    ----------
    X : array_like or DataFrame
        The covariates. Text, boolean, categorical and two-valued columns enter as
        linear terms.
    y : array_like
        The response.
    degree : {"auto", 0, 1, 2}
        Of the local polynomials; 0 is the estimator of Linton's lecture. ``"auto"``
        gives each term a local quadratic, or a straight line if that does as well. It
        means 1 when the bandwidth is a number.
    bandwidth : "auto", float, sequence, mapping or Bandwidth
        Numbers are in each covariate's own units, and with up to 2,000 rows nothing is
        then binned. ``"auto"`` may smooth a skewed covariate on another scale.
    kernel : {"gaussian", "epanechnikov", "biweight"}
        K, with K_h(u) = K(u / h) / h.
    support : (low, high), or one pair for each column, optional
        Where the integrals run; by default the range of the data.
    grid : int, optional
        Trapezoid points for each column. The default is 101 for a numeric bandwidth,
        or more if that would not resolve it; otherwise it follows the bandwidth.
    linear : names or positions
        Continuous columns that enter as straight lines.
    pairs : list of pairs of names or positions
        Columns that share one component of two variables.
    boundary : bool
        Whether to scale each observation's kernel to integrate to one over the support.
    method : {"auto", "direct", "gauss-seidel", "jacobi"}
        ``"auto"`` solves the equations directly, unless ``start`` or ``sweeps`` asks
        for the Gauss-Seidel iteration. An iteration keeps its ``history``.
    start : {"marginal", "zero", "integration"} or AdditiveFit, optional
        Where the iteration starts; by default at the marginal regressions.
    sweeps : int, optional
        Stop on purpose after this many sweeps, to see the iteration at work.
    weights : array_like, optional
        Sampling weights.
    groups : array_like, optional
        Cluster labels, for the standard errors and the choice of bandwidths.
    missing : {"raise", "drop"}
        What to do about rows with a missing value.

    See Also
    --------
    nplearn.textbook.smooth_backfitting
        The formula in a few lines of numpy, from lecture 8.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, size=(2000, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=2000)
    >>> fit = npl.smooth_backfitting(X, y)
    >>> fit.components[0]([-0.5, 0.5]).round(1)
    array([-1.,  1.])
    """
    check_option("boundary", boundary, (True, False))
    if grid is not None:
        check_count("grid", grid, 3)
    model = read_model(X, y, linear, pairs, weights=weights, groups=groups, missing=missing)
    concurvity = checked_concurvity(model)
    operator = partial(projection, grid=grid, boundary=boundary)
    system = set_up(model, operator, degree, bandwidth, kernel_named(kernel), support)
    return AdditiveFit(
        "Smooth backfitting", run(system, method, start, sweeps, prefer="direct"), concurvity
    )
