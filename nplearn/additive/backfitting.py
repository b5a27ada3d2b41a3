"""Ordinary backfitting: m_a = W*_a (y - Σ_{b≠a} m_b), with W* = (I - 11'/n) W."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg

from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.equations import IDENTITY, Equations, Operator
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.iteration import Solver, Start, solve_by
from nplearn.additive.solution import Solution, solution_of
from nplearn.additive.terms import read_terms
from nplearn.additive.tuning import set_up
from nplearn.additive.unbinning import data_for
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_option
from nplearn.core.options import (
    AutoBandwidths,
    Bandwidths,
    Degree,
    KernelName,
    Keys,
    Missing,
    Pairs,
)
from nplearn.smoothing.kernels import kernel_named
from nplearn.smoothing.smoother import Smoother

MAX_MATRIX_BINS = 6_000  # a term's smoother matrix then takes 300 MB
MAX_EIGENVALUES = 3_000  # the work grows as the cube

Method = Literal[Solver, "closed-form"]


def recentred(smoother: Smoother, support: Array) -> Operator:
    """W*: the smoother matrix at the data, less its mean row."""
    nodes, mass = smoother.bins.nodes, smoother.bins.mass
    if len(mass) > MAX_MATRIX_BINS:
        raise ValueError(
            f"{smoother.window.bandwidth} needs {len(mass):,} bins, and the limit is "
            f"{MAX_MATRIX_BINS:,}. Use a larger bandwidth, or smooth_backfitting"
        )
    W = smoother.rows(nodes)
    W -= mass @ W / mass.sum()
    return Operator(smoother, W, IDENTITY, smoother.placed, IDENTITY)


def closed_form(equations: Equations) -> Solution:
    """For two covariates, m₁ = {I - (I - W₁*W₂*)⁻¹ (I - W₁*)} y, and likewise m₂."""
    crossed, data, (first, second) = equations.crossed, data_for(equations), equations.operators
    one, two = crossed.blocks[:2]
    # On binned data a smoother reaches the other's bins through the two-way table.
    W1, W2 = first.U @ crossed.N[0][1], second.U @ crossed.N[1][0]
    y1, y2 = first.U @ data.sums[one], second.U @ data.sums[two]
    m1 = np.linalg.solve(np.eye(len(W1)) - W1 @ W2, y1 - W1 @ y2)
    m2 = np.linalg.solve(np.eye(len(W2)) - W2 @ W1, y2 - W2 @ y1)
    return solution_of(equations, data, equations.ending_at(np.r_[m1, m2], data.sums))


def backfitting(
    X: Data,
    y: Data,
    *,
    degree: Degree = "auto",
    bandwidth: AutoBandwidths = "auto",
    kernel: KernelName = "gaussian",
    linear: Keys = (),
    pairs: Pairs = (),
    method: Method = "auto",
    start: Start | AdditiveFit = None,
    sweeps: int | None = None,
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Fit an additive model by smoothing partial residuals at the observations.

    This is the algorithm of Buja, Hastie and Tibshirani (1989), with the recentred
    smoothers of Opsomer and Ruppert (1997). A component's value at a new point is the
    smooth of its partial residuals there.

    Parameters
    ----------
    method : {"auto", "gauss-seidel", "jacobi", "direct", "closed-form"}
        ``"direct"`` solves the nd-by-nd system, of up to 8,000 unknowns, and
        ``"closed-form"`` is for two smooth terms. An iteration that does not converge
        warns. ``"auto"`` is Gauss-Seidel, finished by the direct solution if need be.
    X, y, degree, bandwidth, kernel, linear, pairs, start, sweeps, weights, groups, missing
        As in :func:`smooth_backfitting`.

    See Also
    --------
    nplearn.textbook.backfitting, nplearn.textbook.backfitting_direct
        The formula in a few lines of numpy, from lecture 7.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(200, 2))
    >>> fit = npl.backfitting(X, X @ [2, 3], bandwidth=0.1)
    >>> fit.converged, fit.predict([[0.5, 0.5]]).round(6)
    (True, array([2.5]))
    """
    check_option("method", method, Method)
    terms = read_terms(X, y, linear, pairs, weights=weights, groups=groups, missing=missing)
    concurvity = checked_concurvity(terms)
    # The components solve m_a = W*_a (y - Σ_{b≠a} m_b). Lecture 7's sweep is Equations.iterate.
    equations = set_up(terms, recentred, degree, bandwidth, kernel_named(kernel))
    if method != "closed-form":
        start = "marginal" if start is None and method == "auto" else start
        solution = solve_by(method, equations, start, sweeps)
    elif len(terms.smooth) == 2 and not terms.linear and start is None and sweeps is None:
        solution = closed_form(equations)
    else:
        raise ValueError(
            "method='closed-form' is for exactly two smooth terms, with no start or sweeps"
        )
    return AdditiveFit("Backfitting", solution, concurvity)


@dataclass(frozen=True)
class Convergence:
    """The factor by which each sweep finally multiplies the error; below one converges.

    ``norm`` is the spectral norm of W₁*W₂* for two covariates, and NaN otherwise. A
    norm below one is sufficient for convergence, but not necessary.
    """

    gauss_seidel: float
    jacobi: float
    norm: float


def backfitting_convergence(
    X: Data,
    *,
    bandwidth: Bandwidths,
    degree: Degree = "auto",
    kernel: KernelName = "gaussian",
    linear: Keys = (),
) -> Convergence:
    """Whether :func:`backfitting` converges on these covariates, and how fast.

    The answer does not depend on y. It takes the eigenvalues of a matrix with up to
    3,000 rows, so for a large sample pass the ``bandwidth`` of an automatic fit.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(100, 1)) + 0.5 * rng.uniform(size=(100, 3))
    >>> rates = npl.backfitting_convergence(X, bandwidth=0.3)
    >>> rates.gauss_seidel < 1 < rates.jacobi
    True
    """
    if isinstance(bandwidth, str):
        raise ValueError(
            f"bandwidth must be numbers or a fit's bandwidth, as there is no y; got {bandwidth!r}"
        )
    equations = set_up(
        read_terms(X, None, linear), recentred, degree, bandwidth, kernel_named(kernel)
    )
    if (size := equations.crossed.size) > MAX_EIGENVALUES:
        raise ValueError(
            f"this needs {size:,} eigenvalues, and the limit is {MAX_EIGENVALUES:,}. "
            "Pass the bandwidth of an automatic fit"
        )
    A = equations.matrix()
    # A sweep solves with the lower triangle (Gauss-Seidel) or the diagonal (Jacobi).
    sweeps = linalg.solve_triangular(A, np.triu(A, 1), lower=True), A - np.eye(len(A))
    gauss_seidel, jacobi = (float(np.abs(linalg.eigvals(B)).max()) for B in sweeps)
    norm = np.nan
    if len(equations.smoothers) == 2 and not equations.crossed.terms.linear:
        (first, second), crossed = equations.operators, equations.crossed
        product = first.U @ (crossed.N[0][1] @ second.U)
        left, right = (np.sqrt(bins.mass) for bins in crossed.bins)
        norm = float(np.linalg.norm(left[:, None] * product * right, 2))
    return Convergence(gauss_seidel, jacobi, norm)
