"""Marginal integration: g_a(x) = ∫ m(x, w) dQ(w), for a full-dimensional pilot m."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nplearn.additive.averaging import (
    ENOUGH_BINS,
    Average,
    SmoothStart,
    fit_by_averaging,
    joint_bins,
    own_bandwidths,
    spreads,
)
from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.measures import NamedMeasure, nodes_and_masses
from nplearn.additive.solution import DOUBTFUL
from nplearn.additive.terms import Terms, read_terms
from nplearn.core.arrays import Array, Data, by_blocks
from nplearn.core.cautions import SupportWarning, check_count, check_option, warn
from nplearn.core.options import (
    AutoBandwidths,
    Bandwidths,
    Degree,
    KernelName,
    Keys,
    Missing,
    Normalisation,
)
from nplearn.smoothing.bandwidth import Bandwidth, join
from nplearn.smoothing.kernel_sums import Kernels
from nplearn.smoothing.kernels import GAUSSIAN, Kernel, kernel_named
from nplearn.smoothing.partial_mean import PartialMean
from nplearn.smoothing.plan import AUTOMATIC, Plan
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

ENOUGH_SUPPORT = 0.02  # automatic bandwidths widen until no more than this is off the data


@dataclass(frozen=True)
class Options:
    """The kind of pilot, and the measure."""

    degree: int = 1
    other_degree: int = 1
    measure: Any = "empirical"
    internal: bool = False
    center: bool = True


DEFAULTS = Options()


@dataclass(frozen=True, eq=False)
class Integral:
    """One direction's pilot, and the measure Q = Σ_j q_j δ(w_j) that it is averaged over."""

    mean: PartialMean
    nodes: Array
    q: Array
    internal: bool

    def rows(self, points: Array) -> Array:
        """The weights of g(x) = Σ_j q_j m(x, w_j)."""
        if not self.internal:
            return self.mean.rows(points, self.nodes, self.q)
        # The internal pilot divides by f(X_i), so the sum over j moves inside.
        whole, own, other = self.mean.smoother, self.mean.own, self.mean.other
        f = Kernels(whole.window, whole.bins).mean(whole.bins.nodes)
        smoothed_q = by_blocks(
            lambda w: self.q @ other.window.density(self.nodes, w), other.bins.nodes, len(self.q)
        )
        return own.window.density(points, own.bins.nodes) * smoothed_q / (f * whole.bins.mass.sum())

    def unsupported(self, points: Array) -> Array:
        """The share of Q at which the pilot has less than one observation's weight."""
        return self.mean.unsupported(points, self.nodes, self.q)


def _integral(
    terms: Terms,
    a: int,
    own: Bandwidth,
    other: Bandwidth,
    kernel: Kernel,
    plan: Plan,
    options: Options,
) -> Integral:
    """Direction a, with its own bandwidth first and the other directions' after it."""
    (first,) = terms.layout[a]
    rest = [j for j in terms.smooth_columns if j != first]
    others = terms.sample.select(rest)
    bandwidth = join(
        [own.select(terms.smooth[a].sample.names), *(other.select([name]) for name in others.names)]
    )
    window = Window(terms.sample.select([first, *rest]).columns, bandwidth, kernel)
    # When bins are rationed, they do most good in the direction that is not averaged out.
    rationed = len(rest) == 1 and len(terms.sample) > ENOUGH_BINS
    bins = joint_bins(terms, window, plan, 5, np.array([1.6, 1 / 1.6]) if rationed else 1.0)
    mean = PartialMean(Smoother(window, bins, options.degree, plan), 1, options.other_degree)
    nodes, q = nodes_and_masses(options.measure, terms.sample.X[:, first], others, mean)
    return Integral(mean, nodes, q, options.internal)


def _widened(terms: Terms, a: int, own: Bandwidth, kernel: Kernel, options: Options) -> Integral:
    """Widen the other directions until the averaging rests on data.

    Under additivity their smoothing bias is nearly the same at every x, and goes when
    the component is centred.
    """
    probes = np.quantile(terms.smooth[a].sample.X, np.linspace(0.03, 0.97, 11), axis=0)
    spread = spreads(terms, own)
    least = 1.2 * kernel.stretch * spread * len(terms.sample) ** (-1 / (3 + len(own)))
    for factor in 1.4 ** np.arange(8):
        other = replace(own, values=np.maximum(own.values, factor * least))
        integral = _integral(terms, a, own, other, kernel, AUTOMATIC, options)
        if integral.unsupported(probes).mean() <= ENOUGH_SUPPORT:
            break
    return integral


def integrate(
    terms: Terms,
    bandwidth: Any = "auto",
    other_bandwidth: Any = None,
    kernel: Kernel = GAUSSIAN,
    options: Options = DEFAULTS,
) -> AdditiveFit:
    """``marginal_integration`` on checked data."""
    if any(len(positions) > 1 for positions in terms.layout):
        raise ValueError("marginal integration takes no pairs; start from another fit")
    own = own_bandwidths(terms, bandwidth, options.degree, kernel)
    plan = Plan.of(bandwidth, len(terms.sample))
    if other_bandwidth is None and plan.safeguards:
        integrals = [_widened(terms, a, own, kernel, options) for a in range(len(own))]
    else:
        other = own
        if other_bandwidth is not None:
            other = terms.read_bandwidth(other_bandwidth, "other_bandwidth")
        integrals = [
            _integral(terms, a, own, other, kernel, plan, options) for a in range(len(own))
        ]
    averages = [
        Average(i.mean.smoother.bins, i.rows, measure=(i.nodes, i.q), unsupported=i.unsupported)
        for i in integrals
    ]
    start = SmoothStart(terms)
    responses, method = [start.response] * len(own), "Marginal integration"
    return fit_by_averaging(
        method, start, averages, responses, own, options.degree, kernel, plan, options.center
    )


def marginal_integration(
    X: Data,
    y: Data,
    *,
    degree: Degree | None = "auto",
    bandwidth: AutoBandwidths = "auto",
    other_bandwidth: Bandwidths | None = None,
    other_degree: int | None = None,
    measure: NamedMeasure | Data = "empirical",
    normalisation: Normalisation = "external",
    center: bool = True,
    kernel: KernelName = "gaussian",
    linear: Keys = (),
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Fit an additive model by averaging a full kernel regression over the other covariates.

    The estimator of Linton and Nielsen (1995) and Newey (1994). With correlated
    covariates it evaluates its pilot where there are no data. ``fit.unsupported``
    measures how much; the fit warns past a tenth, and plots such stretches dotted.
    ``fit.partial_means`` holds the averages before centring.

    Parameters
    ----------
    degree : {"auto", 0, 1}
        Of the pilot: local constant or local linear. ``"auto"``, like None, means 1, or 0
        for the internal pilot.
    bandwidth : "auto", float, sequence, mapping or Bandwidth
        For each column when it is the direction of interest.
    other_bandwidth : float, sequence or mapping, optional
        For each column when it is averaged out. By default the same numbers; with an
        automatic ``bandwidth``, wide enough that the averaging rests on data.
    other_degree : {0, 1}, optional
        The pilot's degree in the other directions; by default ``degree``.
    measure : {"empirical", "kde", "optimal"}, (low, high), distribution or mapping
        Q: the sample; its kernel density over the range of the data; the reweighted
        sample that minimises the variance; or a fixed product measure, given as a
        uniform range or a ``scipy.stats`` distribution, for all columns or by name.
    normalisation : {"external", "internal"}
        The internal pilot, of degree 0, divides by the density at each observation.
    center : bool
        Whether to subtract the mean of y first. Only the internal pilot is affected.
    X, y, kernel, linear, weights, groups, missing
        As in :func:`smooth_backfitting`, which also supplies the linear coefficients.

    See Also
    --------
    nplearn.textbook.marginal_integration
        The formula in a few lines of numpy, from lecture 5.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(300, 2))
    >>> fit = npl.marginal_integration(X, X @ [2, 3], bandwidth=0.15)
    >>> fit.components[1].derivative([0.5]).round(4)
    array([3.])
    """
    check_option("normalisation", normalisation, Normalisation)
    check_option("center", center, (True, False))
    internal = normalisation == "internal"
    degree = int(not internal) if degree is None or degree == "auto" else degree
    check_count("degree", degree, 0, 0 if internal else 1)
    other_degree = degree if other_degree is None else other_degree
    check_count("other_degree", other_degree, 0, degree)
    terms = read_terms(X, y, linear, weights=weights, groups=groups, missing=missing)
    concurvity = checked_concurvity(terms)
    fit = integrate(
        terms,
        bandwidth,
        other_bandwidth,
        kernel_named(kernel),
        Options(degree, other_degree, measure, internal, center),
    )
    for name, share in fit.unsupported.items():
        if share > 0.1:
            warn(
                f"{share:.0%} of the averaging for {name!r} falls where there are no data, so "
                "that component is largely extrapolated (it is plotted dotted past "
                f"{DOUBTFUL:.0%}). Widen other_bandwidth, narrow the measure, "
                "or use smooth_backfitting",
                SupportWarning,
            )
    return replace(fit, known_concurvity=concurvity)
