"""The measures that pin down each component's constant, as points and masses."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nplearn.core.arrays import Array, all_combinations, trapezoid_weights
from nplearn.core.curve import Curve
from nplearn.core.inputs import encode_points


def read_measures(
    components: Mapping[Any, Curve],
    position: Callable[[Any], int],
    at: Mapping[Any, Any],
    measure: Mapping[Any, Any],
) -> dict[int, tuple[Array, Array]]:
    """By the position of each term named, a discrete measure of total mass one."""
    if not (isinstance(at, Mapping) and isinstance(measure, Mapping) and (at or measure)):
        raise ValueError("give at= or measure= a mapping by component, such as at={'age': 0}")
    found = {}
    for key, given in [*((key, [point]) for key, point in at.items()), *measure.items()]:
        curve, a = components[key], position(key)
        if a in found:
            raise ValueError(f"the component {key!r} is normalised twice")
        if callable(given):
            points = all_combinations(curve.axes())
            masses = all_combinations(map(trapezoid_weights, curve.axes())).prod(axis=1) * given(
                *points.T
            )
        else:
            points = encode_points(given, curve.columns)
            masses = np.ones(len(points))
            curve.domain.caution(points, curve.columns)
        if not abs(masses.sum()) > 1e-12 * np.abs(masses).sum():
            raise ValueError(f"the measure for {key!r} has no total mass on the support")
        found[a] = points, masses / masses.sum()
    return found
