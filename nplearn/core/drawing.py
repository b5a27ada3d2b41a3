"""The parts of every figure. Imported on the first plot, so that fitting needs no matplotlib."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nplearn.core.arrays import Array
from nplearn.core.estimate import Estimate

MAX_MARKS = 3_000  # more points than this only blacken a figure
DATA_GREY = "0.6"
LONGEST_LABEL = 36  # characters in one line beside a y axis
MOST_LABELS = 20  # on the axis of a category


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


def labelled_axes(ax: Axes | None, across: str, up: str) -> Axes:
    """The user's axes, or new ones, with these labels."""
    ax = ax or panels(1)[0]
    ax.set(xlabel=as_text(across), ylabel=as_text(textwrap.fill(up, LONGEST_LABEL)))
    return ax


def draw_points(ax: Axes, x: Array, y: Array) -> None:
    """Grey data behind the curves, the fainter the more there are."""
    alpha = 0.5 if len(x) < 1_000 else 0.25
    ax.scatter(thinned(x), thinned(y), s=8, color=DATA_GREY, alpha=alpha, linewidths=0, zorder=0)


def _room(ax: Axes) -> float:
    """About how many characters of a tick label fit side by side along the x axis."""
    character = 0.6 * float(ax.get_xticklabels()[0].get_fontsize())
    return ax.bbox.width * 72 / ax.figure.dpi / character


def fit_ticks(ax: Axes, whole: bool = False) -> None:
    """Use no more ticks on the x axis than their labels have room for."""
    if ax.get_xscale() != "linear" or not isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        return
    for count in range(7, 1, -1) if ax.get_xticklabels() else ():
        ax.locator_params("x", nbins=count, integer=whole, steps=[1, 2, 5, 10])
        longest = max(len(label.get_text()) for label in ax.get_xticklabels())
        if (longest + 1) * np.ptp(ax.get_xlim()) / np.diff(ax.get_xticks())[0] < _room(ax):
            break


def label_levels(ax: Axes, labels: Sequence[Any]) -> None:
    """Name the points 0, 1, ... of the x axis, turning the names if they would collide."""
    shown = range(0, len(labels), 1 + (len(labels) - 1) // MOST_LABELS)
    texts = [as_text(str(labels[k])) for k in shown]
    ax.set_xticks(shown, texts)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    if (max(map(len, texts)) + 1) * len(texts) > _room(ax):
        steep = 4 * len(texts) > _room(ax)
        slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(shown, texts, size="small", **({"rotation": 90} if steep else slanted))


def draw_estimates(
    ax: Axes, estimates: Mapping[str, Estimate | None], level: float | None, colour: Any
) -> None:
    """Points with their intervals. A base level, given as None, is an open circle at zero."""
    ax.axhline(0, color=DATA_GREY, linewidth=0.8, zorder=0)
    colour = colour or "C0"
    for place, estimate in enumerate(estimates.values()):
        face = "white" if estimate is None else colour
        ax.plot(place, float(estimate or 0), "o", color=colour, markerfacecolor=face, markersize=4)
        if estimate is not None and level:
            ax.plot([place, place], estimate.interval(level), color=colour)
    label_levels(ax, list(estimates))


def legend(ax: Axes, columns: int = 1) -> None:
    """A legend that says each thing once, and can be read over whatever lies behind it."""
    entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    ax.legend(entries.values(), entries, fontsize="small", edgecolor="none", ncols=columns)


def one_legend(axes: Iterable[Axes]) -> None:
    """Remove each legend that only repeats what another panel's says."""
    legends = [own for ax in axes if (own := ax.get_legend())]
    said: set[str] = set()
    for own in sorted(legends, key=lambda own: -len(own.get_texts())):
        if (texts := {text.get_text() for text in own.get_texts()}) <= said:
            own.remove()
        said |= texts


def share_y_scale(leading: Sequence[Axes], others: Iterable[Axes], margin: float) -> None:
    """Give the leading axes one y range, and any others too whose contents fit inside it."""
    limits = np.array([ax.dataLim.intervaly for ax in leading]).reshape(-1, 2)
    if not np.isfinite(limits).any():
        return
    low, high = limits[np.isfinite(limits)].min(), limits[np.isfinite(limits)].max()
    room = margin * (high - low or 1)
    fitting = [ax for ax in others if low - room < ax.dataLim.y0 and ax.dataLim.y1 < high + room]
    for ax in (*leading, *fitting):
        ax.set_ylim(low - room, high + room)
