"""The plot of an additive fit: a panel for each curve, and for the categories."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.columns import Column
from nplearn.core.curve import Curve
from nplearn.core.estimate import Estimate

Panel = tuple[str, dict[str, Estimate | None]]  # its label, and its points; None is a base level


def _category_panels(columns: Sequence[Column], estimates: Mapping[str, Estimate]) -> list[Panel]:
    """One for each category, except that several two-valued columns share one."""
    dummies = [column for column in columns if len(column.levels) == 2]
    together = dummies if len(dummies) > 1 else []
    found: list[Panel] = []
    for column in (c for c in columns if c.levels and c not in together):
        own = [None, *(estimates[name] for name in column.expand(np.empty(0))[0])]
        found.append((column.name, dict(zip(map(str, column.labels), own, strict=True))))
    names = [column.expand(np.empty(0))[0][0] for column in together]
    return found + ([("", {name: estimates[name] for name in names})] if names else [])


def draw_terms(
    components: Iterable[Curve],
    linear: Sequence[Column],
    coefficients: Mapping[str, Estimate],
    residuals: Array | None,
    axes: Any,
    options: dict[str, Any],
) -> Array:
    """The work of ``AdditiveFit.plot``."""
    from nplearn.core import drawing

    curves, categories = list(components), _category_panels(linear, coefficients)
    if axes is not None:
        categories = categories[: max(np.size(axes) - len(curves), 0)]
    if not curves and not categories:
        raise ValueError("this fit has no smooth component and no category to draw")
    axes = drawing.panels(len(curves) + len(categories), axes)
    for curve, ax in zip(curves, axes, strict=False):
        curve.plot(ax, **options)
    level = options.get("level", 0.95) if options.get("band", True) else None
    for (label, estimates), ax in zip(categories, axes[len(curves) :], strict=True):
        drawing.labelled_axes(ax, label, "difference from base level")
        drawing.draw_estimates(ax, estimates, level, options.get("color"))
    drawing.one_legend(axes)
    # The curves set the scale. Residuals that spread wider must not flatten them.
    lines = [ax for c, ax in zip(curves, axes, strict=False) if len(c.names) == 1 or c.is_by_level]
    drawing.share_y_scale(lines, axes[len(curves) :], 0.08 if residuals is None else 0.25)
    for curve, ax in zip(curves, axes, strict=False):
        if residuals is not None and len(curve.names) == 1 and curve.observed is not None:
            x = drawing.thinned(curve.observed)
            drawing.draw_points(ax, x[:, 0], curve.evaluate(x) + drawing.thinned(residuals))
    return axes
