"""Smooth each covariate against y less given values of the other components."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nplearn.additive.averaging import Average, SmoothStart, fit_by_averaging
from nplearn.additive.concurvity import checked_concurvity
from nplearn.additive.fit import AdditiveFit
from nplearn.additive.terms import Terms, read_terms
from nplearn.core.arrays import Array, Data
from nplearn.core.cautions import check_count
from nplearn.core.options import AutoBandwidths, KernelName, Keys, Missing
from nplearn.smoothing.bandwidth import join
from nplearn.smoothing.kernels import kernel_named
from nplearn.smoothing.regression import fit_locally


def _given_the_others(
    method: str, terms: Terms, known: list[Array], degree: int, bandwidth: Any, kernel: KernelName
) -> AdditiveFit:
    """``known`` holds each component at the observations."""
    check_count("degree", degree, 0, 2)
    if not np.isfinite(known).all():
        raise ValueError("the components must be finite at every observation")
    start, K = SmoothStart(terms), kernel_named(kernel)
    given = bandwidth if isinstance(bandwidth, str) else terms.read_bandwidth(bandwidth)
    responses, smoothers = start.less_the_others(known), []
    for term, y in zip(terms.smooth, responses, strict=True):
        part = term.sample.explaining(y, term.sample.response)
        h = given if isinstance(given, str) else given.select(part.names)
        smoothers.append(fit_locally(part, degree, h, K).smoother)
    averages = [Average(smoother.bins, smoother.rows) for smoother in smoothers]
    chosen = join([smoother.bandwidth for smoother in smoothers])
    return fit_by_averaging(
        method, start, averages, responses, chosen, degree, K, smoothers[0].plan
    )


def oracle(
    X: Data,
    y: Data,
    components: Sequence[Callable[[Array], Array]] | Mapping[str, Callable[[Array], Array]],
    *,
    degree: int = 1,
    bandwidth: AutoBandwidths = "auto",
    kernel: KernelName = "gaussian",
    linear: Keys = (),
    weights: Data = None,
    groups: Data = None,
    missing: Missing = "raise",
) -> AdditiveFit:
    """Estimate each component as if all the others were known.

    No one can run it on real data. It is the yardstick for the feasible estimators.

    Parameters
    ----------
    components : sequence or mapping of callables
        The true component of each smooth column.
    degree, bandwidth, kernel
        Of the one-dimensional smooths, as in :func:`local_polynomial`.
    X, y, linear, weights, groups, missing
        As in :func:`smooth_backfitting`.

    See Also
    --------
    nplearn.textbook.oracle
        The formula in a few lines of numpy, from lecture 9.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(100, 2))
    >>> y = 2 * X[:, 0] + np.sin(9 * X[:, 1])
    >>> truth = [lambda x: 2 * x, lambda x: np.sin(9 * x)]
    >>> npl.oracle(X, y, truth, bandwidth=0.1).components[0].derivative([0.5]).round(4)
    array([2.])
    """
    terms = read_terms(X, y, linear, weights=weights, groups=groups, missing=missing)
    checked_concurvity(terms)
    if isinstance(components, Mapping):
        by_name = {str(key): function for key, function in components.items()}
        functions = [by_name.get(name) for name in terms.labels]
    else:
        functions = list(components)
    truth = [f for f in functions if callable(f)]
    if not 0 < len(truth) == len(functions) == len(terms.smooth):
        raise ValueError(f"components must hold a function for each of {terms.labels}")
    known = [f(term.sample.X[:, 0].copy()) for f, term in zip(truth, terms.smooth, strict=True)]
    return _given_the_others("Oracle", terms, known, degree, bandwidth, kernel)


def one_step(
    start: AdditiveFit,
    *,
    degree: int = 1,
    bandwidth: AutoBandwidths = "auto",
    kernel: KernelName = "gaussian",
) -> AdditiveFit:
    """One backfitting step from ``start``: the oracle, with its components for the truth.

    From an undersmoothed marginal integration fit this reaches the oracle's variance.

    See Also
    --------
    nplearn.textbook.one_step
        The formula in a few lines of numpy, from lecture 9.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(200, 2))
    >>> start = npl.marginal_integration(X, X @ [2, 3], bandwidth=0.15)
    >>> npl.one_step(start, bandwidth=0.2).components[0].derivative([0.5]).round(4)
    array([2.])
    """
    if not isinstance(start, AdditiveFit) or set(map(len, start.solution.terms.layout)) != {1}:
        raise ValueError("start must be an additive fit whose components each have one variable")
    if start.family != "gaussian" or start.sample.effects:
        raise ValueError("start must be a fit with no link function and no fixed effects")
    known = [component.at_the_rows() for component in start.solution.components]
    return _given_the_others(
        f"One step from {start.method.lower()}",
        start.solution.terms,
        known,
        degree,
        bandwidth,
        kernel,
    )
