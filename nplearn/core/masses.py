"""Point masses: many rows piled on one value of a continuous variable."""

import numpy as np

from nplearn.core.arrays import Array

FEWEST_ROWS, LEAST_SHARE = 10, 0.01  # a smaller pile hardly moves any estimate


def point_masses(values: Array) -> list[float]:
    """The values that hold a pile of rows, such as zero hours or a top code.

    A rounded variable has ties everywhere, so a pile must also be more than twice as large as
    those on the two next values on each side, beyond what chance would give.
    """
    # A pile shows in a few thousand rows, which spares a large sample from being sorted.
    if np.unique(values[:: 1 + len(values) // 5_000], return_counts=True)[1].max() < 3:
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 5:
        return []
    padded = np.pad(counts, 2)
    usual = np.max([padded[:-4], padded[1:-3], padded[3:-1], padded[4:]], axis=0)
    enough = max(FEWEST_ROWS, LEAST_SHARE * len(values))
    piled = counts >= np.maximum(enough, 2 * usual + 3 * np.sqrt(2 * usual))
    return distinct[piled].tolist()


def end_masses(values: Array) -> list[float]:
    """The point masses at the least and the greatest value."""
    return [mass for mass in point_masses(values) if mass in (values.min(), values.max())]
