"""The summary and the plot of an additive fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from nplearn.additive.concurvity import NEAR
from nplearn.additive.correction import Correction
from nplearn.additive.solution import DOUBTFUL, Solution
from nplearn.core.arrays import Array
from nplearn.core.clocks import clocks
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate, estimates_table
from nplearn.core.summary import Summary
from nplearn.smoothing.local_fit import goodness
from nplearn.smoothing.scales import ORIGINAL

NAMES = ("local constant", "local linear", "local quadratic")


def smooth_table(solution: Solution, concurvity: pd.Series) -> pd.DataFrame:
    """A row for each smooth column: how it was smoothed, and how much."""
    rows = {}
    for a, smoother in enumerate(solution.smoothers):
        bandwidth = smoother.bandwidth
        for j, name in enumerate(bandwidth.names):
            straight = (
                smoother.degree == 1 and smoother.window.gaussian_h[j] > 10 * smoother.span[j]
            )
            kind = "straight line" if straight else NAMES[smoother.degree]
            if bandwidth.scales[j] != ORIGINAL:
                kind += f", {bandwidth.scales[j]}"
            if len(bandwidth) == 2:
                kind += f", with {bandwidth.names[1 - j]}"
            rows[name] = {
                "treated as": kind,
                "bandwidth": np.inf if straight else bandwidth[name],
                "edf": round(solution.components[a].edf, 2),
                "concurvity": round(concurvity.iloc[a], 3),
            }
            if solution.unsupported is not None:
                rows[name]["off the data"] = round(solution.unsupported.iloc[a], 3)
    return pd.DataFrame.from_dict(rows, orient="index")


def summarise(
    method: str,
    solution: Solution,
    correction: Correction,
    intercept: Estimate,
    coefficients: dict[str, Estimate],
    concurvity: pd.Series,
    normalised: list[str],
) -> Summary:
    """The work of ``AdditiveFit.summary``."""
    sample, smoothers = solution.terms.sample, solution.smoothers
    edf = 1 + sum(component.edf for component in solution.components) + len(coefficients)
    dependence = correction.noise.facts if clocks(sample) else {}
    facts = sample.facts | dependence | {"intercept": intercept.value}
    facts |= goodness(sample, solution.residuals, edf)
    if smoothers:
        facts["kernel"] = smoothers[0].window.kernel.name
    if solution.history is not None:
        verdict = "converged" if solution.converged else "NOT converged"
        facts["sweeps"] = f"{len(solution.history)}, {verdict}"
    notes = [note for smoother in smoothers for note in smoother.bandwidth.notes]
    if coefficients:
        errors = "clusters" if sample.groups is not None else "unequal variances"
        errors += ", serial correlation" if dependence else ""
        notes.append(f"Intervals are 95%, and allow for {errors} and smoothing bias.")
    bases = [f"{c.name} = {c.labels[0]}" for c in sample.columns if c.levels and c.levels != (0, 1)]
    if bases:
        notes.append(f"Base levels: {', '.join(bases)}.")
    if normalised:
        notes.append(f"Normalised as you asked, not to mean zero: {', '.join(normalised)}.")
    if (concurvity.iloc[: len(smoothers)] > NEAR).any():
        notes.append(f"Concurvity above {NEAR}: read those components together, not one by one.")
    if solution.unsupported is not None:
        notes.append(
            "Off the data: the share of the averaging that falls where the pilot has no "
            f"observations. Plots are dotted where it passes {DOUBTFUL:.0%}."
        )
    tables = {
        "smooth terms": smooth_table(solution, concurvity),
        "linear terms": estimates_table(coefficients),
    }
    return Summary(method, facts, tables, tuple(notes))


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
