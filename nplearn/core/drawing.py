"""How curves are drawn. Imported on the first plot, so that fitting needs no matplotlib."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from nplearn.core.arrays import Array, all_combinations
from nplearn.core.cautions import check_option
from nplearn.core.curve import Curve
from nplearn.core.options import Band

MAX_MARKS = 3_000  # more points than this only blacken a figure
DATA_GREY = "0.6"


def as_text(label: str) -> str:
    """A label that matplotlib will not read as mathematics."""
    return label.replace("$", r"\$")


def thinned(values: Array) -> Array:
    """Evenly spaced rows, few enough to draw."""
    return values[:: 1 + len(values) // (MAX_MARKS + 1)]


def panels(count: int, axes: Any = None) -> Array:
    """``count`` axes in rows of at most three, or the user's own."""
    if axes is not None:
        axes = np.ravel(axes)
        if len(axes) < count:
            raise ValueError(f"this plot needs {count} axes, got {len(axes)}")
        return axes[:count]
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    size = (min(4.0 * across, 9.0), 3.0 * down)
    _, grid = plt.subplots(down, across, figsize=size, squeeze=False, layout="constrained")
    for spare in grid.ravel()[count:]:
        spare.remove()
    return grid.ravel()[:count]


def draw_points(ax: Axes, x: Array, y: Array) -> None:
    """Grey data behind the curves."""
    ax.scatter(thinned(x), thinned(y), s=8, color=DATA_GREY, alpha=0.5, linewidths=0, zorder=0)


def draw_curve(
    curve: Curve, ax: Axes | None, band: Band, level: float, rug: bool, line: dict[str, Any]
) -> Axes:
    """The work of ``Curve.plot``."""
    check_option("band", band, Band)
    if len(curve.columns) > 2:
        raise ValueError(f"{curve!r} has too many arguments to draw; slice it with at()")
    ax = ax or panels(1)[0]
    ax.set_xlabel(as_text(curve.names[0]))
    ax.set_ylabel(as_text(curve.label if len(curve.columns) == 1 else curve.names[1]))
    if np.isnan(curve.domain.low).any():
        ax.text(0.5, 0.5, "not identified", ha="center", transform=ax.transAxes)
    elif len(curve.columns) == 2:
        _draw_surface(curve, ax, rug, line)
    else:
        _draw_line(curve, ax, band, level, rug, line)
    return ax


def _draw_line(
    curve: Curve, ax: Axes, band: Band, level: float, rug: bool, line: dict[str, Any]
) -> None:
    x = curve.axes()[0]
    if curve.observed is not None and not curve.columns[0].levels:
        # Quantiles keep the bulk of a skewed variable well resolved.
        quantiles = np.quantile(thinned(curve.observed), np.linspace(0, 1, 60))
        x = np.union1d(x, np.clip(np.r_[quantiles, curve.domain.gaps.ravel()], x[0], x[-1]))
    points = x[:, None]
    values = curve.evaluate(points)
    weak = curve.domain.in_gap(points)
    if curve.doubtful:
        weak |= curve.doubtful(points)
    (drawn,) = ax.plot(x, np.where(weak, np.nan, values), **line)
    colour = drawn.get_color()
    if weak.any():
        ax.plot(x, values, color=colour, linestyle=":", linewidth=1)
    if band and curve.uncertainty:
        lower, upper = curve.spread(points).interval(level, band == "uniform")
        label = f"{100 * level:g}% {band} band"
        ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, label=label)
        ax.legend(fontsize="small", frameon=False)
    if rug and curve.observed is not None:
        marks = thinned(curve.observed[:, 0])
        marks = marks[(marks >= x[0]) & (marks <= x[-1])]
        ax.vlines(marks, 0, 0.03, "0.3", lw=0.6, alpha=0.4, transform=ax.get_xaxis_transform())
    if curve.observed is not None:
        _leave_out_strays(ax, curve.observed[:, 0])
    if curve.columns[0].is_date:
        ax.xaxis_date(curve.columns[0].zone)
        ax.tick_params(axis="x", labelrotation=30)


def _leave_out_strays(ax: Axes, x: Array) -> None:
    """Keep the bulk in view when a few values, such as 99999, dwarf it, and say so."""
    low, high = np.quantile(x, [0.01, 0.99])
    near = x[np.abs(x - np.clip(x, low, high)) <= 10 * (high - low)]
    if high > low and len(near) < len(x):
        ax.set_xlim(near.min() - 0.05 * np.ptp(near), near.max() + 0.05 * np.ptp(near))
        ax.set_xlabel(f"{ax.get_xlabel()} ({len(x) - len(near)} far off the axis)")


def _draw_surface(curve: Curve, ax: Axes, rug: bool, style: dict[str, Any]) -> None:
    first, second = curve.axes()
    values = curve.evaluate(all_combinations([first, second])).reshape(len(first), -1)
    # Corners far from the data must not take up the colour scale.
    seen = values if curve.observed is None else curve.evaluate(thinned(curve.observed))
    levels = plt.MaxNLocator(12).tick_values(np.nanmin(seen), np.nanmax(seen))
    filled = ax.contourf(first, second, values.T, **{"levels": levels, "extend": "both", **style})
    ax.figure.colorbar(filled, ax=ax, label=as_text(curve.label))
    if rug and curve.observed is not None:
        x, z = thinned(curve.observed).T
        ax.scatter(x, z, s=2, color="black", alpha=0.3, linewidths=0)
