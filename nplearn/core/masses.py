"""Point masses: many rows piled on the least or the greatest value of a variable."""

import numpy as np

from nplearn.core.arrays import Array

FEWEST_ROWS = 10
LEAST_SHARE = 0.01


def end_masses(values: Array) -> list[float]:
    """The ends of the range that hold a pile of rows, such as zero hours or a top code.

    A rounded variable has ties at its ends too, so a pile must also be more than twice as
    large as those on the next few values, beyond what chance would give.
    """
    enough = max(FEWEST_ROWS, LEAST_SHARE * len(values))
    if max((values == values.min()).sum(), (values == values.max()).sum()) < enough:
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 5:
        return []
    neighbours = {0: counts[1:3].max(), -1: counts[-3:-1].max()}
    return [
        float(distinct[end])
        for end, usual in neighbours.items()
        if counts[end] >= max(enough, 2 * usual + 3 * np.sqrt(2 * usual))
    ]
