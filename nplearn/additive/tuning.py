"""Set up the smoothers of an additive model, choosing their bandwidths if asked to."""

from dataclasses import replace
from typing import Any

from nplearn.additive.crossed_bins import CrossedBins
from nplearn.additive.equations import Equations, MakeOperator
from nplearn.additive.search import MOST_ROUNDS, search
from nplearn.additive.terms import Terms
from nplearn.core.arrays import Array
from nplearn.core.cautions import check_option
from nplearn.core.options import Degree
from nplearn.smoothing.fast.bins import Bins, fine_bins
from nplearn.smoothing.kernels import Kernel
from nplearn.smoothing.plan import Plan
from nplearn.smoothing.scales import ORIGINAL
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.tuning.choice import Chooser, with_bandwidth
from nplearn.smoothing.window import Window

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
    rounds: int = MOST_ROUNDS,
) -> Equations:
    """The equations for these options. ``variance`` is that of the errors, if known.

    With no ``rounds``, "auto" gives the pilot smoothers from which its search would start.
    """
    plan = replace(Plan.of(bandwidth, len(terms.sample)), stiffness=stiffness)
    check_option("degree", degree, ("auto", 0, 1, 2))
    supports = terms.read_support(support)
    if isinstance(bandwidth, str):
        check_option("bandwidth", bandwidth, ("auto",))
        degrees = [1, 2] if degree == "auto" else [degree]
        return _choose(terms, make_operator, degrees, kernel, supports, variance, plan, rounds)
    bandwidth, smoothers = terms.read_bandwidth(bandwidth), []
    for a, term in enumerate(terms.smooth):
        part, own = term.sample, term.own_bandwidth(bandwidth)
        window = Window(part.columns, own, kernel)
        if plan.safeguards:
            bins = _resolved(terms, a, window, terms.ruler(a).coarse(part))
        else:
            bins = fine_bins(part, window, plan, 10 if len(window.continuous) == 1 else 2.5)
        remembered = own.degrees[0] if own.degrees else 1
        smoothers.append(Smoother(window, bins, remembered if degree == "auto" else degree, plan))
    crossed = CrossedBins(terms, [smoother.bins for smoother in smoothers])
    return Equations(crossed, smoothers, supports, make_operator)


def _resolved(terms: Terms, a: int, window: Window, coarse: Bins) -> Bins:
    part = terms.smooth[a].sample
    most = 1_000 if len(part.columns) == 1 else max(len(part) // 4, 500)
    return terms.ruler(a).resolving(part, window, coarse, min(most, MOST_BINS // len(terms.smooth)))


def _pilot(chooser: Chooser, n: int) -> Smoother:
    """A first smoother. A curve's narrows with n fast enough to leave little in the residuals."""
    if not chooser.families:
        return chooser.first_guess
    # Without long tails a widening window only adds misfit at the ends, which would pass for noise.
    even = chooser.families[0].base
    guess = even if even.window.bandwidth.scales[0] == ORIGINAL else chooser.first_guess
    return with_bandwidth(guess, 0, guess.window.h[0] * (n / 200) ** -0.2)


def _choose(
    terms: Terms,
    make_operator: MakeOperator,
    degrees: list[int],
    kernel: Kernel,
    supports: list[Array],
    variance: float | None,
    plan: Plan,
    rounds: int,
) -> Equations:
    """Search on coarse bins, and then refine any that are too wide for what was chosen."""
    n = len(terms.sample)
    rulers = [terms.ruler(a) for a in range(len(terms.smooth))]
    pairs = zip(rulers, terms.smooth, strict=True)
    crossed = CrossedBins(terms, [ruler.coarse(term.sample) for ruler, term in pairs])
    choosers = [
        Chooser(
            term.sample, bins, ruler.scales, degrees, kernel, by_level=term.is_by_level, plan=plan
        )
        for term, bins, ruler in zip(terms.smooth, crossed.bins, rulers, strict=True)
    ]
    equations = Equations(crossed, [_pilot(own, n) for own in choosers], supports, make_operator)
    if not (choosers and rounds):
        return equations
    equations = search(equations, choosers, variance, plan, rounds)
    final = [_resolved(terms, a, s.window, s.bins) for a, s in enumerate(equations.smoothers)]
    return equations if final == crossed.bins else equations.on_bins(final)
