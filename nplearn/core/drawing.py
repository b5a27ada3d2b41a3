"""How curves are drawn. Imported on the first plot, so that fitting needs no matplotlib."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from nplearn.core.arrays import Array, Function, all_combinations
from nplearn.core.columns import Column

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


def labelled_axes(ax: Axes | None, across: str, up: str) -> Axes:
    """The user's axes, or new ones, with these labels."""
    ax = ax or panels(1)[0]
    ax.set(xlabel=as_text(across), ylabel=as_text(up))
    return ax


def abscissae(grid: Array, column: Column, observed: Array | None, gaps: Array) -> Array:
    """The grid, with quantiles that keep the bulk of a skewed variable well resolved."""
    if observed is None or column.levels:
        return grid
    quantiles = np.quantile(thinned(observed), np.linspace(0, 1, 60))
    return np.union1d(grid, np.clip(np.r_[quantiles, gaps.ravel()], grid[0], grid[-1]))


def draw_line(ax: Axes, x: Array, values: Array, dotted: Array, style: dict[str, Any]) -> Any:
    """Draw a curve that is dotted at some of its points, and return its colour."""
    (drawn,) = ax.plot(x, np.where(dotted, np.nan, values), **style)
    if dotted.any():
        ax.plot(x, values, color=drawn.get_color(), linestyle=":", linewidth=1)
    return drawn.get_color()


def draw_band(ax: Axes, x: Array, limits: tuple[Array, Array], colour: Any, label: str) -> None:
    ax.fill_between(x, *limits, color=colour, alpha=0.2, linewidth=0, label=label)
    ax.legend(fontsize="small", frameon=False)


def finish_x_axis(ax: Axes, x: Array, column: Column, observed: Array | None, rug: bool) -> None:
    """Add any rug, keep the bulk of the data in view, and show dates as dates."""
    if rug and observed is not None:
        marks = thinned(observed[:, 0])
        marks = marks[(marks >= x[0]) & (marks <= x[-1])]
        ax.vlines(marks, 0, 0.03, "0.3", lw=0.6, alpha=0.4, transform=ax.get_xaxis_transform())
    if observed is not None:
        _leave_out_strays(ax, observed[:, 0])
    if column.is_date:
        ax.xaxis_date(column.zone)
        ax.tick_params(axis="x", labelrotation=30)


def _leave_out_strays(ax: Axes, x: Array) -> None:
    """Keep the bulk in view when a few values, such as 99999, dwarf it, and say so."""
    low, high = np.quantile(x, [0.01, 0.99])
    near = x[np.abs(x - np.clip(x, low, high)) <= 10 * (high - low)]
    if high > low and len(near) < len(x):
        ax.set_xlim(near.min() - 0.05 * np.ptp(near), near.max() + 0.05 * np.ptp(near))
        ax.set_xlabel(f"{ax.get_xlabel()} ({len(x) - len(near)} far off the axis)")


def draw_surface(
    ax: Axes,
    function: Function,
    axes: list[Array],
    label: str,
    observed: Array | None,
    rug: bool,
    style: dict[str, Any],
) -> None:
    """Filled contours of a function of two variables."""
    values = function(all_combinations(axes)).reshape(len(axes[0]), -1)
    # Corners far from the data must not take up the colour scale.
    seen = values if observed is None else function(thinned(observed))
    levels = plt.MaxNLocator(12).tick_values(np.nanmin(seen), np.nanmax(seen))
    filled = ax.contourf(*axes, values.T, **{"levels": levels, "extend": "both", **style})
    ax.figure.colorbar(filled, ax=ax, label=as_text(label))
    if rug and observed is not None:
        x, z = thinned(observed).T
        ax.scatter(x, z, s=2, color="black", alpha=0.3, linewidths=0)
