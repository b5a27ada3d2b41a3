"""What in a sample could be its time: a date, an evenly spaced column, or the index."""

from dataclasses import dataclass

import numpy as np

from nplearn.core.arrays import Array
from nplearn.core.dates import index_days
from nplearn.core.sample import Sample

FEWEST_PERIODS = 50  # fewer cannot show whether errors are serially correlated


@dataclass(frozen=True, eq=False)
class Clock:
    """The period of each row, numbered in order. Rows on one date share a period."""

    name: str
    periods: Array
    column: int | None  # None for the index


def _evenly_spaced(values: Array) -> bool:
    """Whether most values occur once, and most steps are alike, as with trading days."""
    ordered = np.sort(values)
    steps = ordered[1:] - ordered[:-1]
    if len(steps := steps[steps > 0]) < len(values) / 2:
        return False
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    return bool(np.count_nonzero(np.abs(steps - usual) < 0.12 * usual) > len(steps) / 2)


def _counts_periods(x: Array) -> bool:
    # A glance at the values near one row spares us from sorting every column of a large sample.
    reach = 100 * np.ptp(x[:: 1 + len(x) // 5_000]) / len(x)
    return _evenly_spaced(x[(x >= x[0] - reach) & (x <= x[0] + reach)]) and _evenly_spaced(x)


def clocks(sample: Sample) -> list[Clock]:
    """Every order of the rows along which the errors might be correlated.

    There is none with clusters, as the user has then said which errors are related.
    """
    if sample.groups is not None or len(sample) < FEWEST_PERIODS:
        return []
    times: list[tuple[str, Array, int | None]] = [
        (column.name, x, j)
        for j, (column, x) in enumerate(zip(sample.columns, sample.X.T, strict=True))
        if not column.levels and (column.is_date or _counts_periods(x))
    ]
    dated = any(column.is_date for column in sample.columns)
    if not dated and sample.index is not None and (days := index_days(sample.index)) is not None:
        times.append(("the index", days, None))
    found = [Clock(name, np.unique(t, return_inverse=True)[1], j) for name, t, j in times]
    return [clock for clock in found if clock.periods.max() + 1 >= FEWEST_PERIODS]
