"""Smooth backfitting, the additive estimator of lecture 8."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.families import IDENTITY, Family, FamilyName, family_named
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.iteration import Solver, Start, solve_by
from nplearn.additive.links import Response, fit_with_link
from nplearn.additive.scoring import Solve
from nplearn.additive.separation import suited_to
from nplearn.additive.smooth_equations import smooth_and_back
from nplearn.additive.solution import Solution
from nplearn.additive.terms import Terms
from nplearn.additive.tuning import set_up
from nplearn.core.arrays import Data
from nplearn.core.cautions import check_count, check_option
from nplearn.core.options import AutoBandwidths, Degree, KernelName, Keys, Missing, Pairs
from nplearn.core.sample import read_sample
from nplearn.smoothing.kernels import kernel_named


def smooth_backfitting(
    X: Data,
    y: Data,
    *,
    family: FamilyName = "gaussian",
    offset: Data = None,
    degree: Degree = "auto",
    bandwidth: AutoBandwidths = "auto",
    kernel: KernelName = "gaussian",
    support: ArrayLike | None = None,
    grid: int | None = None,
    linear: Keys = (),
    pairs: Pairs = (),
    absorb: Data = None,
    boundary: bool = True,
    method: Solver = "auto",
    start: Start | AdditiveFit = None,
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
    family : {"gaussian", "binomial", "probit", "poisson"}
        What is additive: the mean of y, its logit, its probit or its logarithm. A binary family
        also takes shares, and ``"poisson"`` any y that is not negative. Bands do not rely on the
        family's variance.
    offset : array_like, optional
        A known part of the index, such as the logarithm of a count's exposure.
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
        Columns that share one component of two variables. If one is a category, the other gets
        a curve for each level, with one bandwidth for all.
    absorb : array_like or DataFrame, optional
        One or two columns of labels, each level of which gets a fixed effect. In a panel you
        will usually want to pass the units as ``groups`` too.
    boundary : bool
        Whether to scale each observation's kernel to integrate to one over the support.
    method : {"auto", "direct", "gauss-seidel", "jacobi"}
        ``"auto"`` solves the equations as one system, unless ``start`` or ``sweeps`` asks
        for the Gauss-Seidel iteration. An iteration keeps its ``history``.
    start : {"marginal", "zero", "integration"} or AdditiveFit, optional
        Where the iteration starts; by default at the marginal regressions.
    sweeps : int, optional
        Stop on purpose after this many sweeps, to see the iteration at work. Any band is
        still that of the estimate to which the sweeps would converge.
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
    nplearn.textbook.local_scoring, nplearn.textbook.curves_by_group, nplearn.textbook.fixed_effects
        Lecture 18's forms for ``family``, for a pair with a category, and for ``absorb``.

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
    link = family_named(family)
    if link is not IDENTITY and (start is not None or sweeps is not None):
        raise ValueError("start and sweeps apply only to family='gaussian'")
    sampling = {"weights": weights, "groups": groups, "absorb": absorb, "offset": offset}
    sample = suited_to(link, read_sample({"X": X}, y, missing=missing, **sampling))
    # Each term gets an operator S_a, which smooths onto a grid and back to the data. The
    # components solve s_a = S_a (y - Σ_{b≠a} s_b). Lecture 8's sweep is Equations.iterate.
    operator, K = partial(smooth_and_back, grid=grid, boundary=boundary), kernel_named(kernel)

    def solve(terms: Terms, bandwidth: Any, **known: Any) -> Solution:
        equations = set_up(terms, operator, degree, bandwidth, K, support, **known)
        return solve_by(method, equations, start, sweeps)

    return fit_terms(Terms.of(sample, linear, pairs), link, bandwidth, solve)


def fit_terms(terms: Terms, family: Family, bandwidth: Any, solve: Solve) -> AdditiveFit:
    """Check the terms and fit them. Bands are made when one is needed, in correction.py."""
    terms.check_size()
    name, concurvity = "Smooth backfitting", checked_concurvity(terms)
    if family is IDENTITY:
        return AdditiveFit(name, solve(terms, bandwidth), concurvity)
    # Lecture 18: the same equations, solved again and again for a working response.
    solution = fit_with_link(family, terms, bandwidth, solve)
    return AdditiveFit(name, solution, concurvity, linked=Response(terms.sample, family))
