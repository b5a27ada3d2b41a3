"""Set up the smoothers of an additive model, choosing their bandwidths if asked to."""

from typing import Any

from nplearn.additive.equations import Equations
from nplearn.additive.model import Model
from nplearn.additive.solution import MakeOperator, System, without_binning_noise
from nplearn.additive.tables import Tables
from nplearn.core.arrays import Array
from nplearn.core.cautions import check_option
from nplearn.smoothing.binning import coarse_cells, even_scales, fine_cells
from nplearn.smoothing.criterion import Evidence, noises_of
from nplearn.smoothing.kernels import Kernel
from nplearn.smoothing.selection import Chooser
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

ROUNDS = 3


def set_up(
    model: Model,
    make_operator: MakeOperator,
    degree: Any,
    bandwidth: Any,
    kernel: Kernel,
    support: Any = None,
    variance: float | None = None,
) -> System:
    """The system for these options. ``variance`` is that of the errors, if known."""
    check_option("degree", degree, ("auto", 0, 1, 2))
    supports = model.read_support(support)
    if isinstance(bandwidth, str):
        check_option("bandwidth", bandwidth, ("auto",))
        return _choose(
            model,
            make_operator,
            [1, 2] if degree == "auto" else [degree],
            kernel,
            supports,
            variance,
        )
    bandwidth = model.read_bandwidth(bandwidth)
    smoothers = []
    for part in model.parts:
        own = bandwidth.select(part.names)
        window = Window(part.columns, own, kernel)
        if own.degrees:
            cells = coarse_cells(part, even_scales(part))
        else:
            cells = fine_cells(part, window, 10 if len(own) == 1 else 2.5)
        smoothers.append(
            Smoother(window, cells, (own.degrees or [1])[0] if degree == "auto" else degree)
        )
    return System(Tables(model, [s.cells for s in smoothers]), smoothers, supports, make_operator)


def _choose(
    model: Model,
    make_operator: MakeOperator,
    degrees: list[int],
    kernel: Kernel,
    supports: list[Array],
    variance: float | None,
) -> System:
    """Choose each term's smoother for its partial residuals, solve again, and repeat."""
    sample, n = model.sample, len(model.sample)
    scales = [even_scales(part) for part in model.parts]
    tables = Tables(model, [coarse_cells(*pair) for pair in zip(model.parts, scales, strict=True)])
    choosers = [
        Chooser(*term, degrees, kernel)
        for term in zip(model.parts, tables.cells, scales, strict=True)
    ]
    smoothers = [chooser.first_guess for chooser in choosers]
    y, sums = tables.centred
    for round_ in range(ROUNDS):
        equations = Equations(tables, list(map(make_operator, smoothers, supports)))
        solved = equations.solve(sums)
        if round_ == 1:
            y, sums, solved = without_binning_noise(equations, solved)
        values = solved.values
        if round_ != 1 or sample.groups is not None:
            noises = noises_of(sample, tables.cells, None if variance else tables.less(y, values))
        df = [s.own_weight() @ s.cells.mass - 1 for s in smoothers]
        rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        for a, (cells, block) in enumerate(zip(tables.cells, tables.blocks, strict=False)):
            # The partial residuals are the residuals with this term's own fit put back.
            partial, own = solved.partial_sums[block], values[block]
            evidence = Evidence(
                sums=partial,
                squares=max(rss + own @ (2 * partial - cells.mass * own), 0),
                noise=noises[a],
                n=n,
                other_df=sum(df) - df[a] + tables.Q.shape[1],
                variance=variance,
            )
            smoothers[a] = choosers[a](evidence)
    return System(tables, smoothers, supports, make_operator)
