"""Set up the smoothers of an additive model, choosing their bandwidths if asked to."""

from dataclasses import replace
from functools import partial
from typing import Any

from nplearn.additive.equations import Equations
from nplearn.additive.model import Model
from nplearn.additive.solution import MakeOperator, System
from nplearn.additive.tables import Tables
from nplearn.additive.unbinning import binning_noise, unbin
from nplearn.core.arrays import Array
from nplearn.core.cautions import check_option
from nplearn.core.clocks import clocks
from nplearn.core.sample import Sample
from nplearn.core.serial import serial_errors
from nplearn.smoothing.binning import Cells, coarse_cells, even_scales, fine_cells, resolving_cells
from nplearn.smoothing.criterion import Evidence, noises_of
from nplearn.smoothing.kernels import Kernel
from nplearn.smoothing.selection import Chooser
from nplearn.smoothing.smoother import Smoother
from nplearn.smoothing.window import Window

ROUNDS = 3
MANY_ROWS = 200_000
MOST_BINS = 6_000  # over all the terms, as ordinary backfitting has an unknown for each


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
            cells = _resolved(model, part, window, coarse_cells(part, even_scales(part)))
        else:
            cells = fine_cells(part, window, 10 if len(own) == 1 else 2.5)
        smoothers.append(
            Smoother(window, cells, (own.degrees or [1])[0] if degree == "auto" else degree)
        )
    return System(Tables(model, [s.cells for s in smoothers]), smoothers, supports, make_operator)


def _resolved(model: Model, part: Sample, window: Window, coarse: Cells) -> Cells:
    if model.coarse_pairs and len(part.columns) > 1:
        return coarse
    most = 1_000 if len(part.columns) == 1 else max(len(part) // 4, 500)
    return resolving_cells(part, window, coarse, min(most, MOST_BINS // len(model.terms)))


def _with_own_term(tables: Tables, y: Array, values: Array, j: int | None) -> Array:
    """The residuals of a fit, with any term that column j has to itself put back."""
    values = values.copy()
    for term, block in zip(tables.model.terms, tables.blocks, strict=False):
        if term == (j,):
            values[block] = 0
    return tables.less(y, values)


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
    (y, sums), process = tables.centred, None
    timed = not variance and bool(clocks(sample))
    for round_ in range(ROUNDS):
        equations = Equations(tables, list(map(make_operator, smoothers, supports)))
        solved = equations.solve(sums)
        rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        if round_ == 1 and binning_noise(equations, solved) > rss / 10:
            # With so little real noise, that of binning would sway the choice.
            y = unbin(equations, solved).response
            solved = equations.solve(sums := tables.sums(y))
            rss = n * sample.mean_square(y) - equations.explained(sums, solved)
        values = solved.values
        # With very many rows, the early rounds need only clear the way for the last.
        rough = n > MANY_ROWS and round_ < ROUNDS - 1 and sample.groups is None
        if timed:
            process = serial_errors(sample, partial(_with_own_term, tables, y, values))
        if round_ != 1 or process or sample.groups is not None:
            judged = process or sample.groups is not None or not (variance or rough)
            residuals = tables.less(y, values) if judged else None
            noises = noises_of(sample, tables.cells, residuals, process)
            # A fit that chases correlated errors also hides them, so their size is held fixed.
            known = sample.mean_square(residuals) if process and residuals is not None else variance
        df = [s.own_weight() @ s.cells.mass - 1 for s in smoothers]
        for a, (cells, block) in enumerate(zip(tables.cells, tables.blocks, strict=False)):
            # The partial residuals are the residuals with this term's own fit put back.
            own_sums, own = solved.partial_sums[block], values[block]
            evidence = Evidence(
                sums=own_sums,
                squares=max(rss + own @ (2 * own_sums - cells.mass * own), 0),
                noise=noises[a],
                n=n,
                other_df=sum(df) - df[a] + tables.Q.shape[1],
                variance=known,
            )
            smoothers[a] = choosers[a](evidence, rough)
    final = [
        _resolved(model, p, s.window, s.cells) for p, s in zip(model.parts, smoothers, strict=True)
    ]
    if final != tables.cells:
        smoothers = [replace(s, cells=cells) for s, cells in zip(smoothers, final, strict=True)]
        tables = Tables(model, final)
    return System(tables, smoothers, supports, make_operator)
