"""How a curve becomes a table: the default grid, and the columns that stand beside it."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from nplearn.core.arrays import Array, all_combinations


def default_grid(curve: Any, most: int) -> Array:
    """Points over the support: the curve's usual axes, or coarser ones if those give too many."""
    axes = curve.axes()
    continuous = [j for j, column in enumerate(curve.columns) if not column.levels]
    if (cells := prod(len(column.levels) or 1 for column in curve.columns)) > most:
        raise ValueError(
            f"the categories of {curve!r} have {cells:,} combinations, and a default table has "
            f"at most {most:,} rows. Pass the points that you want, or slice it with at()"
        )
    while prod(map(len, axes)) > most:
        for j in continuous:
            # We take the middles of equal intervals. With the ends too, so few values would
            # mostly give points on the surface of the box, where there are hardly any data.
            edges = np.linspace(curve.domain.low[j], curve.domain.high[j], len(axes[j]))
            axes[j] = (edges[:-1] + edges[1:]) / 2
    points = all_combinations(axes)
    return points if curve.domain.ranges is None else points[curve.domain.holds(points)]


def table_at(curve: Any, points: Array, level: float | None, uniform: bool) -> pd.DataFrame:
    """A row for each point, with the band at this level if there is one."""
    results = {"estimate": curve.evaluate(points)}
    if level is not None:
        spread = curve.spread(points)
        results["centre"], results["std_error"] = spread.centre, spread.std_error
        results["lower"], results["upper"] = curve.limits_from(spread, level, uniform)
    if curve.identified:
        results["extrapolated"] = ~curve.identified.holds(points)
    where = {c.name: c.decode(p) for c, p in zip(curve.columns, points.T, strict=True)}
    return pd.concat([pd.DataFrame(where), pd.DataFrame(results)], axis=1)


def stacked(curves: Mapping[Any, Any], level: float | None) -> pd.DataFrame:
    """The curves of one variable on their grids, one below the other, named in ``term``."""
    lines: dict[Any, Any] = {}
    for name, curve in curves.items():
        if curve.is_by_level:
            lines |= {f"{curve.names[0]}, {label}": own for label, own in curve.by_level().items()}
        elif len(curve.names) == 1:
            lines[name] = curve
    tables = {name: curve.to_frame(level=level) for name, curve in lines.items()}
    if not tables:
        raise ValueError(
            "this fit has no curve of one variable. A surface has a to_frame() of its own, "
            "and the other estimates are in summary().to_frame()"
        )
    frames = [table.set_axis(["x", *table.columns[1:]], axis=1) for table in tables.values()]
    return (
        pd.concat(frames, keys=list(tables), names=["term"]).reset_index(0).reset_index(drop=True)
    )
