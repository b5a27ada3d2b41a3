"""The summary and the plot of an additive fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from nplearn.additive.concurvity import NEAR
from nplearn.additive.fit import DOUBTFUL, AdditiveFit
from nplearn.core.arrays import Array
from nplearn.core.clocks import clocks
from nplearn.core.curve import Curve
from nplearn.core.estimate import estimates_table
from nplearn.core.summary import Summary
from nplearn.smoothing.local_fit import goodness
from nplearn.smoothing.scales import ORIGINAL

NAMES = ("local constant", "local linear", "local quadratic")


def smooth_table(fit: AdditiveFit) -> pd.DataFrame:
    """A row for each smooth column: how it was smoothed, and how much."""
    rows = {}
    for a, smoother in enumerate(fit.solution.smoothers):
        bandwidth = smoother.bandwidth
        for j, name in enumerate(bandwidth.names):
            straight = smoother.degree == 1 and smoother.window.reach[j] > 10 * smoother.span[j]
            kind = "straight line" if straight else NAMES[smoother.degree]
            if bandwidth.scales[j] != ORIGINAL:
                kind += f", {bandwidth.scales[j]}"
            if len(bandwidth) == 2:
                kind += f", with {bandwidth.names[1 - j]}"
            rows[name] = {
                "treated as": kind,
                "bandwidth": np.inf if straight else bandwidth[name],
                "edf": round(fit.edf.iloc[a], 2),
            }
            rows[name]["concurvity"] = round(fit.concurvity.iloc[a], 3)
            if fit.solution.unsupported:
                rows[name]["off the data"] = round(fit.unsupported.iloc[a], 3)
    return pd.DataFrame.from_dict(rows, orient="index")


def summarise(fit: AdditiveFit) -> Summary:
    """The work of ``AdditiveFit.summary``."""
    model, sample = fit.model, fit.model.sample
    edf = 1 + float(fit.edf.sum()) + len(fit.coefficients)
    dependence = fit.solution.twin.noise.facts if clocks(sample) else {}
    facts = sample.facts | dependence | {"intercept": fit.intercept}
    facts |= goodness(sample, fit.residuals, edf)
    if model.terms:
        facts["kernel"] = fit.solution.smoothers[0].window.kernel.name
    if fit.history is not None:
        facts["sweeps"] = f"{len(fit.history)}, {'converged' if fit.converged else 'NOT converged'}"
    notes = fit.bandwidth.notes
    if fit.coefficients:
        errors = "clusters" if sample.groups is not None else "unequal variances"
        errors += ", serial correlation" if dependence else ""
        notes.append(f"Intervals are 95%, and allow for {errors} and smoothing bias.")
    bases = [f"{c.name} = {c.labels[0]}" for c in sample.columns if c.levels and c.levels != (0, 1)]
    if bases:
        notes.append(f"Base levels: {', '.join(bases)}.")
    if fit.anchors:
        moved = [model.labels[a] for a in fit.anchors]
        notes.append(f"Normalised as you asked, not to mean zero: {', '.join(moved)}.")
    if (fit.concurvity.iloc[: len(model.terms)] > NEAR).any():
        notes.append(f"Concurvity above {NEAR}: read those components together, not one by one.")
    if fit.solution.unsupported:
        notes.append(
            "Off the data: the share of the averaging that falls where the pilot has no "
            f"observations. Plots are dotted where it passes {DOUBTFUL:.0%}."
        )
    tables = {"smooth terms": smooth_table(fit), "linear terms": estimates_table(fit.coefficients)}
    return Summary(fit.method, facts, tables, tuple(notes))


def draw_components(
    components: Iterable[Curve], residuals: Array | None, axes: Any, options: dict[str, Any]
) -> Array:
    """The work of ``AdditiveFit.plot``."""
    from nplearn.core.drawing import draw_points, panels, thinned

    curves = list(components)
    if not curves:
        raise ValueError("this fit has no smooth component to draw")
    axes = panels(len(curves), axes)
    lines: list[Any] = []
    seen = []
    for curve, ax in zip(curves, axes, strict=True):
        curve.plot(ax, **options)
        if len(curve.names) > 1 or curve.observed is None:
            continue
        if lines and (legend := ax.get_legend()):
            legend.remove()
        lines.append(ax)
        x = thinned(curve.observed)
        seen.append(curve.evaluate(x))
        if residuals is not None:
            partial = seen[-1] + thinned(residuals)
            draw_points(ax, x[:, 0], partial)
            seen.append(np.nanquantile(partial, [0.002, 0.998]))
    if lines:
        # A band that flares at a lone point must not flatten everything else.
        low, high = np.nanmin(np.concatenate(seen)), np.nanmax(np.concatenate(seen))
        room = (high - low or 1) * (0.12 if residuals is not None else 0.35)
        for ax in lines:
            ax.set_ylim(low - room, high + room)
    return axes
