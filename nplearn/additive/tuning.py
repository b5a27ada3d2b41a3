"""Set up the smoothers of an additive model, choosing their bandwidths if asked to."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nplearn.additive.crossed_bins import CrossedBins
from nplearn.additive.equations import Equations, MakeOperator
from nplearn.additive.terms import Terms
from nplearn.additive.unbinning import binning_noise, unbin
from nplearn.core.arrays import Array
from nplearn.core.cautions import check_option
from nplearn.core.clocks import clocks
from nplearn.core.options import Degree
from nplearn.core.sample import Sample
from nplearn.core.serial import serial_errors
from nplearn.smoothing.fast.bins import Bins, coarse_bins, even_scales, fine_bins, resolving_bins
from nplearn.smoothing.kernels import Kernel
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.tuning.choice import Chooser
from nplearn.smoothing.tuning.criterion import Evidence, noises_of
from nplearn.smoothing.window import Window

ROUNDS = 3  # of choosing every term's smoother in turn
MANY_ROWS = 200_000  # from here on, a pass over the rows costs more than a round of choices
MOST_BINS = 6_000  # over all the terms, as ordinary backfitting has an unknown for each


def set_up(
    terms: Terms,
    make_operator: MakeOperator,
    degree: Degree,
    bandwidth: Any,
    kernel: Kernel,
    support: Any = None,
    variance: float | None = None,
    stiffness: float = 0.0,
) -> Equations:
    """The equations for these options. ``variance`` is that of the errors, if known."""
    plan = replace(Plan.of(bandwidth, len(terms.sample)), stiffness=stiffness)
    check_option("degree", degree, ("auto", 0, 1, 2))
    supports = terms.read_support(support)
    if isinstance(bandwidth, str):
        check_option("bandwidth", bandwidth, ("auto",))
        degrees = [1, 2] if degree == "auto" else [degree]
        return _choose(terms, make_operator, degrees, kernel, supports, variance, plan)
    bandwidth, smoothers = terms.read_bandwidth(bandwidth), []
    for term in terms.smooth:
        part, own = term.sample, term.own_bandwidth(bandwidth)
        window = Window(part.columns, own, kernel)
        if plan.safeguards:
            bins = _resolved(terms, part, window, coarse_bins(part, even_scales(part)))
        else:
            bins = fine_bins(part, window, plan, 10 if len(window.continuous) == 1 else 2.5)
        remembered = own.degrees[0] if own.degrees else 1
        smoothers.append(Smoother(window, bins, remembered if degree == "auto" else degree, plan))
    crossed = CrossedBins(terms, [smoother.bins for smoother in smoothers])
    return Equations(crossed, smoothers, supports, make_operator)


def _resolved(terms: Terms, part: Sample, window: Window, coarse: Bins) -> Bins:
    most = 1_000 if len(part.columns) == 1 else max(len(part) // 4, 500)
    return resolving_bins(part, window, coarse, min(most, MOST_BINS // len(terms.smooth)))


def _with_own_term(crossed: CrossedBins, y: Array, values: Array, j: int | None) -> Array:
    """The residuals of a fit, with any term that column j has to itself put back."""
    values = values.copy()
    for term, block in zip(crossed.terms.smooth, crossed.blocks, strict=False):
        if term.positions == (j,):
            values[block] = 0
    return crossed.less(y, values)


def _within(crossed: CrossedBins, a: int, noise: Array) -> Array:
    """The noise in term a's sums, once the fixed effects have taken their part of it."""
    sample, mass = crossed.terms.sample, crossed.bins[a].mass
    if noise.ndim == 2:
        # It came from the residuals, and is relative to their variance, not to the errors'.
        return noise * (1 - sample.absorbed / len(sample))
    size = np.sqrt(noise / mass)
    return size[:, None] * (np.diag(mass) + crossed.N[a][a]) * size


def _choose(
    terms: Terms,
    make_operator: MakeOperator,
    degrees: list[int],
    kernel: Kernel,
    supports: list[Array],
    variance: float | None,
    plan: Plan,
) -> Equations:
    """Choose each term's smoother for its partial residuals, solve again, and repeat."""
    sample, n = terms.sample, len(terms.sample)
    parts = [term.sample for term in terms.smooth]
    scales = [even_scales(part) for part in parts]
    crossed = CrossedBins(terms, [coarse_bins(*pair) for pair in zip(parts, scales, strict=True)])
    choosers = [
        Chooser(term.sample, bins, own, degrees, kernel, by_level=term.is_by_level, plan=plan)
        for term, bins, own in zip(terms.smooth, crossed.bins, scales, strict=True)
    ]
    smoothers = [chooser.first_guess for chooser in choosers]
    (y, sums), process = crossed.centred, None
    timed = not variance and bool(clocks(sample))
    for round_ in range(ROUNDS):
        equations = Equations(crossed, smoothers.copy(), supports, make_operator)
        solved = equations.solve(sums)
        rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        if round_ == 1 and binning_noise(equations, solved) > rss / 10:
            # With so little real noise, that of binning would sway the choice.
            y = unbin(equations, solved).response
            solved = equations.solve(sums := crossed.sums(y))
            rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        values = solved.s
        # With very many rows, the early rounds need only clear the way for the last.
        rough = n > MANY_ROWS and round_ < ROUNDS - 1 and sample.groups is None
        if timed:
            process = serial_errors(sample, partial(_with_own_term, crossed, y, values))
        if round_ != 1 or process or sample.groups is not None:
            judged = (
                process
                or sample.groups is not None
                or not (rough or (variance and not plan.stiffness))
            )
            residuals = crossed.less(y, values) if judged else None
            noises = noises_of(sample, crossed.bins, residuals, process)
            if sample.effects:
                noises = [_within(crossed, a, noise) for a, noise in enumerate(noises)]
            # A fit that chases correlated errors also hides them, so their size is held fixed.
            known = sample.mean_square(residuals) if process and residuals is not None else variance
        df = [s.own_weight() @ s.bins.mass - 1 for s in smoothers]
        for a, (bins, block) in enumerate(zip(crossed.bins, crossed.blocks, strict=False)):
            # The partial residuals are the residuals with this term's own fit put back.
            own_sums, own = solved.partial_sums[block], values[block]
            evidence = Evidence(
                sums=own_sums,
                squares=max(rss + own @ (2 * own_sums - bins.mass * own), 0),
                noise=noises[a],
                n=n - sample.absorbed,
                other_df=sum(df) - df[a] + crossed.Q.shape[1],
                variance=known,
            )
            smoothers[a] = choosers[a](evidence, rough)
    equations = Equations(crossed, smoothers, supports, make_operator)
    final = [_resolved(terms, p, s.window, s.bins) for p, s in zip(parts, smoothers, strict=True)]
    return equations if final == crossed.bins else equations.on_bins(final)
