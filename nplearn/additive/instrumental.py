"""The instrumental-variable estimator, whose instrument is Z = f_a f_{-a} / f.

Weighting by Z makes X_a independent of the other covariates, so a one-dimensional
smooth of y then has no omitted-variable bias.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from nplearn.additive.averaging import (
    Average,
    SmoothStart,
    fit_by_averaging,
    joint_bins,
    own_bandwidths,
    spreads,
)
from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.terms import Terms, read_terms
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_option
from nplearn.core.options import AutoBandwidths, Bandwidths, Degree, KernelName, Keys, Missing
from nplearn.smoothing.bandwidth import Bandwidth
from nplearn.smoothing.fast.bins import Bins, fine_bins
from nplearn.smoothing.fast.lattice import MOST_COLUMNS
from nplearn.smoothing.kernel_sums import Kernels
from nplearn.smoothing.kernels import kernel_named
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

KnownDensity = Callable[[Array, list[int]], Array]


def _marginal_and_conditional(
    f: Callable[[list[int]], Array], columns: list[int]
) -> tuple[Array, Array]:
    """f_a and f / f_{-a} for each column a, from the joint density f of any list of columns."""
    once = cache(lambda *some: f(list(some)))
    conditional = [once(*columns) / once(*(j for j in columns if j != a)) for a in columns]
    return np.column_stack([once(a) for a in columns]), np.column_stack(conditional)


def estimated_densities(terms: Terms, pilot: Window, plan: Plan) -> tuple[Array, Array]:
    """f_a and the conditional density f / f_{-a} at each observation, both (n, d)."""
    # Binning adds a share of the smoothing bias, and numeric bandwidths leave all of that in.
    d, sample = len(pilot.columns), terms.sample.select(terms.smooth_columns)
    if d <= MOST_COLUMNS:  # the sums can go through a lattice, so any number of bins will do
        bins = fine_bins(sample, pilot, plan, 0 if d == 1 else 3 if plan.safeguards else 6)
    else:
        bins = joint_bins(terms, pilot, plan, 3)

    def f(columns: list[int]) -> Array:
        own = replace(bins, nodes=bins.nodes[:, columns])
        kernels = Kernels(pilot.select(columns), own, plan.binned)
        return kernels.mean(own.nodes)[bins.index] if columns else np.ones(len(sample))

    return _marginal_and_conditional(f, list(range(d)))


def known_densities(terms: Terms, density: KnownDensity) -> tuple[Array, Array]:
    """The same from ``density(X[:, columns], columns)``."""

    def f(columns: list[int]) -> Array:
        values = (
            np.asarray(density(terms.sample.X[:, columns], columns))
            if columns
            else np.ones(len(terms.sample))
        )
        if values.shape != (len(terms.sample),) or not (values > 0).all():
            raise ValueError(
                "density must give one positive value for each row; "
                f"for the columns {columns} it did not"
            )
        return values

    smooth = terms.smooth_columns
    return _marginal_and_conditional(f, smooth)


def internal_rows(window: Window, bins: Bins, n: int, points: Array) -> Array:
    """The printed formula: g(x) = mean of K_h(x - X_ai) Y_i / f(X_ai | X_-ai)."""
    return window.density(points, bins.nodes) / n


def _pilot_bandwidth(terms: Terms, own: Bandwidth, stretch: float) -> Bandwidth:
    """A little narrower than the normal reference rule, as the bias of Z does not average out."""
    spread = spreads(terms, own)
    return replace(own, values=0.8 * stretch * spread * len(terms.sample) ** (-1 / (4 + len(own))))


def instrumental(
    X: Data,
    y: Data,
    *,
    degree: Degree = "auto",
    bandwidth: AutoBandwidths = "auto",
    pilot_bandwidth: Bandwidths | None = None,
    density: KnownDensity | None = None,
    center: bool = True,
    adjust: bool | None = None,
    kernel: KernelName = "gaussian",
    linear: Keys = (),
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Fit an additive model by the estimator of Kim, Linton and Hengartner (1999).

    It estimates g_a(x) = E[ZY | X_a = x] / E[Z | X_a = x], with Z = f_a f_{-a} / f.
    ``fit.partial_means`` holds the g_a before centring. With numeric bandwidths this is
    the estimator of Linton's lecture. With automatic ones, ``degree`` and ``adjust`` mend
    its two large biases.

    Parameters
    ----------
    degree : {"auto", 0, 1}
        0 is the internally normalised smooth of Linton's lecture. 1 is a local line with
        weights Z, which has no boundary bias. ``"auto"`` means 1 with automatic
        bandwidths, and 0 with numbers.
    pilot_bandwidth : float, sequence or mapping, optional
        For the densities. By default ``bandwidth`` if that is numeric, and otherwise
        near the normal reference rule.
    density : callable, optional
        Known densities: ``density(X[:, columns], columns)`` is the joint density of the
        columns at those positions.
    center : bool
        Whether to subtract the mean of y first, so that a shift of y moves only the
        intercept. ``center=False`` with degree 0 is the formula as printed.
    adjust : bool, optional
        Whether to subtract smooth backfitting's estimate of the other components from y.
        An exact instrument averages them to zero anyway. An estimated one does not, and
        with three or more correlated covariates leaves most of their bias in. By default
        True with automatic bandwidths, and False with numbers.
    X, y, bandwidth, kernel, linear, weights, groups, missing
        As in :func:`smooth_backfitting`, which also supplies the linear coefficients.

    See Also
    --------
    nplearn.textbook.instrumental
        The formula in a few lines of numpy, from lecture 6.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(2000, 2))
    >>> fit = npl.instrumental(X, X @ [2, 3] + 0.1 * rng.normal(size=2000))
    >>> fit.components[0].derivative([0.5]).round(0)
    array([2.])
    """
    check_option("degree", degree, ("auto", 0, 1))
    check_option("center", center, (True, False))
    check_option("adjust", adjust, (None, True, False))
    if density is not None and pilot_bandwidth is not None:
        raise ValueError(
            "pilot_bandwidth is for estimated densities; leave it out when density is known"
        )
    terms = read_terms(X, y, linear, weights=weights, groups=groups, missing=missing)
    concurvity, K = checked_concurvity(terms), kernel_named(kernel)
    own = own_bandwidths(terms, bandwidth, 0 if degree == 0 else 1, K)
    plan = Plan.of(bandwidth, len(terms.sample))
    order = int(plan.safeguards) if degree == "auto" else int(degree)

    if density is not None:
        marginal, conditional = known_densities(terms, density)
    else:
        if pilot_bandwidth is not None:
            b = terms.read_bandwidth(pilot_bandwidth, "pilot_bandwidth")
        else:
            b = _pilot_bandwidth(terms, own, K.stretch) if plan.safeguards else own
        marginal, conditional = estimated_densities(
            terms,
            Window(terms.sample.select(terms.smooth_columns).columns, b, K),
            Plan.of(b, len(terms.sample)),
        )

    averages = []
    for a, part in enumerate(term.sample for term in terms.smooth):
        window = Window(part.columns, own.select(part.names), K)
        if order == 0:
            bins = fine_bins(part, window, plan)
            rows = partial(internal_rows, window, bins, len(part))
            averages.append(Average(bins, rows, 1 / conditional[:, a]))
        else:
            Z = marginal[:, a] / conditional[:, a]
            Z /= part.mean(Z)
            line = Smoother.on(replace(part, weights=part.weights * Z), window, 1, plan)
            averages.append(Average(line.bins, line.rows, Z))
    start = SmoothStart(terms)
    responses = [start.response] * len(own)
    if plan.safeguards if adjust is None else adjust:
        responses = start.less_the_others([c.at_the_rows() for c in start.solution.components])
    method = "Instrumental variables"
    fit = fit_by_averaging(method, start, averages, responses, own, order, K, plan, center)
    return replace(fit, known_concurvity=concurvity)
